"""Which messages to ask a label for: a random draw at a known probability, which rises after a shift.

The extra asks are borrowed, and paid back by asking less afterwards, so the long-run rate is the setting.
"""

from streamadj.compiled import Floats, Integers, Record, Unsaved, entry, inlined
from streamadj.features.hashing import scramble

HURRIED, REPAYING = 5.0, 0.5
"""The probability, as a multiple of the rate, just after a shift and while the extra asks are paid back."""
CREDIT = 5000.0
"""The messages whose asks may be borrowed. They last 1,250 messages, and take 10,000 to pay back."""
SALT = 0x2545F4914F6CDD1D
"""Makes the draw independent of whatever else is decided by the id's hash."""


class Asking(Record):
    rate: Unsaved[float]  # The setting.
    hurried: bool  # Set by a shift, until the credit is used up.
    borrowed: float  # Expected asks beyond the rate, in messages' worth.


@inlined
def _draw_at(probability: float, key: int) -> float:
    """An id is drawn at every probability above some point, and those points are uniform. The key 0 is no id's."""
    return probability if key != 0 and scramble(key ^ SALT) < probability * 2.0**63 else 0.0


@inlined
def draw(own: Asking, key: int) -> float:
    """The probability with which the next message is asked for, or 0 if it is not. That is entered in the budget."""
    if own.rate == 0:
        return 0.0
    own.hurried = own.hurried and own.borrowed < CREDIT
    multiple = min(HURRIED, 1 / own.rate) if own.hurried else max(REPAYING, 1 - own.borrowed)
    own.borrowed += multiple - 1
    return _draw_at(own.rate * multiple, key)


@entry
def draw_each(keys: Integers, rate: float, out: Floats) -> None:
    """As `draw`, at a constant rate."""
    for i in range(len(keys)):
        out[i] = _draw_at(rate, keys[i])
