"""What both forms of the classifier accept. Each range is declared once, here."""

from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta

from streamadj.errors import StreamadjError
from streamadj.limits import MAX_COMPONENTS

Population = Literal["general", "unlabelled"]


class Options(msgspec.Struct, frozen=True, kw_only=True):
    components: Annotated[int, Meta(ge=1, le=MAX_COMPONENTS)]
    population: Population
    weighted: bool
    shifted: bool
    inertia: Annotated[float, Meta(ge=0, le=1)]
    steps: Annotated[int, Meta(ge=1, le=100)]
    smoothing: Annotated[float, Meta(ge=1e-6, le=1e3)]
    max_weight: Annotated[float, Meta(ge=1, le=1e6)]
    memory: Annotated[int, Meta(ge=100, le=10**12)] = 5000

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
        try:
            return msgspec.convert(plain, cls)
        except msgspec.ValidationError as error:
            cause, _, name = str(error).rstrip("`").partition(" - at `$.")
            hint = "; it is 'general' or 'unlabelled'" if name == "population" else ""
            raise StreamadjError(f"parameter {name}: {cause[0].lower()}{cause[1:]}{hint}") from None

    @property
    def weighted_for(self) -> Population:
        """Whose lemma gives the weights. The shifted model only ever weights its start for the unlabelled."""
        return "unlabelled" if self.shifted else self.population
