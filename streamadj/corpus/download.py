"""Fetches the congressional tweets and the party lists of their years."""

import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from gzip import GzipFile
from http.client import HTTPException
from pathlib import Path
from re import fullmatch
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import IO
from urllib.request import urlopen

from streamadj.errors import StreamadjError

TWEETS = "pullyl/politweets/archive/3d835fbeedeb1dd72304eb2a12b2b87c148a5770.tar.gz"
LISTS = "unitedstates/congress-legislators/raw/{commit}/{name}"
# The current list drops members as they leave, so two editions are needed to cover the crawl. The later name wins.
EDITIONS = ("9516dab4fed038fe349483a77b24792884d1b19c", "99a266f29cafb54a4ad73115f7e2d0d3c0acb9da")
TIMEOUT = 60


def download(folder: Path, server: str, announce: Callable[[str], None]) -> None:
    """Fill the folder. Nothing is put in place until everything has come whole."""
    if not server.startswith(("https://", "http://")):
        raise StreamadjError(f"the server {server!r} must begin with https:// or http://")
    server = server.rstrip("/")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".download-", dir=folder) as temporary:
        scratch = Path(temporary)
        for number, commit in enumerate(EDITIONS, 1):
            for name in ("legislators-current", "legislators-social-media"):
                with _fetch(f"{server}/{LISTS.format(commit=commit, name=f'{name}.yaml')}", announce) as response:
                    (scratch / f"{name}-{number}.yaml").write_bytes(response.read())
        with _fetch(f"{server}/{TWEETS}", announce) as response:
            _unpack(response, scratch)
        for file in scratch.iterdir():
            file.replace(folder / file.name)


@contextmanager
def _fetch(url: str, announce: Callable[[str], None]) -> Iterator[IO[bytes]]:
    announce(url)
    try:
        with urlopen(url, timeout=TIMEOUT) as response:
            yield response
    except (OSError, EOFError, ValueError, HTTPException, tarfile.TarError, zlib.error) as error:
        raise StreamadjError(f"cannot download {url}: {error}") from None


def _unpack(response: IO[bytes], folder: Path) -> None:
    """Only the members' files are taken, each by a plain name, so nothing can land outside the folder."""
    with GzipFile(fileobj=response) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            name = fullmatch(r"[^/]+/raw_data/(\w+_tweets\.csv)", member.name)
            if name and member.isfile() and (source := archive.extractfile(member)):
                with (folder / name[1]).open("wb") as target:
                    copyfileobj(source, target)
        # tarfile takes a cut between two members for the end. gzip's checksum, at its own end, does not.
        while stream.read(1 << 20):
            pass
    if not any(folder.glob("*_tweets.csv")):
        raise ValueError("the archive holds no raw_data/*_tweets.csv")
