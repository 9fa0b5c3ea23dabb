"""How the hot loop is compiled.

Its state lives in NumPy records with named fields, which compiled code reads and writes in place. It never allocates,
so it runs without reference counting, which would cost more than the arithmetic.
"""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

Record = Any
"""One element of a structured array; its fields are attributes."""
Whole = NDArray[Any]
"""A record as an array of one, its `base`. An entry takes that in a microsecond, and a large record in hundreds."""
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Bytes = NDArray[np.uint8]
Function = TypeVar("Function", bound=Callable[..., Any])

single = cast(Callable[[Any], float], np.float32)
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
"""As an index it also spares Numba's check for a negative one."""

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parent
_SOURCES = [
    path.read_bytes()
    for pattern in ("compiled.py", "limits.py", "features/*.py", "learn/*.py", "drift/*.py", "engine/*.py")
    for path in sorted(_PACKAGE.glob(pattern))
]
_DIGEST = zlib.crc32(b"".join(_SOURCES))


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code, kept only to be linked into entries.

    Numba would optimise each kernel and make machine code of it, together with all that it calls, at every level of
    calls. That takes several times as long as doing so once for the entry.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)
    attributes: tuple[str, ...] = ()

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            for attribute in self.attributes if function.blocks else ():
                function.attributes.add(attribute)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


def _as_part(*attributes: str) -> dict[str, Any]:
    """Numba's options for a part with these LLVM attributes. Its own `forceinline` would pass to all the part calls."""

    class PartCompiler(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            self.state.library = _Part(self.state.targetctx.codegen(), function.__name__)
            self.state.library.attributes = attributes
            return super().compile_extra(function)

    return {"pipeline_class": PartCompiler, **_OPTIONS}


# With `optsize` loops stay rolled, which is quicker where they are short and their length is not known.
_CALLED, _INLINED = _as_part("noinline", "optsize"), _as_part("alwaysinline", "optsize")
_UNROLLED = _as_part("noinline")


def kernel(function: Function) -> Function:
    """A part of the hot loop, compiled into the entries that call it."""
    return cast(Function, register_jitable(**_CALLED)(function))


def unrolled(function: Function) -> Function:
    """A kernel whose loops are long, or have constant lengths."""
    return cast(Function, register_jitable(**_UNROLLED)(function))


def inlined(function: Function) -> Function:
    """A kernel that is pasted into its callers: to save the call, or so that their constants reach it."""
    return cast(Function, register_jitable(**_INLINED)(function))


def viewing(function: Function) -> Function:
    """A kernel that returns part of an array, which without reference counting must be pasted into its caller."""
    return cast(Function, numba.njit(inline="always")(function))


def entry(function: Function) -> Function:
    """A way from Python into compiled code, cached on disk.

    Numba renews a cache only when the entry's own file changes, so the cache is named after all the kernels' source.
    """
    function.__qualname__ += f"_{_DIGEST:08x}"
    dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    # Before it loads, Numba would import all that compiling needs, which takes half a second.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return cast(Function, dispatcher)


def tabulated(build: Callable[[], NDArray[Any]]) -> Callable[[int], Any]:
    """Look-up by row in a table that is slow to build: that happens while compiling, and the table joins the code."""

    build = functools.cache(build)

    def look_up(row: int) -> Any:
        return build()[row]

    @overload(look_up, jit_options=_INLINED, strict=False)  # type: ignore[untyped-decorator]
    def _(row: Any) -> Callable[[int], Any]:
        table = build()
        return lambda row: table[unsigned(row)]

    return look_up


def layout(**fields: Any) -> np.dtype[Any]:
    """A record type. A field is a type, or a type and a shape.

    The fields are placed by hand, each on a multiple of its size or of 8, since `np.record` loses NumPy's alignment.
    """
    formats, offsets, end = [np.dtype(kind) for kind in fields.values()], [], 0
    for kind in formats:
        offsets.append(end + -end % min(kind.base.itemsize, 8))
        end = offsets[-1] + kind.itemsize
    placed = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": end + -end % 8}
    return np.dtype((np.record, placed))


class Quick:
    """A record for Python that reads it often: a NumPy record takes microseconds to find each field."""

    def __init__(self, record: Record) -> None:
        self.__dict__["record"] = record

    def __getattr__(self, name: str) -> Any:
        value = np.void.__getitem__(self.record, name)
        if isinstance(value, np.void | np.ndarray):  # These are views, so they stay true.
            value = self.__dict__[name] = Quick(value) if isinstance(value, np.void) else value
            return value
        return value.item()

    def __setattr__(self, name: str, value: Any) -> None:
        self.record[name] = value


def zeroed(dtype: np.dtype[Any]) -> Record:
    """A record of zeros. Its tables have room for the limits, but only the part in use takes memory."""
    return np.zeros(1, dtype)[0]
