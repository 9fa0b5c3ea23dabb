"""All that relies on Numba's private API. Where a part is missing this fails to import, which only costs speed.

Kernels never allocate, raise or use negative indices, so much of what Numba does for a function is of no use to them.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.cpu import CPUTargetOptions
from numba.core.lowering import Lower

from streamadj.compiled.pointers import element_address

_NEEDED = {
    JITCodeLibrary: ("_optimize_functions", "_optimize_final_module", "_finalize_final_module"),
    Compiler: ("compile_extra",),
    FunctionCache: ("_load_overload",),
    CPUTargetOptions: ("_nrt", "no_cfunc_wrapper"),
    Lower: ("lower_getitem", "lower_setitem", "_cast_var"),
}
if not all(hasattr(owner, name) for owner, names in _NEEDED.items() for name in names):
    raise ImportError("this version of Numba has another private API")

_CALL_TYPES: dict[tuple[Any, ...], Any] = {}


class _Entry(JITCodeLibrary):  # type: ignore[misc]
    """An entry's code. It is optimised once, when all the kernels that it calls have been linked in."""

    def finalize(self) -> None:
        for library in self._linking_libraries:
            callees = dict.fromkeys(getattr(library, "callees", ()))
            self._linking_libraries += [callee for callee in callees if callee not in self._linking_libraries]
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:  # Then LLVM may change how it is called.
                function.linkage = Linkage.internal
        passes, builder = self._codegen._module_pass_manager(loop_vectorize=False)  # Kernels use `lanes` for that.
        passes.run(self._final_module, builder)


class _Part(_Entry):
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

    def finalize(self) -> None:
        self._finalized, self.callees = True, self._linking_libraries

    def get_pointer_to_function(self, name: str) -> int:
        return 0


def _is_element(array: Any, index: Any) -> bool:
    places = index if isinstance(index, types.BaseTuple) else [index]
    is_array = isinstance(array, types.Array) and array.layout == "C" and len(places) == array.ndim
    return is_array and all(isinstance(place, types.Integer) for place in places) and not numba.config.BOUNDSCHECK


class _Lower(Lower):  # type: ignore[misc]
    """Reads and writes an array's elements without asking whether an index is negative."""

    def _address(self, array: Any, index: Any) -> Any:
        names = array.name, index.name
        return element_address(self.context, self.builder, [*map(self.typeof, names)], [*map(self.loadvar, names)])

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not _is_element(*signature.args):
            return super().lower_getitem(kind, expression, array, index, signature)
        element = signature.args[0].dtype
        value = self.context.unpack_value(self.builder, element, self._address(array, index))
        return self.context.cast(self.builder, value, element, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not _is_element(*signature.args[:2]):
            return super().lower_setitem(array, index, value, signature)
        element, address = signature.args[0].dtype, self._address(array, index)
        return self.context.pack_value(self.builder, element, self._cast_var(value, element), address)

    def incref(self, kind: Any, value: Any) -> None:
        pass

    decref = incref


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "streamadj_lowering", _Lower


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.InlineInlinables,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    _Lowering,
    typed_passes.NoPythonBackend,
)


@contextmanager
def _hurried() -> Iterator[None]:
    """While an entry compiles, work out the type of each call only once, and collect no garbage."""
    resolve, collects = types.Function.get_call_type, gc.isenabled()

    def remembered(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        if (key := (function, *arguments, *keywords.items())) not in _CALL_TYPES:
            _CALL_TYPES[key] = resolve(function, context, arguments, keywords)
        return _CALL_TYPES[key]

    types.Function.get_call_type = remembered
    gc.disable()
    try:
        yield
    finally:
        types.Function.get_call_type = resolve
        if collects:
            gc.enable()


def options(*attributes: str) -> dict[str, Any]:
    """Numba's options for a kernel with these LLVM attributes, or for an entry if there are none.

    Both run without reference counting, which would cost more than the arithmetic. Numba's own `forceinline` would pass
    to all that a kernel calls.
    """

    class Short(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            self.state.library = (_Part if attributes else _Entry)(self.state.targetctx.codegen(), function.__name__)
            self.state.library.attributes = attributes
            self.state.library.enable_object_caching()
            with nullcontext() if attributes else _hurried():
                return super().compile_extra(function)

        def define_pipelines(self) -> list[Any]:
            pipeline = PassManager("streamadj")
            for each in _PASSES:
                pipeline.add_pass(each)
            pipeline.finalize()
            return [pipeline]

    return {"pipeline_class": Short, "_nrt": False, "no_cfunc_wrapper": True}


def load_quickly(dispatcher: Any) -> None:
    """Before it loads from its cache, Numba would import all that compiling needs, which takes half a second."""
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
