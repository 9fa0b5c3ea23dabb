"""ParlaMint's TEI, the format of many European parliaments: one file a sitting, and lists of people and parties."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element

from streamadj.corpus.corpus import Corpus, Message, Skip, midnight
from streamadj.corpus.files import find_files
from streamadj.corpus.governments import Governments
from streamadj.corpus.markup import read_xml, required, words_of
from streamadj.corpus.procedure import FROM_THE_CHAIR
from streamadj.corpus.spans import Span, days, party_on
from streamadj.errors import StreamadjError

LISTS = ("*listPerson*.xml", "*listOrg*.xml")
COMMENTS = {"note", "gap", "kinesic", "vocal", "incident"}
"""What the transcribers added."""
KINDS = ("parliamentaryGroup", "politicalParty")
"""Of someone who is in both at once, the group is the label, as in ParlaMint's own tables."""
_PREFIX = re.compile(r"(?:(party|politicalParty)|group|parliamentaryGroup)\.")


def load(paths: Sequence[Path], people: Sequence[Path], encoding: str) -> Corpus:
    """XML names its own encoding."""
    files, lists = find_files(paths, ["*.xml"], people, LISTS)
    speakers = Speakers(lists)
    return Corpus(files, partial(_speeches, speakers), speakers.governments())


class Speakers:
    """People's dated places in parties, in groups and in the cabinet."""

    def __init__(self, paths: Sequence[Path]) -> None:
        roots = {path: read_xml(path) for path in paths}
        roles = {org.get("xml:id"): org.get("role") for root in roots.values() for org in root.iter("org")}
        self.parties: dict[str, defaultdict[str, list[Span]]] = {kind: defaultdict(list) for kind in KINDS}
        self._offices: list[tuple[str, Span]] = []
        self._coalitions = [
            [_span(org, relation, path) for org in relation.get("mutual", "").split()]
            for path, root in roots.items()
            for relation in root.iterfind(".//relation[@name='coalition']")
        ]
        self._opposition = [
            _span(org, relation, path)
            for path, root in roots.items()
            for relation in root.iterfind(".//relation[@name='opposition']")
            for org in (relation.get("active") or relation.get("mutual", "")).split()
        ]
        for path, root in roots.items():
            affiliations = [
                (person.get("xml:id", ""), link)
                for person in root.iter("person")
                for link in person.iter("affiliation")
            ]
            cabinets = {link.get("ref") for _, link in affiliations if link.get("role") == "minister"}
            for person, link in affiliations:
                org = link.get("ref", "").removeprefix("#")
                span = _span(org, link, path)
                if (kind := roles.get(org) or _kind_by_name(org)) in KINDS:
                    self.parties[kind][person].append(span)
                elif link.get("role") in ("minister", "head") and (kind == "government" or link.get("ref") in cabinets):
                    self._offices.append((person, span))
        if not any(self.parties.values()):
            raise StreamadjError(
                f"nobody has a party in {', '.join(map(str, paths))}; give both the corpus's listPerson and its listOrg"
            )

    def governments(self) -> Governments:
        """A party governs while it, or another party of its coalition, has a minister.

        Coalitions count alone only for want of ministers, as their dates can be wrong: Spain's miss June 2018.
        On a day with neither, the parties govern that are not listed as the opposition.
        """
        in_cabinet = {
            member.during(office)
            for person, office in self._offices
            for members in self.parties.values()
            for member in members.get(person, ())
        }
        partners = {
            partner.during(held)
            for coalition in self._coalitions
            for held in in_cabinet
            if any(partner.party == held.party for partner in coalition)
            for partner in coalition
        }
        return Governments(in_cabinet | partners or chain.from_iterable(self._coalitions), self._opposition)


def _span(org: str, dated: Element, path: Path) -> Span:
    return Span.parse(_PREFIX.sub("", org.removeprefix("#"), 1), dated.get("from"), dated.get("to"), path)


def _kind_by_name(org: str) -> str | None:
    """What an organisation is, for want of listOrg: most corpora say it in the id."""
    prefix = _PREFIX.match(org)
    return prefix and ("politicalParty" if prefix[1] else "parliamentaryGroup")


def _speeches(speakers: Speakers, path: Path) -> Iterator[Message | Skip]:
    if path.name.endswith(".ana.xml"):
        yield Skip("annotated copies of sittings (.ana.xml)")
        return
    root = read_xml(path)
    if root.tag != "TEI":
        yield Skip("files that hold no sitting", path.name)
        return
    dated = root.find("teiHeader/profileDesc/settingDesc/setting/date")
    if dated is None:
        raise StreamadjError(f"{path}: the sitting has no <date> in its <settingDesc>")
    day = days(dated.get("from") or required(dated, "when", path), path)[0]
    for speech in root.iter("u"):
        who = speech.get("who", "").removeprefix("#")
        group, party = (party_on(day, speakers.parties[kind].get(who, ())) for kind in KINDS)
        if "#chair" in speech.get("ana", "").split():
            yield FROM_THE_CHAIR
        elif not who:
            yield Skip("speeches without a known speaker")
        elif (label := group or party) is None:
            yield Skip("speeches by someone who has no party in the lists", who)
        else:
            yield Message(required(speech, "xml:id", path), midnight(day), day, who, label, _spoken(speech), {}, party)


def _spoken(speech: Element) -> str:
    for comment in [element for element in speech.iter() if element.tag in COMMENTS]:
        comment[:], comment.text = [], " "
    return "\n".join(filter(None, map(words_of, speech.findall("seg"))))
