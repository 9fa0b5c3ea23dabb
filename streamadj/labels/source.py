"""A source whose messages take their labels from other files."""

import dataclasses
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import StreamadjError
from streamadj.io import Source
from streamadj.labels.joining import Joined, Labels, about_own_labels, require_labels
from streamadj.labels.keys import Draw, places_of, strings, with_keys


@dataclasses.dataclass
class LabelledSource(Source):
    """Reads the files twice: first to find each label's message, so that one which could have two is never guessed."""

    labels: Labels = dataclasses.field(kw_only=True)
    own_labels: int = dataclasses.field(default=0, init=False)
    """The records read so far that keep a label of the corpus's."""

    @cached_property
    def joined(self) -> Joined:
        candidates = []
        for batch, places in super().placed():
            candidates += self.labels.candidates(with_keys(batch, places_of(places)))
        require_labels(joined := self.labels.join(candidates))
        return joined

    def placed(self) -> Generator[tuple[pa.RecordBatch, pa.RecordBatch]]:
        labels, drawn = self.joined.labels, pa.array(_even_part(self.joined.draws), pa.int64())
        labelled, names = pa.array(labels, pa.int64()), pa.array(labels.values(), pa.string())
        self.own_labels = 0
        for batch, places in super().placed():
            at, columns = places_of(places), dict(zip(batch.schema.names, batch.columns, strict=True))
            columns["label"] = pc.coalesce(given := names.take(pc.index_in(at, labelled)), strings(batch, "label"))
            self.own_labels += given.null_count - columns["label"].null_count
            columns["audited"] = pc.or_kleene(pc.is_in(at, drawn), columns.get("audited", False))
            yield pa.record_batch(columns), places


def _even_part(draws: Mapping[int, Draw]) -> Iterator[int]:
    """The places of a part of each sheet in which all strata have the same rate, as the engine's audit must.

    A stratum's messages are chosen by their hashes, which say nothing of their labels.
    """
    sheets: defaultdict[object, defaultdict[tuple[int, int], list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, draw in sorted(draws.items(), key=lambda item: item[1].address.key):
        sheets[draw.round, draw.sheet][draw.stratum, draw.size].append(place)
    for strata in sheets.values():
        rate = min(len(places) / size for (_, size), places in strata.items())
        yield from (place for (_, size), places in strata.items() for place in places[: round(rate * size)])


def with_labels(source: Source, paths: Sequence[Path]) -> Source:
    """The source, with the labels of these files in place of its own where it has both."""
    if not paths:
        return source
    if source.piped:
        raise StreamadjError("--labels needs the messages in files, since standard input can be read only once")
    source = source.changed(optional=["label"])
    given = {field.name: getattr(source, field.name) for field in dataclasses.fields(source) if field.init}
    return LabelledSource(**given, labels=Labels.read(paths, source.columns))


def account(source: Source) -> list[str]:
    """What became of the labels of `with_labels`, in sentences."""
    if not isinstance(source, LabelledSource):
        return []
    return [*source.joined.account(), *about_own_labels(source.own_labels)]
