"""How far the loops over categories run.

Two classes and one confounder of two values is the usual case, and there running a loop costs more than its body. So a
`sized` kernel is compiled twice from the same source: for any sizes, and with these as constants.
"""

from collections.abc import Callable
from typing import Any, Concatenate, NamedTuple, ParamSpec, cast

from streamadj.compiled import Record, inlined, kernel, unrolled

Others = ParamSpec("Others")


class Sizes(NamedTuple):
    classes: int
    confounders: int
    values: int
    """Of every confounder, or 0 where each has its own number."""
    value_columns: int


BINARY = Sizes(classes=2, confounders=1, values=2, value_columns=1)


@inlined
def sizes_of(model: Record) -> Sizes:
    values = model.confounders[0].values.count if model.confounder_count == 1 else 0
    return Sizes(model.classes.count, model.confounder_count, values, model.value_columns)


@inlined
def values_of(confounder: Record, sizes: Sizes) -> int:
    return sizes.values or confounder.values.count


def sized(
    function: Callable[Concatenate[Record, Sizes, Others], None],
) -> Callable[Concatenate[Record, Others], None]:
    """A kernel that is given the model's sizes, and does not change them. What it passes them to must be `inlined`."""
    body = cast(Callable[..., None], inlined(function))

    def binary(model: Record, *others: Any) -> None:
        body(model, BINARY, *others)

    def general(model: Record, *others: Any) -> None:
        body(model, sizes_of(model), *others)

    def either(model: Record, *others: Any) -> None:
        if sizes_of(model) == BINARY:
            binary(model, *others)
        else:
            general(model, *others)

    for part, decorate in ((binary, unrolled), (general, kernel), (either, inlined)):
        part.__qualname__ = f"{function.__qualname__}_{part.__name__}"
        decorate(part)
    return cast(Callable[..., None], either)
