"""The Canadian House of Commons, as LiPaD publishes it: one CSV file a day."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from streamadj.corpus.corpus import Corpus, Message, Skip, bad_rows, midnight
from streamadj.corpus.files import find_files
from streamadj.corpus.governments import CANADA
from streamadj.corpus.procedure import FROM_THE_CHAIR, is_chair, spoken
from streamadj.corpus.spans import days, fold
from streamadj.corpus.tables import read_rows
from streamadj.errors import StreamadjError
from streamadj.io.skipped import Skipped

COLUMNS = ["basepk", "speechdate", "speakerparty", "speakername", "speechtext"]
# The older records and the newer ones spell a party differently.
NAMES = {"new democratic party": "NDP", "bloc québécois": "Bloc", "green party": "Green"}


def load(paths: Sequence[Path], encoding: str) -> Corpus:
    return Corpus(find_files(paths, ["*.csv"])[0], partial(_speeches, encoding), CANADA)


def _speeches(encoding: str, path: Path) -> Iterator[Message | Skip]:
    rows = read_rows(path, encoding, COLUMNS, ["pid", "speakeroldname", "speakerposition"], skipped := Skipped())
    yield bad_rows(skipped)
    for key, dated, party, name, text, person, title, position in rows:
        if any(map(is_chair, (title, position, name))):
            yield FROM_THE_CHAIR
            continue
        if not party or position == "stagedirection":
            yield Skip("rows without a party, such as headings and interjections")
            continue
        if not key:
            raise StreamadjError(f"{path}: a speech of {dated} has no basepk")
        day = days(dated, path)[0]
        text, clerks = spoken(text.splitlines())
        yield clerks
        yield Message(key, midnight(day), day, person or name or None, NAMES.get(fold(party), party), text)
