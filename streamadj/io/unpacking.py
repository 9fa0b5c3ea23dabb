"""Compressed files, unpacked as they are read and only as far as is plausible."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_BYTES
from streamadj.limits import MAX_EXPANSION, MAX_UNPACKED_GAP, MAX_UNPACKED_LINES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
COMPRESSORS: dict[str | None, Callable[[Any], bytes]] = {
    "gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "zstd": zstd.compress,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=1),
}
"""Each format lets pieces that were compressed apart follow one another in a file."""

_PACKED_PIECE = 1 << 13
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
"""Reddit's dumps are written with zstd --long=31."""
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda stream: zstd.open(stream, options=_LONG_WINDOW),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


class Allowance:
    """How much may still be unpacked from one file on disk, over all its layers and members."""

    def __init__(self) -> None:
        self._left = MAX_UNPACKED_GAP
        self._gap = self._gap_lines = 0

    def earn(self, packed: int) -> None:
        self._left += MAX_EXPANSION * packed

    def expect(self, size: int) -> None:
        if size > self._left:
            raise StreamadjError(
                f"too large: it unpacks to over {MAX_EXPANSION:,} times its size. If that is right, unpack it first"
            )

    def spend(self, data: bytes) -> None:
        self._gap, self._gap_lines = self._gap + len(data), self._gap_lines + data.count(b"\n")
        if self._gap > MAX_UNPACKED_GAP or self._gap_lines > MAX_UNPACKED_LINES:
            gap = f"{MAX_UNPACKED_GAP:,} bytes" if self._gap > MAX_UNPACKED_GAP else f"{MAX_UNPACKED_LINES:,} lines"
            raise StreamadjError(f"too large: {gap} of it unpack without a record that can be read")
        self.expect(len(data))
        self._left -= len(data)

    def found_record(self) -> None:
        self._gap = self._gap_lines = 0


class _Watched(io.RawIOBase):
    """A stream that shows each piece to a function as it is read."""

    def __init__(self, stream: IO[bytes], see: Callable[[bytes], None], most: int = BLOCK_BYTES) -> None:
        self._stream, self._see, self._most = stream, see, most

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._see(data := self._stream.read(min(len(buffer), self._most)))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()


def counted(stream: IO[bytes], allowance: Allowance) -> io.BufferedReader:
    """A stream of unpacked bytes that stops with an error when the allowance is spent."""
    return io.BufferedReader(_Watched(stream, allowance.spend))


def decompressed(stream: io.BufferedReader, allowance: Allowance, on_disk: bool) -> io.BufferedReader | None:
    """The content of a compressed stream, known by its first bytes; None for any other stream.

    Only the bytes on disk earn an allowance. They are taken in small pieces, so that an excess shows early.
    """
    for magic, unpack in _OPENERS.items():
        if re.match(magic, stream.peek()):
            packed = _Watched(stream, lambda data: allowance.earn(len(data)), _PACKED_PIECE) if on_disk else stream
            return counted(unpack(packed), allowance)
    return None


@contextmanager
def seekable(stream: io.BufferedReader, allowance: Allowance) -> Iterator[IO[bytes]]:
    """The stream, or a temporary copy of it, for a format that is read from its end."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        while piece := stream.read(BLOCK_BYTES):
            copy.write(piece)
            allowance.found_record()  # There is no telling until the copy is whole.
        copy.seek(0)
        yield copy
