"""All that relies on Numba's private API. Where a part is missing this fails to import, which only costs speed."""

from types import SimpleNamespace
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.cpu import CPUTargetOptions

_NEEDED = {
    JITCodeLibrary: ("add_ir_module", "_optimize_final_module", "_finalize_final_module", "get_pointer_to_function"),
    Compiler: ("compile_extra",),
    FunctionCache: ("_load_overload",),
    CPUTargetOptions: ("_nrt", "no_cfunc_wrapper"),
}
if not all(hasattr(owner, name) for owner, names in _NEEDED.items() for name in names):
    raise ImportError("this version of Numba has another private API")

OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}
"""Kernels never allocate, so they run without reference counting, which would cost more than the arithmetic."""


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


def as_part(*attributes: str) -> dict[str, Any]:
    """Numba's options for a part with these LLVM attributes. Its own `forceinline` would pass to all the part calls."""

    class PartCompiler(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            self.state.library = _Part(self.state.targetctx.codegen(), function.__name__)
            self.state.library.attributes = attributes
            return super().compile_extra(function)

    return {"pipeline_class": PartCompiler, **OPTIONS}


def load_quickly(dispatcher: Any) -> None:
    """Before it loads from its cache, Numba would import all that compiling needs, which takes half a second."""
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
