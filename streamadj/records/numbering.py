"""A column of text as numbered categories."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.records.categories import category_key

BLANK = -1


def categories(column: pa.ChunkedArray) -> tuple[list[str], NDArray[np.intp]]:
    """The categories in sort order, each as first spelled, and each row's number among them, or BLANK.

    >>> categories(pa.chunked_array([[" R", "1.0", None, "r", "1", "NA", " "]]))
    (['1.0', 'NA', 'R'], array([ 2,  0, -1,  2,  0,  1, -1]))
    """
    distinct = pc.unique(column)
    spellings = [spelling or "" for spelling in distinct.to_pylist()]
    keys = [category_key(spelling) for spelling in spellings]
    first = dict(zip(reversed(keys), reversed(spellings), strict=True))
    numbers = {key: number for number, key in enumerate(sorted(filter(None, first)))}
    codes = np.array([numbers.get(key, BLANK) for key in keys], np.intp)
    return [first[key].strip() for key in numbers], codes[np.asarray(pc.index_in(column, distinct))]
