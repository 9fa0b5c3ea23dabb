"""The sections of a report that tell what happened round the shifts: to accuracy, and to the words."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from streamadj.estimates.intervals import Estimate
from streamadj.report.findings import period, when
from streamadj.report.outcomes import Outcomes
from streamadj.report.page import Section, Table, Value, percent, signed
from streamadj.report.recorder import Words
from streamadj.report.shifts import STRETCH, Shift
from streamadj.report.words import Change

_SHIFTS, _WORDS = 5, 15
"""The most that a page shows."""


def accuracy_section(outcomes: Outcomes, shifts: Sequence[Shift], strategy: str) -> list[Section]:
    if not shifts:
        return []
    text = (
        "Each shift is dated afterwards, from the labels, and so comes earlier than its alarm. “Before” and “just "
        f"after” are {STRETCH:.0%} of the labelled messages each, or those up to the neighbouring shift. "
        + about_intervals(outcomes)
    )
    if len(shifts) > _SHIFTS:
        text += f" These are the {_SHIFTS} largest of {len(shifts):,} shifts."
    largest = sorted(shifts, key=lambda shift: -shift.weight)[:_SHIFTS]
    tables = [shift_table(outcomes, shift, strategy) for shift in shifts if shift in largest]
    return [Section("Accuracy round each shift", text, tables)]


def about_intervals(outcomes: Outcomes) -> str:
    if outcomes.has_authors:
        return "Intervals are 95%, and allow for one author's messages being alike."
    return "Intervals are 95%, and allow for neighbouring messages being alike; --author would give them by author."


def shift_table(outcomes: Outcomes, shift: Shift, strategy: str) -> Table:
    rows: list[list[str | Value]] = []
    data = []
    for name, stretch in (("Before", shift.before), ("Just after", shift.just_after), ("Later", shift.later)):
        if found := outcomes.accuracies(stretch):
            figures = [share(found.plain), share(found.model), points(found.gain)]
            rows.append([Value(name, dates(outcomes, stretch)), f"{found.messages:,}", *figures])
            data.append({"stretch": name.lower(), **outcomes.span(stretch), **found.flat()})
    caption = (
        f"r({shift.r_of[0]}, {shift.confounder} = {shift.r_of[1]}) went from {signed(shift.r_before)} to "
        f"{signed(shift.r_after)} {when(outcomes.place(shift.just_after.start), outcomes.zone)}"
    )
    if strategy == "plain":
        return Table(["", "Messages", "Accuracy"], [row[:3] for row in rows], caption=caption, data=data)
    return Table(["", "Messages", "plain", strategy, "Points gained"], rows, caption=caption, data=data)


def dates(outcomes: Outcomes, rows: slice) -> str:
    return period(*outcomes.ends(rows), outcomes.zone)


def share(estimate: Estimate) -> Value:
    return Value(percent(estimate.value), f"{100 * estimate.low:.1f} to {100 * estimate.high:.1f}")


def points(gain: Estimate) -> Value:
    value, low, high = (signed(100 * bound, 1) for bound in gain)
    return Value(value, f"{low} to {high}", strong=gain.low > 0)


def words_section(words: Words, zone: tzinfo) -> Iterator[Section]:
    heading = "The words that adjustment changed most"
    moment = f"just after the alarm {when(words.alarm, zone)}" if words.alarm else "at the end of the stream"
    if not words.changes:
        yield Section(heading, f"None: {moment}, the adjusted model weighed the words as the plain one did.")
        return
    text = (
        f"As the two models stood {moment}, on the last {words.messages:,} messages. Words are ranked by their share "
        "in moving the predictions. A weight is the log-odds that the word adds for the class named, with both models "
        "on one scale. The command “streamadj explain” shows the weights of any text."
    )
    columns = ["Word", "Adjustment moves it toward", "Plain: speaks for", "Adjusted: speaks for"]
    data = [change._asdict() for change in words.changes]
    yield Section(heading, text, [Table(columns, [*map(_word_row, words.changes[:_WORDS])], names=4, data=data)])


def _word_row(change: Change) -> list[str | Value]:
    def reading(weight: float) -> Value:
        name = "neither" if round(weight, 2) == 0 else change.toward if weight > 0 else change.away
        return Value(name, f"by {abs(weight):.2f}")

    word = Value(change.word, f"{percent(change.share)} of the move")
    return [word, Value(change.toward, f"from {change.away}"), reading(change.plain), reading(change.adjusted)]
