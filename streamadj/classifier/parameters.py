"""The settings that both classifiers take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from streamadj.settings import Estimator, Settings, Strategy, Tuning

DEFAULT = Settings()


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters:
    """river and scikit-learn read the signature of the constructor that these fields make."""

    keywords: Mapping[str, Sequence[str]] | None = None
    strategy: Strategy = DEFAULT.strategy
    v: Literal["auto"] | float | dict[str, float] = DEFAULT.v
    candidates: Sequence[float] = DEFAULT.candidates
    tuning: Tuning = DEFAULT.tuning
    tradeoff: float = DEFAULT.tradeoff
    hold_shares: bool = DEFAULT.hold_shares
    pz: Estimator = DEFAULT.pz
    pairs: bool = DEFAULT.pairs
    table_mb: float = DEFAULT.table_mb
    vectors: str | Sequence[str] | None = None
    suggestions: str | Sequence[str] | None = None
    encoder: str = DEFAULT.encoder
