"""What both forms of the classifier accept. Each default and each range is declared once, here."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from streamadj.errors import StreamadjError
from streamadj.limits import MAX_COMPONENTS

Population = Literal["general", "unlabelled"]


@dataclass(eq=False, repr=False)
class BatchOptions:
    """The estimators inherit their constructors, whose signatures scikit-learn and river read, from these classes."""

    components: Annotated[int, Meta(ge=1, le=MAX_COMPONENTS)] = 2
    _: KW_ONLY
    population: Population = "general"
    weighted: bool = False
    shifted: bool = False
    inertia: Annotated[float, Meta(ge=0, le=1)] = 0.99
    steps: Annotated[int, Meta(ge=1, le=100)] = 5
    smoothing: Annotated[float, Meta(ge=1e-6, le=1e3)] = 0.01
    max_weight: Annotated[float, Meta(ge=1, le=1e6)] = 20.0


@dataclass(eq=False, repr=False, kw_only=True)
class Options(BatchOptions):
    memory: Annotated[int, Meta(ge=100, le=10**12)] = 5000

    @property
    def weighted_for(self) -> Population:
        """Whose lemma gives the weights. The shifted model only ever weights its start for the unlabelled."""
        return "unlabelled" if self.shifted else self.population


def checked(values: dict[str, Any]) -> Options:
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
    try:
        return msgspec.convert(plain, Options)
    except msgspec.ValidationError as error:
        cause, _, name = str(error).rstrip("`").partition(" - at `$.")
        hint = "; it is 'general' or 'unlabelled'" if name == "population" else ""
        raise StreamadjError(f"parameter {name}: {cause[0].lower()}{cause[1:]}{hint}") from None
