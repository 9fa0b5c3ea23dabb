"""The debates of the British Commons and Lords, as mySociety's ParlParse writes them: one XML file a sitting."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element
from zoneinfo import ZoneInfo

from streamadj.corpus.corpus import Corpus, Message, Skip, midnight
from streamadj.corpus.files import find_files
from streamadj.corpus.governments import UNITED_KINGDOM
from streamadj.corpus.markup import read_xml, required, words_of
from streamadj.corpus.procedure import FROM_THE_CHAIR, is_chair, spoken
from streamadj.corpus.spans import days
from streamadj.corpus.westminster import FIRST_PARTIES, Members, is_deputy_speaker
from streamadj.errors import StreamadjError

LISTS = ("people*.json", "peers-ucl*.xml", "all-members*.xml")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CLOCK = re.compile(r"0?([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?")  # The Lords' files have times like 011:07:00.
_CALL_TO_ORDER = re.compile(r"Order(?:, order)?[.!]")
DAWN, EVENING = time(7), time(18)


def load(paths: Sequence[Path], people: Sequence[Path], encoding: str) -> Corpus:
    """XML names its own encoding."""
    files, lists = find_files(paths, ["*.xml"], people, LISTS)
    return Corpus(files, partial(_speeches, Members(lists)), UNITED_KINGDOM)


def _speeches(members: Members, path: Path) -> Iterator[Message | Skip]:
    root = read_xml(path)
    if root.tag != "publicwhip":
        raise StreamadjError(f"{path} is not from TheyWorkForYou: it holds <{root.tag}>, not <publicwhip>")
    if root.get("latest") == "no":
        yield Skip("files that a later version replaces", path.name)
        return
    replaced = {redirect.get("oldgid") for redirect in root.iter("gidredirect")}
    clock = SittingClock()
    for speech in root.findall("speech"):
        key = required(speech, "id", path)
        if not (dated := _DAY.search(key)):
            raise StreamadjError(f"{path}: the id {key[:80]!r} holds no date")
        day = days(dated[0], path)[0]
        when = clock.read(day, speech.get("time", ""))
        speaker = speech.get("person_id") or speech.get("speakerid", "unknown")
        author, party = members.find(speaker, day)
        if key in replaced:
            yield Skip("speeches that a later version replaces")
        elif speaker == "unknown":
            yield Skip("speeches without a known speaker")
        elif _is_from_the_chair(speech, party, day):
            yield FROM_THE_CHAIR
        elif party is None and day < FIRST_PARTIES and members.knows(speaker):
            yield Skip("speeches from before May 1997, for which people.json gives the member no party", speaker)
        elif party is None:
            yield Skip("speeches by someone who has no party in the lists", speaker)
        else:
            text, clerks = spoken(filter(None, (words_of(p) for p in speech.findall("p") if not _is_italic(p))))
            yield clerks
            yield Message(key, when, day, author, party, text)


def _is_from_the_chair(speech: Element, party: str | None, day: date) -> bool:
    """The files give most who preside under their own name and party, so several signs are needed."""
    name = speech.get("speakername", "")
    return (
        any(map(is_chair, (name, speech.get("speakeroffice", ""), party or "")))
        or is_deputy_speaker(name, day)
        or bool(_CALL_TO_ORDER.match(words_of(speech)))
    )


def _is_italic(paragraph: Element) -> bool:
    """Paragraphs in italics are the clerks' words, such as "Motion agreed"."""
    return "italic" in paragraph.get("class", "")


class SittingClock:
    """Turns the times of a sitting's speeches, in their order, from London's clock to UTC.

    Examples
    --------
    >>> clock = SittingClock()
    >>> [f"{clock.read(date(2010, 6, 10), text):%d %H:%M}" for text in ("", "022:30:00", "", "01:15:00")]
    ['10 00:00', '10 21:30', '10 21:30', '11 00:15']
    """

    def __init__(self) -> None:
        self._latest: datetime | None = None
        self._sat_late = False

    def read(self, day: date, text: str) -> datetime:
        if match := _CLOCK.fullmatch(text.strip()):
            shown = time(int(match[1]), int(match[2]), int(match[3] or 0))
            self._sat_late |= shown >= EVENING
            day += timedelta(days=self._sat_late and shown < DAWN)
            self._latest = datetime.combine(day, shown, ZoneInfo("Europe/London")).astimezone(UTC)
        return self._latest or midnight(day)
