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
from streamadj.limits import MAX_EXPANSION, MAX_UNPACKED_GAP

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

_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
"""Reddit's dumps are written with zstd --long=31."""
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda stream: zstd.open(stream, options=_LONG_WINDOW),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


class Allowance:
    """How much may still be unpacked from one file on disk, over all its layers and members."""

    def __init__(self, packed: int | None) -> None:
        self._left = MAX_UNPACKED_GAP + MAX_EXPANSION * packed if packed else sys.maxsize
        self._gap = 0

    def expect(self, size: int) -> None:
        if size > self._left:
            raise StreamadjError(
                f"too large: it unpacks to over {MAX_EXPANSION:,} times its size. If that is right, unpack it first"
            )

    def spend(self, size: int) -> None:
        self.expect(size)
        self._left, self._gap = self._left - size, self._gap + size
        if self._gap > MAX_UNPACKED_GAP:
            raise StreamadjError(
                f"too large: {MAX_UNPACKED_GAP:,} bytes of it unpack without a record that can be read"
            )

    def found_record(self) -> None:
        self._gap = 0


class _Counted(io.RawIOBase):
    def __init__(self, stream: IO[bytes], allowance: Allowance) -> None:
        self._stream, self._allowance = stream, allowance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        self._allowance.spend(len(data))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()


def counted(stream: IO[bytes], allowance: Allowance) -> io.BufferedReader:
    """A stream of unpacked bytes that stops with an error when the allowance is spent."""
    return io.BufferedReader(_Counted(stream, allowance))


def decompressed(stream: io.BufferedReader, allowance: Allowance) -> io.BufferedReader | None:
    """The content of a compressed stream, known by its first bytes; None for any other stream."""
    start = stream.peek()
    return next(
        (counted(open_(stream), allowance) for magic, open_ in _OPENERS.items() if re.match(magic, start)), None
    )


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
