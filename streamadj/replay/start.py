"""What a run starts from, and what a model remembers of it."""

from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from streamadj.errors import StreamadjError
from streamadj.records.columns import Columns
from streamadj.settings import Settings

if TYPE_CHECKING:
    from streamadj.engine import Engine
    from streamadj.io import Source

_NOTE = "streamadj.files"
"""The key of the engine's notes under which a model remembers how its files were read."""
_FORMATS = ("time_format", "time_zone", "missing")
_REMEMBERED = ("id", "time", "text", "label", "author", "audited", *_FORMATS)


class Start(NamedTuple):
    source: "Source"
    settings: Settings
    """Those to run with. A finished file needs no horizon, so they may have none."""
    loaded: "Engine | None"
    horizon: float
    """The one to save with the model, for a stream that goes on from it."""
    horizon_given: bool

    def engine(self) -> "Engine":
        from streamadj.engine import Engine

        return self.loaded or Engine(self.settings)

    def finish(self, engine: "Engine", **settings: Any) -> None:
        """Leave in the engine what a later run needs of this one, with any settings that the run had put aside."""
        engine.reconfigure(engine.settings.changed({"horizon": self.horizon, **settings}))
        columns = {name: getattr(self.source.columns, name) for name in _REMEMBERED}
        engine.notes[_NOTE] = {"columns": msgspec.to_builtins(columns), "horizon_given": self.horizon_given}


def remembering(source: "Source", engine: "Engine") -> "Source":
    """The source with the columns that the model learned from, but for those that a flag names."""
    usual, stored = Columns(), _remembered(engine).get("columns", {})
    try:
        stored = msgspec.convert(stored, Columns)
    except msgspec.ValidationError as error:
        raise StreamadjError(f"the model's record of its columns is damaged: {error}") from None
    unset = [name for name in _FORMATS if getattr(source.columns, name) == getattr(usual, name)]
    kept = {name: getattr(stored, name) for name in _REMEMBERED if name in source.assumed or name in unset}
    return source.changed(**kept, optional=source.assumed & {"audited"}, resumed=True)


def has_chosen_horizon(engine: "Engine") -> bool:
    """Whether its horizon is a user's choice. A model from Kafka or Python has no note of that."""
    return bool(_remembered(engine).get("horizon_given", engine.settings.horizon != Settings().horizon))


def _remembered(engine: "Engine") -> dict[str, Any]:
    return note if isinstance(note := engine.notes.get(_NOTE), dict) else {}
