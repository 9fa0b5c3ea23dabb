"""The decorators that make functions compiled code."""

import functools
import logging
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from streamadj.compiled.records import viewed

try:
    import streamadj.compiled.shortcuts as shortcuts
except ImportError:
    shortcuts = None  # type: ignore[assignment]

Function = TypeVar("Function", bound=Callable[..., Any])

INTERPRETED = bool(numba.config.DISABLE_JIT)

single = cast(Callable[[Any], float], np.float32)
signed = cast(Callable[[Any], int], (lambda n: (int(n) + 2**63) % 2**64 - 2**63) if INTERPRETED else np.int64)
unsigned = cast(Callable[[Any], int], (lambda n: np.uint64(int(n) % 2**64)) if INTERPRETED else np.uint64)
"""Both wrap at 64 bits, also in plain Python."""

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (streamadj[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_VARIANT = repr((numba.config.BOUNDSCHECK, shortcuts is None)).encode()


@functools.cache
def _source(path: Path) -> tuple[int, list[Path]]:
    """A file's checksum, and the package's files that it imports from."""
    text, imported = path.read_text(encoding="utf-8"), []
    for module, names in _IMPORT.findall(text):
        stem = _ROOT / module.replace(".", "/")
        for name in re.findall(r"(\w+)(?: as \w+)?", names):
            places = stem.with_suffix(".py"), stem / f"{name}.py", stem / name / "__init__.py", stem / "__init__.py"
            imported += [next(place for place in places if os.path.isfile(place))]
    return zlib.crc32(text.encode()), imported


@functools.cache
def _digest(path: Path) -> int:
    """Of a file and all that it imports from the package, directly or not."""
    files = [path, Path(__file__).with_name("shortcuts.py")]
    for file in files:
        files += sorted(set(_source(file)[1]) - set(files))
    return zlib.crc32(repr([_VARIANT, *(_source(file)[0] for file in files)]).encode())


def _options(*attributes: str) -> dict[str, Any]:
    return {"error_model": "numpy", **(shortcuts.options(*attributes) if shortcuts else {})}


# With `optsize` loops stay rolled, which is quicker where they are short and their length is not known.
_CALLED, _INLINED = _options("noinline", "optsize"), _options("alwaysinline", "optsize")
_UNROLLED = _options("noinline")


def kernel(function: Function) -> Function:
    """A part of the hot loop, compiled into the entries that call it. Python may call it too, uncompiled."""
    return cast(Function, register_jitable(**_CALLED)(function))


def unrolled(function: Function) -> Function:
    """A kernel whose loops are long, or have constant lengths."""
    return cast(Function, register_jitable(**_UNROLLED)(function))


def inlined(function: Function) -> Function:
    """A kernel that is pasted into its callers: to save the call, or so that their constants reach it."""
    return cast(Function, register_jitable(**_INLINED)(function))


def viewing(function: Function) -> Function:
    """A kernel that returns part of an array, which without reference counting must be pasted into its caller.

    Only compiled code may give it a record.
    """
    return cast(Function, numba.njit(inline="always")(function))


def entry(function: Function) -> Function:
    """A way from Python into compiled code, cached on disk where a folder is writable.

    Numba renews a cache only when the entry's own file changes, so its name also stands for all that file imports.
    """
    if INTERPRETED:
        quiet = np.errstate(all="ignore")(function)  # Hashes overflow on purpose.
        return cast(Function, functools.wraps(function)(lambda *arguments: quiet(*map(viewed, arguments))))
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename)):08x}"
    options = {"nogil": True, **_options()}
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder is writable.
        _NOTICE.remedy = "No cache folder is writable, so every run does; NUMBA_CACHE_DIR can name one."
        return cast(Function, numba.njit(**options)(function))
    if shortcuts:
        shortcuts.load_quickly(dispatcher)
    return cast(Function, dispatcher)


def specialised(function: Function, *examples: Any) -> Function:
    """An entry for arguments of these types alone. Numba then need not find them at each call, which is slow."""
    return function if INTERPRETED else cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, examples))))


class _Notice(event.Listener):  # type: ignore[misc]
    """Logs, once in a process, why nothing seems to happen."""

    given = False
    remedy = "Later runs load the result."

    def on_start(self, compiling: Any) -> None:
        if not self.given and compiling.data["dispatcher"].py_func.__module__.startswith("streamadj."):
            self.given = True
            logging.getLogger("streamadj").warning("Compiling the engine, which takes half a minute. %s", self.remedy)

    def on_end(self, compiling: Any) -> None:
        pass


_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)


def tabulated(build: Callable[[], NDArray[Any]]) -> Callable[[int], Any]:
    """Look-up by row in a table that is slow to build: that happens while compiling, and the table joins the code."""
    build = functools.cache(build)

    def look_up(row: int) -> Any:
        return build()[row]

    @overload(look_up, jit_options=_INLINED, strict=False)  # type: ignore[untyped-decorator]
    def _(row: Any) -> Callable[[int], Any]:
        table = build()
        return lambda row: table[row]

    return look_up
