"""The corpora's CSV files, read as every other table is, and their lists in JSON or YAML."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
import yaml

from streamadj.errors import StreamadjError
from streamadj.io import read_columns
from streamadj.io.skipped import Skipped

T = TypeVar("T")


def read_rows(
    path: Path, encoding: str, names: Sequence[str], optional: Sequence[str] = (), skipped: Skipped | None = None
) -> list[tuple[str, ...]]:
    """The values of some columns, empty where missing. A bad row is an error unless it can go in ``skipped``."""
    table = read_columns([path], names, optional, skipped, encoding=encoding)
    return list(filter(any, zip(*(column.fill_null("").to_pylist() for column in table.columns), strict=True)))


def read_list(path: Path, kind: type[T], what: str) -> T:
    """The file as that type. `what` names the list in an error."""
    try:
        if path.suffix.lower() == ".json":
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
        # The base loader keeps every value a string, so a handle such as "No" stays one, and builds no objects.
        return msgspec.convert(yaml.load(path.read_bytes(), yaml.BaseLoader), kind)
    except (msgspec.DecodeError, yaml.YAMLError, UnicodeError, RecursionError) as error:
        raise StreamadjError(f"{path} cannot be read as {what}: {' '.join(str(error).split())}") from None
