"""A dict of numeric features as a bag."""

import functools
import hashlib
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from streamadj.compiled import Bytes
from streamadj.errors import StreamadjError
from streamadj.features.bag import Bag
from streamadj.limits import MAX_BAG, MAX_MAGNITUDE
from streamadj.records.missing import is_missing

LONGEST = 4.0
"""A scaled vector is cut to this length, so that an outlier moves neither the weights nor the scale far."""
MEMORY = 10_000
"""Vectors over which the scale fades."""
REMEMBERED = 1 << 14
"""The most features whose names' hashes a model keeps."""


class Scale(msgspec.Struct):
    """The running root mean square of the vectors' lengths. Unit length, as for a text, would lose their sizes."""

    rms: float = 0.0
    count: int = 0

    def divisor(self, length: float) -> float:
        return max(self.rms or length, length / LONGEST) or 1.0

    def add(self, length: float) -> None:
        """rms² ← rms² + (length² − rms²) / n, of the length as it was cut."""
        if length:
            self.count = min(self.count + 1, MEMORY)
            self.rms = (self.rms or length) * math.sqrt(1 + ((length / self.divisor(length)) ** 2 - 1) / self.count)


class Learned:
    """The hashes of the features that were learned; None if there were too many, or an old model file lacks them."""

    def __init__(self, hashes: Iterable[int] | None) -> None:
        self.hashes = None if hashes is None else set(hashes)

    def add(self, bag: Bag) -> None:
        if self.hashes is not None:
            self.hashes.update(bag.hashes[: bag.count].tolist())
            self.hashes = self.hashes if len(self.hashes) <= REMEMBERED else None

    def lacks_all(self, names: Iterable[Hashable]) -> bool:
        return self.hashes is not None and self.hashes.isdisjoint(map(feature_hash, names))


@functools.lru_cache(1 << 16, typed=True)
def feature_hash(name: Hashable) -> int:
    """32 bits, never 0, and the same in every process. It belongs to the model file's format."""
    return int.from_bytes(hashlib.blake2b(str(name).encode(errors="replace"), digest_size=4).digest()) | 1


def _number(name: Hashable, value: Any) -> float:
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        number = value.item() if isinstance(value, np.generic) else value
        if abs(number) > MAX_MAGNITUDE:
            raise StreamadjError(f"the feature {name!r} is beyond the limit of ±{MAX_MAGNITUDE:g}")
        return float(number) if number == number else 0.0
    if isinstance(value, Hashable) and is_missing(value):
        return 0.0
    raise StreamadjError(
        f"the feature {name!r} is a {type(value).__name__}, not a number; pass a text as x itself, and one-hot encode "
        "a category"
    )


def fill(bag: Bag, x: Mapping[Any, Any], scale: Scale) -> tuple[Bytes, float]:
    """Make the bag that of x, whatever the order of its keys. Return bytes that name x, and its length."""
    if len(x) > MAX_BAG:
        raise StreamadjError(f"x has {len(x):,} features; the limit is {MAX_BAG:,}")
    pairs = sorted((feature_hash(name), number) for name, value in x.items() if (number := _number(name, value)))
    table = np.array(pairs, np.float64).reshape(-1, 2)
    length = math.hypot(*(number for _, number in pairs))
    bag.count = count = len(pairs)
    bag.hashes[:count], bag.values[:count] = table[:, 0], table[:, 1] / scale.divisor(length)
    return table.ravel().view(np.uint8), length
