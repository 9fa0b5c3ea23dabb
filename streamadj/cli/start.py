"""What a command starts from: a new model or a saved one, and the files fitted to it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamadj.atomic import exclusive
from streamadj.cli.settings import changed_settings
from streamadj.errors import StreamadjError
from streamadj.records.columns import INPUTS, is_input
from streamadj.replay.start import Start, has_chosen_horizon, remembering
from streamadj.settings import DAY, Settings

if TYPE_CHECKING:
    from streamadj.engine import Engine
    from streamadj.io import Source

NO_HORIZON = 1000 * 366 * DAY


def begin(
    source: "Source", given: Mapping[str, Any], load: Path | None = None, outputs: Mapping[str, Path | None] = {}
) -> Start:
    """The start of a command that learns, from the settings that the user gave and the model of --load.

    ``outputs`` has paths by flag. None but --save may be the loaded model.
    """
    from streamadj.io.outputs import check_outputs

    engine, stored = None, Settings()
    if load:
        check_outputs({**outputs, "--save": None}, [load])
        engine = loaded(load)
        stored, source = engine.settings, remembering(source, engine)
    chosen = "horizon" in given or bool(engine and has_chosen_horizon(engine))
    horizon = given.get("horizon", stored.horizon if chosen else max(stored.horizon, given.get("label_delay", 0)))
    endless = not (chosen or source.piped or given.get("selection", stored.selection) != "off")
    given = {**given, "horizon": NO_HORIZON if endless else horizon}
    if engine and load:
        _change(engine, given, load)
    settings = engine.settings if engine else Settings.parse(given)
    return Start(fitted(source, settings, resumed=bool(engine)), settings, engine, horizon, chosen)


def loaded(path: Path, given: Mapping[str, Any] = {}) -> "Engine":
    """A saved model, with the settings that flags change."""
    from streamadj.engine import Engine

    _change(engine := Engine.load(path), given, path)
    return engine


def _change(engine: "Engine", given: Mapping[str, Any], path: Path) -> None:
    if given.get("encoder") and not engine.settings.encoder:
        raise StreamadjError(
            f"--encoder: {path} did not learn from an encoder; leave the flag out, or start a new model"
        )
    if given.get("encoder"):  # Its folder may have moved, but it must be the same one.
        from streamadj import encoder

        encoder.load(given["encoder"], engine.settings.encoder_digest)
        given = {**given, "encoder": encoder.located(given["encoder"])}
    engine.reconfigure(changed_settings(given, engine.settings, str(path)))


def fitted(source: "Source", settings: Settings, resumed: bool) -> "Source":
    """The source with the model's confounders and other inputs, and the columns that its settings cannot do without."""
    if source.shuffle is not None and (source.piped or settings.label_delay):
        raise StreamadjError("--shuffle needs files, and drops the times that --label-delay needs")
    typed = source.columns.sources
    needed = {"time": "--label-delay"} if settings.label_delay else {}
    needed |= {"author": "--holdout-authors"} if settings.holdout_authors else {}
    for part in (part for part in needed if part not in typed):
        raise StreamadjError(f"{needed[part]} needs the column of --{part}")
    source = source.changed(**{name: getattr(settings, name) for name in INPUTS})
    optional = [part for part in source.columns.sources.keys() - typed if is_input(part) or part.startswith("z:")]
    if "label" in source.assumed and (resumed or settings.suggestions or source.paths == ("-",)):
        optional.append("label")
    return source.changed(optional=optional, required=needed)


@contextmanager
def sole_writer(model: Path | None) -> Iterator[None]:
    """Keep other runs from saving to the same model, and say if a closed pipe keeps this one from saving."""
    with ExitStack() as stack:
        try:
            if model:
                stack.enter_context(exclusive(model))
        except BlockingIOError:
            raise StreamadjError(
                f"{model}: another run is about to save there, and the work of one would be lost. "
                "Wait for it to end, or save to another file"
            ) from None
        try:
            yield
        except BrokenPipeError:
            if model:
                raise StreamadjError(f"the output was closed before the end, so {model} was not saved") from None
            raise
