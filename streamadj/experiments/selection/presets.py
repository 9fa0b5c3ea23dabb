"""The two tables of Smith and Elkan, from their usual columns."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import StreamadjError
from streamadj.experiments.selection.table import Rows, among, numbers

FULL_TIME_HOURS = 40
NORTH = 36

Read = Callable[..., pa.Table]
"""`read_columns`, given its files."""


def adult(read: Read) -> Rows:
    """Is the income above $50,000? Only the married have labels."""
    amounts = ["age", "education-num", "capital-gain", "capital-loss", "hours-per-week"]
    groups = {"sex": "Male", "native-country": "United-States", "race": "White"}
    others = {"education-num": ["educational-num"], "sex": ["gender"], "income": ["class", "salary"]}
    spellings = {
        name: list(dict.fromkeys([name, name.replace("-", "_"), name.replace("-", "."), *others.get(name, [])]))
        for name in [*amounts, *groups, "marital-status", "income"]
    }
    table = read(["age"], optional=[spelling for each in list(spellings.values())[1:] for spelling in each])
    columns = {name: pc.coalesce(*table.select(each).columns) for name, each in spellings.items()}
    for name, column in columns.items():
        if column.null_count == len(column):
            raise StreamadjError(f"the preset adult needs values in a column named {' or '.join(spellings[name])}")
    features = {name: numbers(columns[name], name) for name in amounts}
    features |= {f"{name} is {value}": among(columns[name], value).astype(float) for name, value in groups.items()}
    features["full time"] = (features["hours-per-week"] >= FULL_TIME_HOURS).astype(float)
    married = among(columns["marital-status"], "Married-civ-spouse", "Married-AF-spouse")
    # The test file of the original ends each label with a full stop.
    return Rows.of(features, pc.utf8_rtrim(columns["income"], "."), married)


def housing(read: Read) -> Rows:
    """Is a tract's house value above California's median? Only the northern coast has labels."""
    amounts = ["median_income", "housing_median_age", "total_rooms", "total_bedrooms", "population", "households"]
    table = read([*amounts, "median_house_value", "latitude", "ocean_proximity"])
    value, latitude = (numbers(table[name], name) for name in ("median_house_value", "latitude"))
    missing = np.isnan(value)
    if missing.all():
        raise StreamadjError("the column 'median_house_value' has no values")
    label = pa.array(np.where(value > np.nanmedian(value), "over the median", "at most the median"), mask=missing)
    coast = (latitude > NORTH) & ~among(table["ocean_proximity"], "INLAND")
    return Rows.of({name: numbers(table[name], name) for name in amounts}, pa.chunked_array([label]), coast)


PRESETS: dict[str, Callable[[Read], Rows]] = {"adult": adult, "housing": housing}
