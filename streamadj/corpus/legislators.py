"""Whose account is whose: the lists of unitedstates/congress-legislators or congresstweets, or a table of handles."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import msgspec

from streamadj.corpus.spans import Span, fold, party_on
from streamadj.corpus.tables import read_list, read_rows
from streamadj.errors import StreamadjError

PARTIES = {"democrat": "D", "democratic": "D", "republican": "R", "independent": "I", "d": "D", "r": "R", "i": "I"}
CHAMBERS = {"rep": "house", "sen": "senate"}


class Term(msgspec.Struct):
    start: str
    end: str | None = None
    type: str = ""
    party: str = ""
    party_affiliations: list["Term"] = []


class Id(msgspec.Struct):
    bioguide: str


class Social(msgspec.Struct):
    twitter: str | None = None


class Bio(msgspec.Struct):
    gender: str | None = None


class Entry(msgspec.Struct):
    """A member in either list: that of accounts has ``social``, and that of terms the rest."""

    id: Id
    social: Social | None = None
    bio: Bio | None = None
    terms: list[Term] = []


class Account(msgspec.Struct):
    screen_name: str
    prev_names: list[str] = []


class User(msgspec.Struct):
    """A member, a committee or a caucus in the congresstweets archive's list."""

    type: str
    accounts: list[Account] = []
    id: dict[str, Any] = {}
    party: str | None = None
    chamber: str | None = None


@dataclass
class Member:
    gender: str | None = None
    parties: list[Span] = field(default_factory=list)
    chambers: list[Span] = field(default_factory=list)

    def on(self, day: date) -> tuple[str | None, str | None]:
        """The party and the chamber."""
        return _nearest(day, self.parties), _nearest(day, self.chambers)


def read_members(paths: Iterable[Path], encoding: str) -> dict[str, Member]:
    """Members by their handle in lower case. YAML, which has dates, wins over other lists; else the later wins."""
    undated: dict[str, Member] = {}
    handles: dict[str, str] = {}
    members: defaultdict[str, Member] = defaultdict(Member)
    for path in paths:
        if path.suffix.lower() == ".json":
            for handle, user in _read_users(path):
                undated[handle] = Member(None, [Span(_party(user.party or ""))], [Span(user.chamber or "")])
                handles[handle] = str(user.id.get("bioguide"))
            continue
        if path.suffix.lower() not in (".yaml", ".yml"):
            undated |= _read_table(path, encoding)
            continue
        for entry in read_list(path, list[Entry], "a list of legislators"):
            if entry.social and entry.social.twitter:
                handles[fold(entry.social.twitter)] = entry.id.bioguide
            if entry.terms:
                members[entry.id.bioguide] = _member(entry, path)
    found = undated | {handle: members[key] for handle, key in handles.items() if key in members}
    if not found:
        raise StreamadjError(
            "the lists give no account a party; give a CSV of twitter and party, "
            "or else legislators-social-media.yaml and legislators-current.yaml, which are both needed"
        )
    return found


def _member(entry: Entry, path: Path) -> Member:
    stints = [stint for term in entry.terms for stint in term.party_affiliations or [term] if stint.party]
    return Member(
        entry.bio.gender if entry.bio else None,
        [Span.parse(_party(stint.party), stint.start, stint.end, path) for stint in stints],
        [Span.parse(_chamber(term.type), term.start, term.end, path) for term in entry.terms],
    )


def _read_table(path: Path, encoding: str) -> dict[str, Member]:
    return {
        fold(handle): Member(gender or None, [Span(_party(party))], [Span(_chamber(kind))])
        for handle, party, gender, kind in read_rows(path, encoding, ["twitter", "party"], ["gender", "type"])
        if handle and party
    }


def _read_users(path: Path) -> list[tuple[str, User]]:
    """Members' handles, with those in use last, as another member may have had one before."""
    users = read_list(path, list[User], "the congresstweets list of users")
    accounts = [(account, user) for user in users if fold(user.type) == "member" for account in user.accounts]
    former = [(fold(name), user) for account, user in accounts for name in account.prev_names]
    return former + [(fold(account.screen_name), user) for account, user in accounts]


def _party(name: str) -> str:
    return PARTIES.get(fold(name), name)


def _chamber(kind: str) -> str:
    return CHAMBERS.get(fold(kind).rstrip("."), kind)


def _nearest(day: date, spans: list[Span]) -> str | None:
    """Accounts are also used before a first term and after a last; the nearest term counts then."""
    closest = min(spans, key=lambda span: max(span.first - day, day - span.last), default=None)
    return party_on(day, spans) or (closest and closest.party) or None
