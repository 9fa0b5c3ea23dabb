"""Reading and writing files."""

from streamadj.io.source import Source
from streamadj.io.tables import read_columns

__all__ = ["Source", "read_columns"]
