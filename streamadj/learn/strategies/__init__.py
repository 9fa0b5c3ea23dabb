"""The strategies. Each is a module with the same members, listed in STRATEGIES under its name in `Settings`.

``TRACKS``
    Whether it needs the adjusted heads, and what is followed in the text.
``predict(learner, sizes)``
    Sets `learner.proba` for the scored bag.
``learn(learner, sizes, example)``
    Updates what only this strategy keeps.
"""

from streamadj.compiled import switch
from streamadj.learn.strategies import backdoor, plain, track

STRATEGIES = {"plain": plain, "backdoor": backdoor, "track": track}

predict, learn = (switch([getattr(module, name) for module in STRATEGIES.values()]) for name in ("predict", "learn"))
