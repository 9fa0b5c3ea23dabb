"""Tweets of members of the US Congress: a CSV file a member, or the congresstweets archive's JSON file a day."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import pyarrow as pa

from streamadj.corpus.corpus import Corpus, Message, Skip, bad_rows
from streamadj.corpus.files import find_files
from streamadj.corpus.governments import UNITED_STATES
from streamadj.corpus.legislators import PARTIES, Member, read_members
from streamadj.corpus.spans import Span, fold
from streamadj.corpus.tables import read_rows
from streamadj.errors import StreamadjError
from streamadj.io.files import format_of
from streamadj.io.skipped import Skipped
from streamadj.records.batch import TIME
from streamadj.records.timestamps import NO_TIME, parse_times, plausible_formats

LISTS = ("legislators-*.yaml", "*handles*.csv", "*users*.json")
TEXTS = ("*.csv", "*.json", "*.json.*", "*.zip")
EXTRA = {"healthcare": pa.bool_(), "gender": pa.string(), "chamber": pa.string()}
HEALTHCARE = re.compile(
    r"\b(?:aca|acaworks|affordable care act|ahca|defundobamacare|fullrepeal|getcovered|health ?care|health insurance"
    r"|medicaid|medicare|medicareforall|obamacare|protectourcare|repealandreplace|saveaca|trumpcare)\b",
    re.IGNORECASE,
)


def load(paths: Sequence[Path], people: Sequence[Path], encoding: str) -> Corpus:
    files, lists = find_files(paths, TEXTS, people, LISTS)
    read = partial(_tweets, read_members(lists, encoding), encoding)
    return Corpus(files, read, UNITED_STATES, EXTRA, drop_repeats=True)


def _tweets(members: dict[str, Member], encoding: str, path: Path) -> Iterator[Message | Skip]:
    skipped = Skipped()
    if format_of(path) in ("json", "lines", "zip"):
        rows = read_rows(path, encoding, [], ["id", "time", "text", "screen_name", "label"], skipped)
        # The archive appends the tweet that is quoted, which is someone else's words.
        rows = [(key, time, text.partition(" QT @")[0], *rest) for key, time, text, *rest in rows]
        if not rows:
            yield Skip("files that hold no tweets", path.name)
    else:
        rows = read_rows(path, encoding, ["id", "created_at", "text"], ["user", "label"], skipped)
    yield bad_rows(skipped)
    for (key, _, text, user, label), time in zip(rows, _times([row[1] for row in rows], path), strict=True):
        if not (key := key.removesuffix(".0")).isdecimal():
            raise StreamadjError(f"{path}: {key[:40]!r} is not a tweet's id; a spreadsheet may have rounded it")
        # Some crawls give the account's number, its handle only in the file's name, and its party as a label.
        handle = path.stem.removesuffix("_tweets") if not user or user.isdecimal() else user
        member = members.get(fold(handle)) or Member(parties=[Span(label)] if label in PARTIES.values() else [])
        party, chamber = member.on(time.date())
        if party is None:
            yield Skip("tweets of accounts that have no party in the lists", handle)
        elif text.startswith("RT @"):
            yield Skip("retweets")
        else:
            extra = {"healthcare": bool(HEALTHCARE.search(text)), "gender": member.gender, "chamber": chamber}
            yield Message(key, time, time.date(), handle, party, text, extra)


def _times(texts: list[str], path: Path) -> list[datetime]:
    column = pa.array(texts, pa.string())
    forms = plausible_formats(column)
    micros = parse_times(column, forms[0] if len(forms) == 1 else "auto").micros
    if len(forms) > 1 or (micros == NO_TIME).any():
        value = texts[int(micros.argmin())][:40]
        raise StreamadjError(f"{path}: the time {value!r} is ambiguous or no time; write it as 2017-04-07 16:03:47")
    return list(pa.array(micros).cast(TIME).to_pylist())
