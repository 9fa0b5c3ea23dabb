"""How the hot loop is written: state as typed records, and code as kernels that Numba compiles.

With ``NUMBA_DISABLE_JIT=1`` the same code runs as plain Python. docs/architecture.md has the rules for kernels.
"""

from streamadj.compiled.kernels import (
    INTERPRETED,
    entry,
    inlined,
    kernel,
    signed,
    single,
    specialised,
    tabulated,
    unrolled,
    unsigned,
    viewing,
)
from streamadj.compiled.records import Bytes, Floats, Integers, Many, Record, Unsaved, boxed, saved_fields, zeros
from streamadj.compiled.states import State, aligned, along, copy, leaves, resize, restore, saved

__all__ = [
    "INTERPRETED",
    "Bytes",
    "Floats",
    "Integers",
    "Many",
    "Record",
    "State",
    "Unsaved",
    "aligned",
    "along",
    "boxed",
    "copy",
    "entry",
    "inlined",
    "kernel",
    "leaves",
    "resize",
    "restore",
    "saved",
    "saved_fields",
    "signed",
    "single",
    "specialised",
    "tabulated",
    "unrolled",
    "unsigned",
    "viewing",
    "zeros",
]
