"""The results of `shares` in words, for the terminal and the report."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamadj import __version__
from streamadj.estimates.shares import AUDIT, LABELS, TEXT
from streamadj.replay.summary import paragraph, sections, table
from streamadj.shares.corpus import Cell
from streamadj.shares.estimation import Estimates
from streamadj.shares.results import Results
from streamadj.shares.tables import compare, group_name, pairs

SHOWN = 36
"""Lines of a table on the terminal."""
_BASES = {LABELS: "on the labels alone", AUDIT: "on labels drawn at random", TEXT: "on the text alone"}
_METHODS = {
    LABELS: "Where nearly all messages have labels, the interval runs from none of the others being of the class to "
    "all of them.",
    AUDIT: "Where labels were drawn at random, a share is their weighted mean, corrected by how far their mean "
    "prediction is from that of all messages, with a fitted slope (the regression estimator, or prediction-powered "
    "inference). Its 95% interval is Wilson's, for the effective number of labels, and holds however poor the "
    "predictions are.",
    TEXT: "The estimate from text is the mixture of classes that explains the messages' mean scores (the probabilistic "
    "adjusted count). Where it stands alone, its 95% interval allows for sampling, for the labels' number and for "
    "drift, and assumes that each class still writes much as it did in the labels.",
}
_POOLED = (
    "The share from an audit is averaged with it by precision, and has a FAB interval, which is shorter where the two "
    "agree and holds even where they do not."
)


def findings(results: Results) -> list[str]:
    """The first is the main one: a clear difference if there is one, and else the overall shares."""
    if results.corpus.tenants:
        return [f"{_count(len(results.models), 'model')}, one for each {results.corpus.by[0]}.", *_bases(results)]
    return [*findings_of(results, results.models[0]), *_bases(results)]


def findings_of(results: Results, found: Estimates) -> list[str]:
    contrasts = [*_contrast(results, found, of_periods=False), *_contrast(results, found, of_periods=True)]
    ranked = [(0.5, _overall(found)), *((1.0 * clear, sentence) for clear, sentence in contrasts)]
    return [sentence for _, sentence in sorted(ranked, key=lambda pair: -pair[0])]


def _overall(found: Estimates) -> str:
    (share,), (low,), (high,), _ = found.whole.shares
    messages = _count(found.whole.messages[0], "message")
    if np.isnan(share).any():
        return f"Nothing supports an estimate for the {messages} as a whole."
    largest = np.argsort(-share, kind="stable")[:4].tolist()
    parts = [f"{share[at]:.1%} are {found.classes[at]} ({interval(low[at], high[at])})" for at in largest]
    rest = f", and {_count(len(share) - 4, 'smaller class')} the rest" if len(share) > 4 else ""
    return f"Of {messages}, {', '.join(parts)}{rest}."


def _contrast(results: Results, found: Estimates, of_periods: bool) -> Iterator[tuple[bool, str]]:
    """The largest gap between two groups, or the largest change from the first period to the last."""
    level = found.periods if of_periods else found.groups
    compared = np.array(list(pairs(level, of_periods)), int).reshape(-1, 2)
    # A period or a group with a handful of messages, such as a day that has just begun, makes no finding.
    compared = compared[(level.messages[compared] >= 0.1 * np.median(level.messages)).all(axis=1)]
    if not len(compared):
        return
    first, second = np.array([[compared.min()], [compared.max()]]) if of_periods else compared.T
    gap, low, high = compare(level, first, second)
    if np.isnan(gap).all():
        return
    pair, y = np.unravel_index(np.nanargmax(np.maximum(low, -high)), gap.shape)
    names = [place(results, level.keys[at], of_periods) for at in (first[pair], second[pair])]
    before, after = (f"{level.shares.share[at, y]:.1%}" for at in (first[pair], second[pair]))
    if low[pair, y] <= 0 <= high[pair, y]:
        between = " and ".join(names) if of_periods or len(level.keys) == 2 else "any two groups"
        yield False, f"No class's share differs clearly between {between}."
        return
    ends = sorted(abs(100 * float(end[pair, y])) for end in (low, high))
    points = f"{abs(100 * gap[pair, y]):.1f} points"
    points += f" (95% interval {ends[0]:.1f} to {ends[1]:.1f})" * (ends[1] - ends[0] > 1e-9)
    subject = f"The share of {found.classes[y]}"
    if of_periods:
        way = "rose" if gap[pair, y] > 0 else "fell"
        yield True, f"{subject} {way} from {before} in {names[0]} to {after} in {names[1]}, by {points}."
    else:
        sentence = f"{subject} is {before} for {names[0]} and {after} for {names[1]}, a gap of {points}."
        chosen = f" That is the clearest of {len(compared)} pairs of groups, which its interval does not allow for."
        yield True, sentence + chosen * (len(compared) > 1 and ends[1] - ends[0] > 1e-9)


def place(results: Results, key: Cell, of_periods: bool) -> str:
    periods = results.corpus.periods
    return periods.name(key.period) if of_periods and periods else group_name(key)


def _used(results: Results) -> Counter[int]:
    return Counter(basis for found in results.models for basis in found.cells.shares.basis.tolist())


def _bases(results: Results) -> Iterator[str]:
    used, corpus = _used(results), results.corpus
    unknown = sum(np.isnan(found.cells.shares.share[:, 0]).sum() for found in results.models)
    used[TEXT] -= unknown
    counts = {words: used[basis] for basis, words in _BASES.items() if used[basis]}
    labels = _count(sum(found.whole.labels[0] for found in results.models), "label")
    if used.total() + unknown > 1:
        unit = " and ".join(["periods"] * bool(corpus.periods) + ["groups"] * bool(corpus.by))
        parts = [f"{words} in {count:,}" for words, count in (counts | {"on nothing": unknown}).items() if count]
        yield f"With {labels}, the shares rest {', '.join(parts)} of the {used.total() + unknown:,} {unit}."
    elif counts:
        yield f"With {labels}, the shares rest {min(counts)}."
    if used[TEXT]:
        yield (
            "An interval from text misses if a class has begun to write like another. "
            "Labels from streamadj sample, with the same --every and --by, give one that holds anyway."
        )


def methods(results: Results) -> str:
    """A paragraph from which the figures can be repeated."""
    corpus, settings, used = results.corpus, results.settings, _used(results)
    messages = sum(found.whole.messages[0] for found in results.models)
    labels = sum(found.whole.labels[0] for found in results.models)
    cuts = [f"by {name}" for name in (corpus.periods and corpus.periods.described, *corpus.by) if name]
    told = [
        f"The shares of {_count(messages, 'message')} in {', '.join(results.files)} were estimated "
        f"{' and '.join(cuts) or 'as a whole'} with streamadj {__version__}, from {_count(labels, 'label')}.",
        *(results.sheets.account() if results.sheets else []),
        *results.notes,
    ]
    if rounds := {draw[:2] for draw in results.sheets.drawn} if results.sheets else None:
        told.append(
            f"The sample was drawn without replacement, in {_count(len(rounds), 'round')}, and a label's weight is the "
            "size of its stratum over the labels there."
        )
    if folds := max(found.folds for found in results.models):
        inputs = ["the words", *settings.vectors, *filter(None, [settings.encoder]), *settings.suggestions]
        adjusted = f", adjusted for {' and '.join(settings.names)}" * bool(settings.names)
        start = f" that went on from {results.loaded}" if results.loaded else ""
        held = f", cross-fitted in {folds} folds so that no prediction saw its own label" * (folds > 1)
        told.append(f"Messages were scored from {' and '.join(inputs)} by a linear classifier{start}{adjusted}{held}.")
    pooled = bool(used[AUDIT]) and any(found.pooled for found in results.models)
    told += [words for basis, words in _METHODS.items() if used[basis] or (basis == TEXT and pooled)]
    told += [_POOLED] * pooled
    told += ["Intervals are for the shares among these messages, and take the labels to be right."]
    return " ".join([*told, *["Those of differences are by Newcombe's rule."] * bool(len(results.differences))])


def cautions(results: Results) -> list[str]:
    """What a reader must know before any figure."""
    return [*results.warnings, *(results.sheets.account() if results.sheets else []), *results.notes]


def more_labels(results: Results, width: float) -> str:
    needed, points = results.labels_needed(width), f"{100 * width:.3g} points"
    if not needed:
        return f"Every interval is at most {points} wide already."
    return (
        f"About {needed:,} more labels would bring every interval to a width of {points}. Draw them with streamadj "
        f"sample --n {needed}, the same --every and --by, and --labels for each earlier sheet."
    )


def summarise(results: Results, width: float | None) -> list[str]:
    classes, periods, by = len(results.models[-1].classes), results.corpus.periods, results.corpus.by
    rows = results.shares[-(SHOWN // classes * classes or SHOWN) :].to_pylist()
    lines = [[*["period"] * bool(periods), *by, "class", "messages", "labels", "share", "95% interval", "basis"]]
    lines += (cells(results, row) for row in rows)
    title = "Shares" if len(rows) == len(results.shares) else f"The last {len(rows)} of {len(results.shares):,} rows"
    differing = [
        [row["labels"][:70], row["majority"] or "tie", row["id"]]
        for row in results.disagreements[: SHOWN // 3].to_pylist()
    ]
    coders = [f"Disagreements: {len(results.disagreements):,}", *table([["labels", "majority", "id"], *differing])]
    return sections(
        paragraph(*cautions(results)),
        paragraph(*findings(results)),
        [title, *table(lines)],
        coders if differing else [],
        paragraph(more_labels(results, width)) if width else [],
    )


def cells(results: Results, row: dict[str, Any]) -> list[str]:
    """A row of the table of shares, for a person."""
    periods, by = results.corpus.periods, results.corpus.by
    names = [*([periods.name(row["period"])] if periods else []), *(row[name] or "(missing)" for name in by)]
    counts = [f"{row[name]:,}" for name in ("messages", "labels")]
    if row["share"] is None:
        return [*names, row["class"], *counts, "n/a", "none", row["basis"]]
    return [*names, row["class"], *counts, f"{row['share']:.1%}", interval(row["low"], row["high"]), row["basis"]]


def interval(low: float, high: float) -> str:
    return "exact" if low == high else f"{low:.1%} to {high:.1%}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{('es' if noun.endswith('s') else 's') * (int(number) != 1)}"
