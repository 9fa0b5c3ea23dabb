"""How far the loops over categories run.

Two classes and one confounder of two values is the usual case, and there running a loop costs more than its body. So a
`sized` kernel is compiled twice from the same source: for any sizes, and with these as constants.
"""

from collections.abc import Callable
from typing import Annotated, Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from streamadj.compiled import Integers, Record, Unsaved, inlined, kernel, unrolled
from streamadj.limits import MAX_CONFOUNDERS

Others = ParamSpec("Others")
Result = TypeVar("Result")


class Dimensions(Record):
    """How many categories have been learned."""

    classes: int
    confounders: Unsaved[int]
    values: Annotated[Integers, MAX_CONFOUNDERS]  # Of each confounder.


class Sizes(NamedTuple):
    """`Dimensions` as plain numbers, which can be constants."""

    classes: int
    confounders: int
    values: tuple[int, ...]


BINARY = Sizes(classes=2, confounders=1, values=(2,) + (0,) * (MAX_CONFOUNDERS - 1))


@inlined
def sizes_of(dimensions: Dimensions) -> Sizes:
    n = dimensions.values
    values = n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]  # Numba makes a tuple only of what is spelled out.
    return Sizes(dimensions.classes, dimensions.confounders, values)


@inlined
def _is_binary(dimensions: Dimensions) -> bool:
    return dimensions.classes == 2 and dimensions.confounders == 1 and dimensions.values[0] == 2


def sized(function: Callable[Concatenate[Sizes, Others], Result]) -> Callable[Concatenate[Dimensions, Others], Result]:
    """A kernel that is called with `Dimensions` and gets them as `Sizes`. What it passes them to must be `inlined`."""
    body = cast(Callable[..., Result], inlined(function))

    def binary(*others: Any) -> Result:
        return body(BINARY, *others)

    def general(dimensions: Dimensions, *others: Any) -> Result:
        return body(sizes_of(dimensions), *others)

    def either(dimensions: Dimensions, *others: Any) -> Result:
        return binary(*others) if _is_binary(dimensions) else general(dimensions, *others)

    for part, decorate in ((binary, unrolled), (general, kernel), (either, inlined)):
        part.__qualname__ = f"{function.__module__}_{function.__qualname__}_{part.__name__}"
        decorate(part)
    return cast(Callable[..., Result], either)
