"""Several coders' answers: the majority, how far they agree, and classes that look like typing errors."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from streamadj.engine import category_key


def majority(labels: Sequence[str]) -> str | None:
    """The label that most coders gave, or None for a tie.

    >>> majority(["Left", "Right", " left"]), majority(["Left", "Right"])
    ('Left', None)
    """
    if len(labels) < 2:
        return labels[0] if labels else None
    (best, votes), *others = Counter(map(category_key, labels)).most_common(2)
    return None if others and others[0][1] == votes else next(label for label in labels if category_key(label) == best)


def krippendorff_alpha(messages: Iterable[Sequence[str]]) -> float | None:
    """α = 1 − observed / expected disagreement, for nominal classes, from each message's labels.

    Messages with one label do not count. It is None where all labels are the same.

    >>> round(krippendorff_alpha(["aa", "bb", "ab", "aab", "c"]), 2)
    0.2
    """
    totals: Counter[str] = Counter()
    observed = 0.0
    for labels in (labels for labels in messages if len(labels) > 1):
        totals.update(counts := Counter(map(category_key, labels)))
        observed += _unequal_pairs(counts) / (len(labels) - 1)
    expected = _unequal_pairs(totals)
    return 1 - (totals.total() - 1) * observed / expected if expected else None


def _unequal_pairs(counts: Counter[str]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())


def misspellings(labels: Counter[str]) -> Iterator[str]:
    """A sentence for each class that is spelled much like one that is at least three times as common.

    >>> [told[:48] for told in misspellings(Counter(positive=40, postive=2, negative=9, topic1=9, topic2=1))]
    ["'postive' (2 labels) looks like a misspelling of"]
    """
    counts, names = Counter[str](), dict[str, str]()
    for label, count in labels.most_common():
        counts[names.setdefault(category_key(label), label)] += count
    for key, name in names.items():
        common = {
            other: spelling
            for other, spelling in names.items()
            if counts[spelling] >= 3 * counts[name] and re.sub(r"\d", "", other) != re.sub(r"\d", "", key)
        }
        close = difflib.get_close_matches(key, [other for other in common if abs(len(other) - len(key)) < 2], 1, 0.75)
        for like in (close or [other for other in common if other.startswith(key) and key.isalpha()])[:1]:
            yield (
                f"{name!r} ({counts[name]:,} label{'s' * (counts[name] > 1)}) looks like a misspelling of "
                f"{common[like]!r}. It is taken for another class until you correct it."
            )
