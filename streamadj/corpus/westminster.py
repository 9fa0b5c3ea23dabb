"""ParlParse's lists of members: people.json, and the XML lists that came before it."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import msgspec

from streamadj.corpus.markup import read_xml, required
from streamadj.corpus.spans import Span, party_on
from streamadj.errors import StreamadjError

# One name for a party, whichever list is used. The Co-operative Party's members take the Labour whip.
NAMES = {
    "Bp": "Bishop",
    "Con": "Conservative",
    "Ind": "Independent",
    "Lab": "Labour",
    "Lab/Co-op": "Labour",
    "Labour/Co-operative": "Labour",
    "LDem": "Liberal Democrat",
    "PC": "Plaid Cymru",
    "SNP": "Scottish National Party",
    "XB": "Crossbench",
}


class Entry(msgspec.Struct):
    """A person, an organisation or a membership in people.json, or a redirect from an id that was merged away."""

    id: str
    redirect: str | None = None
    name: str | None = None
    person_id: str | None = None
    on_behalf_of_id: str | None = None
    start_date: str | None = None
    end_date: str | None = None


class People(msgspec.Struct):
    memberships: list[Entry]
    organizations: list[Entry] = []
    persons: list[Entry] = []


class Members:
    """Finds a speaker by ``person_id``, or by the older ``speakerid``, which names one membership of a person."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._redirects: dict[str, str] = {}
        self._persons: dict[str, str] = {}
        self._parties: dict[str, str] = {}
        self._careers: defaultdict[str, list[Span]] = defaultdict(list)
        for path in paths:
            (self._add_json if path.suffix.lower() == ".json" else self._add_xml)(path)

    def find(self, speaker: str, day: date) -> tuple[str, str | None]:
        """The person, and their party on that day."""
        speaker = self._redirects.get(speaker, speaker)
        person = self._persons.get(speaker, speaker)
        person = self._redirects.get(person, person)
        party = party_on(day, self._careers.get(person, ())) or self._parties.get(speaker)
        return person, party and NAMES.get(party, party)

    def _add_json(self, path: Path) -> None:
        try:
            people = msgspec.json.decode(path.read_text("utf-8-sig"), type=People)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise StreamadjError(f"{path} cannot be read as ParlParse's people.json: {error}") from None
        names = {organization.id: organization.name for organization in people.organizations}
        self._redirects |= {one.id: one.redirect for one in people.persons + people.memberships if one.redirect}
        for seat in people.memberships:
            if seat.person_id:
                self._persons[seat.id] = seat.person_id
            if seat.person_id and seat.on_behalf_of_id:
                party = self._parties[seat.id] = names.get(seat.on_behalf_of_id) or seat.on_behalf_of_id
                self._careers[seat.person_id].append(Span.parse(party, seat.start_date, seat.end_date, path))

    def _add_xml(self, path: Path) -> None:
        root = read_xml(path)
        seats = root.findall("lord") + root.findall("member")
        if not seats:
            raise StreamadjError(f"{path} is not a list of members: it has no <lord> and no <member>")
        for seat in seats:
            if party := (seat.get("affiliation") or seat.get("party", "")).strip():
                self._parties[required(seat, "id", path)] = party
