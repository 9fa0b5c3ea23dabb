"""Replacing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden file to write, which takes the place of ``path`` if the block ends without an error.

    A crash or a full disk leaves the previous file whole. Permissions and symbolic links are kept. An `OSError` names
    ``path``. A pipe or a device cannot be replaced, and is given as it is.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "page.html"
    >>> with replacing(path) as draft:
    ...     _ = draft.write_text("whole")
    >>> path.read_text()
    'whole'
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            yield Path(path)
            return
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)  # Before the writing, as the file may hold private text.
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None or isinstance(error, BrokenPipeError) or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
