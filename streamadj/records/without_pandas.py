"""Keeping Arrow from importing pandas, which takes 30 MB and longer than reading a large file."""

import sys

import pyarrow as pa


class _Refusal:
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(fullname)


def spare_pandas() -> None:
    """Arrow looks for pandas once, at its first array. Make that array while pandas seems absent."""
    sys.meta_path.insert(0, refusal := _Refusal())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(refusal)
