"""The account of bad rows."""

from collections import Counter

from streamadj.records.check import kind_of

EXAMPLES = 5
"""Rows of each kind whose place is kept."""


class Skipped:
    """How many rows were skipped for each kind of reason, and where the first few are."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: list[tuple[str, str]] = []
        """Places and reasons."""

    def __len__(self) -> int:
        return self.counts.total()

    def add(self, place: str, reason: str) -> None:
        self.counts[kind_of(reason)] += 1
        if self.counts[kind_of(reason)] <= EXAMPLES:
            self.examples.append((place, reason))
