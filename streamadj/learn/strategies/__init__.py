"""The strategies. Each is a module with the same members, listed in STRATEGIES under its name in `Settings`.

``ADJUSTS``
    Whether it needs the adjusted heads.
``predict(learner, sizes)``
    Sets `learner.proba` for the scored bag.
``judge(learner, sizes, h, out)``
    Scores each class as the candidate head h would, for choosing v.
``learn(learner, sizes, example)``
    Updates what only this strategy keeps.
``word_score(learner, y)``
    What the scored bag's words add to a class's log-odds, for explanations.
"""

from streamadj.compiled import switch
from streamadj.learn.strategies import backdoor, plain, track

STRATEGIES = {"plain": plain, "backdoor": backdoor, "track": track}

predict, judge, learn, word_score = (
    switch([getattr(module, name) for module in STRATEGIES.values()])
    for name in ("predict", "judge", "learn", "word_score")
)
