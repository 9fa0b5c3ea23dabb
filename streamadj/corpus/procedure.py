"""What Hansard prints that is no party's speech: the chair's words and the clerks' lines."""

import re
from collections.abc import Iterable

from streamadj.corpus.corpus import Skip

FROM_THE_CHAIR = Skip("speeches from the chair")

_CHAIR = re.compile(
    r"(?:(?:the|mr\.?|mrs\.?|madame?|hon\.?|le|la|m\.) )*"
    r"(?:(?:acting|assistant|deputy|temporary|first|second|principal|senior|lord)[ -])*"
    r"(?:speaker|chair(?:man|woman|person)?|(?:vice-)?présidente?(?: suppléante?| adjointe?)?)"
    r"(?: (?:and|of (?:the )?(?:committees?|house|ways and means))\b.*)?"
    r"(?: ?\((?!lethbridge).*)?[.:]?"  # The member for Lethbridge from 1993 to 1997 was a Mr. Speaker.
    r"|.*\(in the chair\)",
    re.IGNORECASE,
)
_NUMBERS = r"(?:[ ,]+(?:\(?\d+[a-z]*\)?|\([a-z ]+\)|nos?\.|and|to|by leave|as amended|accordingly|deemed))*"
_OUTCOME = (
    r"(?:dis)?agreed(?: to)?|adopted|withdrawn|negatived|not moved|lapsed|concurred in|ordered to stand part"
    r"|read (?:a|the) (?:first|second|third)"
)
_CLERKS = re.compile(
    r"(?!.*said:)[(\[]?(?:"  # Older records go on from a motion to its speech with "He said:".
    r"(?:main |original )?question(?:, as amended,| accordingly| again)? (?:put|proposed|agreed to|negatived)\b.*"
    rf"|(?:(?:lords|commons|new) )?(?:motion|amendment|clause|schedule|bill|section|resolution)s?{_NUMBERS},? "
    rf"(?:{_OUTCOME})\b.{{0,120}}"
    r"|motion made,? and question\b.*|the (?:house|committee) divided\b.*|(?:resolved|ordered)[,:]"
    r"|(?:sitting suspended|house adjourned|house resumed|debate (?:adjourned|resumed))\b.{0,60}"
    r"|moved(?::|,? (?:that bill|for leave to|the (?:first|second|third) reading)\b.*)"
    r"|rose ?[-—–]*"
    r")|\[(?:english|translation|text|members? spoke\b.*)\]",
    re.IGNORECASE,
)


def is_chair(title: str) -> bool:
    """
    >>> [is_chair(title) for title in ("Mr. DEPUTY SPEAKER", "The Chair (Ms. Poe)", "Chairman of the Wheat Board")]
    [True, True, False]
    """
    return bool(_CHAIR.fullmatch(" ".join(title.split())))


def spoken(paragraphs: Iterable[str]) -> tuple[str, Skip]:
    """The text without the paragraphs that record what was done, and the count of those.

    Examples
    --------
    >>> spoken(["The question put to me was hard.", "Question put and agreed to.", "(Motion withdrawn)"])[0]
    'The question put to me was hard.'
    """
    said: list[str] = []
    recorded: list[str] = []
    for paragraph in paragraphs:
        (recorded if _CLERKS.fullmatch(paragraph.strip()) else said).append(paragraph)
    example = repr(recorded[0].strip()[:60]) if recorded else None
    return "\n".join(said).strip(), Skip("clerks' lines within speeches", example, len(recorded))
