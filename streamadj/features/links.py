"""Passes over what follows ``https:`` in the links that Twitter shortens.

It is the same host and a random code in each. The codes teach nothing, and in a long stream they would fill a third of
the table's rows, where they collide with words.
"""

import re

from streamadj.compiled import Bytes, inlined, kernel, signed
from streamadj.features.characters import LOWER_A, LOWER_CASE_BIT, ZERO

_START = "://t.co/"
_SMALL, _CAPITAL = tuple(_START.encode()), tuple(_START.upper().encode())
SLASH = ord("/")


@inlined
def _is_in_code(byte: int) -> bool:
    return ZERO <= byte < ZERO + 10 or LOWER_A <= byte | LOWER_CASE_BIT < LOWER_A + 26


@kernel
def past_link(text: Bytes, at: int) -> int:
    """The end of the link whose first slash is at this position, or else the position."""
    end = at - 1 + len(_SMALL)
    if at == 0 or end > len(text):
        return at
    for i in range(len(_SMALL)):
        if text[at - 1 + i] != _SMALL[i] and text[at - 1 + i] != _CAPITAL[i]:
            return at
    while end < len(text) and _is_in_code(signed(text[end])):
        end += 1
    return end


def without_links(text: str) -> str:
    """The text as `past_link` leaves it.

    >>> without_links("See https://t.co/yZrJ9eQX68, or https://gov.uk/tax")
    'See https: , or https://gov.uk/tax'
    """
    return re.sub(f"{re.escape(_START)}[a-z0-9]*", ": ", text, flags=re.ASCII | re.IGNORECASE)
