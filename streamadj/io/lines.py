"""The lines of a text file, as UTF-8, in bounded memory."""

import codecs
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_BYTES, BLOCK_ROWS, OTHER_ENCODING
from streamadj.limits import MAX_RECORD_BYTES

STRAY_QUOTE = "stray quote: a quoted field is not closed; if quotes are just text here, give --no-quotes"

_LINES_TO_CLOSE_A_QUOTE = 1000
_ESCAPE = re.compile(rb"\\(.)")
_LETTERS = {b"n": b" ", b"r": b" ", b"t": b" ", b"0": b" ", b"N": b""}


def pieces_of(stream: IO[bytes], size: int = BLOCK_BYTES) -> Iterator[bytes]:
    return iter(lambda: stream.read(size), b"")


def whole_lines(pieces: Iterable[bytes], encoding: str) -> Iterator[list[bytes]]:
    r"""The lines that each piece completes, without their ends. One over the limit is cut just past it.

    Examples
    --------
    >>> list(whole_lines([b"a\r", b"\nb", b"c\rd"], "utf-8"))
    [[b'a'], [], [b'bc'], [b'd']]
    """
    partial, after_return, first = b"", False, True
    for piece in pieces if encoding == "utf-8" else _recoded(pieces, encoding):
        if piece:
            piece, after_return = piece.removeprefix(b"\n" if after_return else b""), piece.endswith(b"\r")
        lines = piece.splitlines()
        if piece.endswith((b"\n", b"\r")) or not lines:
            lines.append(b"")
        lines[0] = partial if len(partial) > MAX_RECORD_BYTES else partial + lines[0]
        partial = lines.pop()
        if first and lines:
            lines[0], first = lines[0].removeprefix(codecs.BOM_UTF8), False
        yield from (lines[start : start + BLOCK_ROWS] for start in range(0, len(lines) or 1, BLOCK_ROWS))
    if partial:
        yield [partial.removeprefix(codecs.BOM_UTF8 if first else b"")]


def _recoded(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    yield from (decoder.decode(piece).encode() for piece in pieces)
    yield decoder.decode(b"", final=True).encode()


class Lines:
    """Counted lines, which can be taken many at a time or singly, and put back."""

    def __init__(self, stream: IO[bytes], encoding: str, escapes: bool = False) -> None:
        self.number = 0
        """That of the last line taken."""
        self._coming = filter(None, whole_lines(pieces_of(stream), encoding))
        self._escapes = escapes
        self._ahead: deque[bytes] = deque()
        self._read = self._reread = 0

    def take(self) -> str | None:
        if not self._ahead and not self._fill():
            return None
        self.number += 1
        line = self._ahead.popleft()
        try:
            return line.decode(errors="replace" if len(line) > MAX_RECORD_BYTES else "strict")
        except UnicodeDecodeError:
            raise StreamadjError(f"line {self.number} is not UTF-8; {OTHER_ENCODING}") from None

    def peek(self) -> str:
        """The next line, without taking it."""
        return self._ahead[0].decode(errors="replace") if self._ahead or self._fill() else ""

    def put_back(self, lines: list[str]) -> None:
        self._ahead.extendleft(line.encode() for line in reversed(lines))
        self.number -= len(lines)
        self._reread += sum(map(len, lines)) + len(lines)
        if self._reread > 4 * self._read + BLOCK_BYTES / 16:  # Or time would grow with the square of the size.
            raise StreamadjError(f"line {self.number}: {STRAY_QUOTE}")

    def stretch(self) -> tuple[bytes, int]:
        """The next block or so of lines, and how many they are, without taking them. It tries to end outside quotes."""
        if not self._ahead and not self._fill():
            return b"", 0
        data, count = b"\n".join(chain(self._ahead, [b""])), len(self._ahead)
        end, quotes = len(data), data.count(b'"')
        for shorter, line in enumerate(islice(reversed(self._ahead), min(count - 1, _LINES_TO_CLOSE_A_QUOTE)), 1):
            if quotes % 2 == 0:
                break
            end, quotes = end - len(line) - 1, quotes - line.count(b'"')
            if quotes % 2 == 0:
                return data[:end], count - shorter
        return data, count

    def skip(self, count: int) -> None:
        """Take the lines of a stretch."""
        self._ahead = deque(islice(self._ahead, count, None))
        self.number += count
        self._fill()

    def _fill(self) -> bool:
        lines: list[bytes] = next(self._coming, [])
        self._read += sum(map(len, lines)) + len(lines)
        self._ahead.extend(map(_without_letter_escapes, lines) if self._escapes else lines)
        return bool(self._ahead)


def _without_letter_escapes(line: bytes) -> bytes:
    r"""Databases write white space as \n or \t and no value as \N. CSV parsers would leave the bare letter."""
    return _ESCAPE.sub(lambda escape: _LETTERS.get(escape[1], escape[0]), line)
