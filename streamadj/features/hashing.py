"""The hash functions."""

from streamadj.compiled import Bytes, Integers, entry, inlined, signed, unsigned

BASE = 0x9E3779B1
"""Of the polynomial hash of a token's characters: 2³² divided by the golden ratio, made odd."""
MASK = 0xFFFFFFFF
_FNV_START = 0xCBF29CE484222325


@inlined
def scramble(value: int) -> int:
    """Spread 64 bits over 63, with the multipliers of SplitMix64."""
    bits = unsigned(value)
    bits = (bits ^ (bits >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return signed((bits ^ (bits >> unsigned(31))) >> unsigned(1))


@inlined
def _extended(bits: int, byte: int) -> int:
    return (bits ^ unsigned(byte)) * unsigned(0x100000001B3)


@inlined
def _finished(bits: int, rest: Bytes) -> int:
    for byte in rest:
        bits = _extended(bits, byte)
    return scramble(bits)


@entry
def hash_each(data: Bytes, offsets: Integers, out: Integers) -> None:
    """63-bit hashes: FNV-1a, scrambled. Each byte must wait for the one before it, so two strings go side by side."""
    for row in range(0, len(out), 2):
        other = min(row + 1, len(out) - 1)
        first, second = data[offsets[row] : offsets[row + 1]], data[offsets[other] : offsets[other + 1]]
        both, left, right = min(len(first), len(second)), unsigned(_FNV_START), unsigned(_FNV_START)
        for at in range(both):
            left, right = _extended(left, first[at]), _extended(right, second[at])
        out[row], out[other] = _finished(left, first[both:]), _finished(right, second[both:])
