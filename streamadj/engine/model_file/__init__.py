"""The model file: `container` frames it, `migrations` brings old ones up to date, and `names` lists its arrays.

`snapshot` copies the state out and in, and `soundness` checks what came in.
"""

from streamadj.engine.model_file.container import (
    SIGNATURE,
    VERSION,
    Contents,
    gather,
    pack,
    read,
    sealed,
    unpack,
    write,
)
from streamadj.engine.model_file.migrations import upgraded

__all__ = ["SIGNATURE", "VERSION", "Contents", "gather", "pack", "read", "sealed", "unpack", "upgraded", "write"]
