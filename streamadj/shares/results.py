"""All that `shares` finds in a corpus."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from streamadj.engine import Engine, category_key
from streamadj.errors import StreamadjError
from streamadj.io.files import format_of
from streamadj.labels.joining import Joined, Labels, about_own_labels, require_labels
from streamadj.settings import Settings
from streamadj.shares.corpus import Corpus
from streamadj.shares.design import find_design
from streamadj.shares.estimation import Estimates, Estimation
from streamadj.shares.labelled import Labelled, find_labelled
from streamadj.shares.tables import differences_table, labels_needed, shares_table


@dataclass
class Results:
    corpus: Corpus
    files: Sequence[str]
    settings: Settings
    loaded: str | None
    """What the model that the cross-fitting went on from is called."""
    sheets: Joined | None
    models: list[Estimates]
    """One for each tenant, or one alone."""
    notes: list[str]
    """What was not counted, in sentences."""

    @cached_property
    def shares(self) -> pa.Table:
        return pa.concat_tables(shares_table(self.corpus, found) for found in self.models)

    def shares_for(self, path: Path | None) -> pa.Table:
        """For a text file, which would have them in UTC, periods are spelled out as their zone's clock has them."""
        periods = self.corpus.periods
        if not periods or periods.zone == UTC or (path and format_of(path) in ("parquet", "arrow")):
            return self.shares
        starts = [start and start.isoformat() for start in self.shares["period"].to_pylist()]
        return self.shares.set_column(0, "period", pa.array(starts, pa.string()))

    @cached_property
    def differences(self) -> pa.Table:
        return pa.concat_tables(differences_table(self.corpus, found) for found in self.models)

    @cached_property
    def disagreements(self) -> pa.Table:
        schema = pa.schema(dict.fromkeys(("id", "text", "majority", "labels"), pa.string()))
        return pa.Table.from_pylist(self.sheets.disagreements() if self.sheets else [], schema)

    @property
    def warnings(self) -> list[str]:
        named = self.corpus.tenants
        return [f"{found.model}: " * named + warning for found in self.models for warning in found.warnings]

    def labels_needed(self, width: float) -> int:
        if not 0 < width < 1:
            raise StreamadjError(f"a width of {width:g} is not between 0 and 1; 0.1 is 5 points either way")
        return labels_needed([found.cells for found in self.models], width)


def analyse(
    corpus: Corpus,
    files: Sequence[str],
    labels: Labels | None,
    start: Engine | Settings,
    loaded: str | None = None,
    skipped: int = 0,
    show: Callable[[int, int | None], None] = lambda done, total: None,
) -> Results:
    """`skipped` rows of the corpus could not be read."""
    settings = start if isinstance(start, Settings) else start.settings
    if sheets := corpus.join(labels) if labels else None:
        require_labels(sheets)
    labelled = find_labelled(corpus, sheets, settings)
    notes = list(_about_sheets(sheets, labelled)) if sheets else []
    design, models, done = find_design(labelled, sheets), [], 0

    def advance(messages: int) -> None:
        nonlocal done
        show(done := done + messages, int(labelled.messages.sum()))

    for name in sorted(corpus.cells_of, key=lambda name: (name is None, category_key(name or ""))):
        estimation = Estimation(corpus, name, labelled, design)
        models.append(estimation.run(_start_of(start, name), skipped + labelled.unmatched, advance))
    if not any(found.classes for found in models):
        raise StreamadjError(
            "no message has a label, so there are no classes to count. Draw a sheet with streamadj sample and give it "
            "with --labels once it is filled in, or name the column of labels, or load a model"
        )
    unclassed = [found.model or "(missing)" for found in models if not found.classes]
    counts = {
        "Rows that could not be read": skipped,
        "Late labels without one message of their id": labelled.unmatched,
        "Labels that are not among --classes": labelled.refused,
        "Repeats of a message, by id and text": corpus.repeats,
        f"Models with no label, such as {''.join(unclassed[:1])!r}": len(unclassed),
    }
    notes += [f"{words}, not counted: {count:,}." for words, count in counts.items() if count]
    if not sheets and any(map(len, corpus.labelled_repeats)):
        notes.append(
            "Of a repeated message's labels, the last counts. For the majority of several coders, give the file with "
            "--labels too, and --label ''."
        )
    if not design.covers[:, 1:-1].all():
        notes.append(
            "A sheet was drawn from only a part of this corpus, or has no label for some of its periods or groups. "
            "It counts as a random sample only in those that it covers."
        )
    return Results(corpus, files, settings, loaded, sheets, [found for found in models if found.classes], notes)


def _about_sheets(sheets: Joined, labelled: Labelled) -> Iterator[str]:
    own, others = len(labelled.table) - len(sheets.labels), labelled.messages.sum() - len(sheets.labels)
    if sheets.draws and own > 0.9 * others:
        raise StreamadjError(
            "the corpus has a label of its own for (nearly) every message, so the sample would count for nothing. Give "
            "--label '' to ignore those, and name their column with --suggestion if they are another model's answers"
        )
    yield from about_own_labels(own)
    if others > own and not sheets.drawn and not labelled.audited.any():
        yield (
            "Without the column 'draw', the labels are not taken for a random sample. If streamadj sample drew them, "
            "run it again in the same way, and give that empty sheet with --labels too."
        )


def _start_of(start: Engine | Settings, tenant: str | None) -> Engine | Settings:
    """A tenant's own model, or the settings for a new one if it has learned nothing."""
    if isinstance(start, Engine) and start.settings.model_per:
        known = {category_key(name): name for name in start.models}
        name = known.get(category_key(tenant or ""))
        start = start.settings if name is None else start.model(name)
    return start if isinstance(start, Settings) or start.classes else start.settings
