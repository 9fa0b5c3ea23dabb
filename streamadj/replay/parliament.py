"""A generated parliament, in which the government changes.

Members speak partly like their party and partly like their side of the house: ministers announce, the opposition
demands. While one party governs, the second kind of word gives the party away even better than the first, so a plain
model leans on it, and is wrong when the sides swap. A few rebels sit across from their party, which is what lets any
model tell the two kinds apart.
"""

import random
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import Any, NamedTuple

START = datetime(2020, 1, 1, tzinfo=UTC)
SPEECHES_PER_DAY = 40
CHANGE = 0.6
"""The share of the speeches that come before the change of government."""

_MEMBERS = 100
_REBEL_EVERY = 25
_PARTY_WORDS = {
    "Harbour": """ports shipping fisheries trade exports cities tenants rents transit trams ferries wages unions
        apprentices universities libraries clinics childcare renewables tides museums startups broadband housing
        commuters cycling visas dockyards nurses equality""",
    "Upland": """farms forestry livestock harvest villages landowners savings pensions roads diesel quarries
        tariffs thrift enterprise parishes tradition veterans policing borders reservoirs hunting orchards markets
        inheritance families hauliers mills shepherds deregulation sovereignty""",
}
_SIDE_WORDS = {
    "government": """announce delivering committed investing progress welcome assure confirm consultation record
        programme measures proud improving department reviewing grateful introduced achieved shortly""",
    "opposition": """failed demand cuts broken promises shambles explain admit crisis neglect urge apologise
        delay chaos why complacent scandal abandoned incompetence resign""",
}
_NEUTRAL_WORDS = """the of to and that in is we this for it on be have not are will with as house member bill
    people country year today question committee debate point time public matter report amendment clause law
    issue budget policy local national service support work need make know think said many important future
    change plan number case evidence view week region council system cost scheme order motion answer speaker"""
_PARTY_SHARE, _PARTY_LOYALTY = 0.18, 0.76
_SIDE_SHARE, _SIDE_LOYALTY = 0.3, 0.92
"""The share of a speech's words that are of a kind, and of those, the share from the speaker's own list."""


class _Member(NamedTuple):
    name: str
    party: str
    rebel: bool


def generate(n: int, seed: int = 0) -> list[dict[str, Any]]:
    """Speeches in time order, each with its ``party`` and whether its author is ``governing``.

    Harbour governs for the first 60% of them, and Upland for the rest. Every value is a string.

    Examples
    --------
    >>> speeches = generate(100)
    >>> list(speeches[0]), speeches[40]["time"]
    (['id', 'time', 'text', 'party', 'governing', 'author'], '2020-01-02T00:00:00Z')
    """
    rng = random.Random(seed)
    parties = list(_PARTY_WORDS)
    members = [_Member(f"member-{i:03}", parties[i % 2], i // 2 % _REBEL_EVERY == 0) for i in range(_MEMBERS)]
    vocabularies = {(party, side): _vocabulary(party, side) for party in parties for side in _SIDE_WORDS}
    speeches = []
    for i in range(n):
        member = rng.choice(members)
        ruling = parties[i >= CHANGE * n]
        side = "government" if (member.party == ruling) != member.rebel else "opposition"
        words, cumulative = vocabularies[member.party, side]
        time = START + timedelta(days=1) * i / SPEECHES_PER_DAY
        speeches.append(
            {
                "id": f"speech-{i}",
                "time": f"{time:%Y-%m-%dT%H:%M:%SZ}",
                "text": " ".join(rng.choices(words, cum_weights=cumulative, k=rng.randint(20, 60))).capitalize() + ".",
                "party": member.party,
                "governing": side,
                "author": member.name,
            }
        )
    return speeches


def _vocabulary(party: str, side: str) -> tuple[list[str], list[float]]:
    """Every word, and the running sum of their chances. In each list the earlier words are the more common."""
    shares = {_NEUTRAL_WORDS: 1 - _PARTY_SHARE - _SIDE_SHARE}
    for name, listed in _PARTY_WORDS.items():
        shares[listed] = _PARTY_SHARE * (_PARTY_LOYALTY if name == party else 1 - _PARTY_LOYALTY)
    for name, listed in _SIDE_WORDS.items():
        shares[listed] = _SIDE_SHARE * (_SIDE_LOYALTY if name == side else 1 - _SIDE_LOYALTY)
    chances: dict[str, float] = {}
    for listed, share in shares.items():
        zipf = {word: 1 / (rank + 5) for rank, word in enumerate(listed.split())}
        chances |= {word: share * weight / sum(zipf.values()) for word, weight in zipf.items()}
    return list(chances), list(accumulate(chances.values()))
