"""Shares and their 95% intervals from the sums of `watch.sums`. docs/shares.md has the method and its reasons.

Every array has a row for each set of messages and a column for each class. NaN stands for "not known".
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Floats
from streamadj.status import Basis

BASES: tuple[Basis, ...] = ("labels", "audit", "text")
TWO_SIDED, NEAR, FAR = 1.96, 1.812, 2.576
"""Normal quantiles that leave 2.5%, 3.5% and 0.5% in a tail. An interval that leans toward the estimate from text has
the last two: they leave 4% and not 5%, since that estimate has learned from some of the audited labels."""
ENOUGH_AUDITS = 10
MOST_UNANSWERED = 0.2
"""Of the asks. With more, those that were answered may not be a random sample."""
UNEXPLAINED = 0.5
"""Added to the squared residuals, since a small sample may hold none of the model's rare mistakes."""
MOST_OF_REFERENCE = 0.2
"""Audited labels that are more of the reference than this bear on the estimate from text, which then may not guide
their interval."""


class Estimate(NamedTuple):
    share: Floats
    variance: Floats
    low: Floats
    high: Floats


class Intervals(NamedTuple):
    share: Floats
    low: Floats
    high: Floats
    basis: NDArray[np.intp]
    """For each row, an index into BASES."""


@np.errstate(all="ignore")
def from_text(sums: NDArray[Any]) -> Estimate:
    """The mixture's estimate. Of its move m from the usual shares, m² / (m² + variance / 2) is kept."""
    largest = sums["text_variance"].max(axis=1, keepdims=True)
    # A class that was first learned later is as uncertain as the least certain one.
    variance = np.where(largest > 0, np.where(sums["text_variance"] > 0, sums["text_variance"], largest), np.nan)
    found, move = sums["text_share"], sums["text_share"] - sums["usual_share"]
    kept = _total(move**2) / _total(move**2 + variance / 2)
    reach = TWO_SIDED * np.sqrt(variance)
    return Estimate(sums["usual_share"] + kept * move, variance, found - reach, found + reach)


@np.errstate(all="ignore")
def from_audits(totals: NDArray[Any], sums: NDArray[Any], guide: Floats) -> Estimate:
    """The regression estimate: the audited labels' share, plus λ times how far their mean f is from everyone's.

    The interval is Wilson's, for the effective number of labels. It leans toward the guide, which makes it shorter
    where the guide is right, and holds 95% of the time wherever the guide is.
    """
    messages, audits = totals["messages"][:, None], totals["audits"][:, None]
    weight, square_weight = _total(sums["wy"]), _total(sums["wwy"])
    unanswered = totals["unanswered"][:, None]
    count = np.where(unanswered <= MOST_UNANSWERED * (weight + unanswered), weight**2 / square_weight, np.nan)
    y, f = sums["wy"] / weight, sums["wf"] / weight
    yy = sums["wwy"] / square_weight * (1 - 2 * y) + y**2
    ff = (sums["wwff"] - 2 * f * sums["wwf"]) / square_weight + f**2
    yf = (sums["wwyf"] - y * sums["wwf"] - f * sums["wwy"]) / square_weight + y * f
    slope = np.clip(yf / np.maximum(ff, 1e-9), 0, 1) * (count >= ENOUGH_AUDITS)
    share = np.clip(y + slope * ((totals["rest"][:, None] + sums["lead"]) / messages - f), 0, 1)
    residual = np.maximum(yy - 2 * slope * yf + slope**2 * ff, 0) * count / np.maximum(count - 1 - slope, 1)
    design_effect = (count * residual + UNEXPLAINED) / (count * share * (1 - share) + UNEXPLAINED)
    size = count / design_effect / np.maximum(1 - audits / messages, 1e-9)

    def bound(quantile: float) -> Floats:
        return wilson(share, size, quantile)

    guided = np.isfinite(guide) & (audits <= MOST_OF_REFERENCE * totals["reference"][:, None])
    low = np.where(guided, np.clip(guide, bound(-FAR), bound(-NEAR)), bound(-TWO_SIDED))
    high = np.where(guided, np.clip(guide, bound(NEAR), bound(FAR)), bound(TWO_SIDED))
    low, high = np.where(y == 0, 0, low), np.where(y == 1, 1, high)  # A class that no audit met may be absent.
    variance = ((bound(TWO_SIDED) - bound(-TWO_SIDED)) / (2 * TWO_SIDED)) ** 2
    return Estimate(np.where(np.isnan(count), np.nan, share), variance, low, high)


@np.errstate(all="ignore")
def estimate(totals: NDArray[Any], sums: NDArray[Any]) -> Intervals:
    """Use what there is. Labels of unknown selection count only as themselves: they bound the share."""
    text = from_text(sums)
    audit = from_audits(totals, sums, text.share)
    least = sums["labels"] / totals["messages"][:, None]
    unlabelled = (totals["messages"][:, None] - _total(sums["labels"])) / totals["messages"][:, None]

    narrower = ~(_total(text.high - text.low) < _total(audit.high - audit.low))
    apart = ((text.low > audit.high) | (audit.low > text.high)).any(axis=1, keepdims=True)
    audited = np.isfinite(audit.share[:, :1]) & ((totals["audits"][:, None] >= ENOUGH_AUDITS) | narrower | apart)
    low, high = np.where(audited, audit.low, text.low), np.where(audited, audit.high, text.high)
    bounded = ~(high - low < unlabelled).any(axis=1, keepdims=True) & (unlabelled < 0.5)

    # What the labels leave open is divided among the classes, so that the shares add up to 1.
    open_share = np.maximum(_pooled(text, audit) - least, 0)
    open_share += _total(open_share) == 0
    share = np.where(unlabelled > 0, least + unlabelled * open_share / _total(open_share), least)
    low = np.fmin(np.where(bounded, least, np.fmin(np.fmax(low, least), least + unlabelled)), share)
    high = np.fmax(np.where(bounded, least + unlabelled, np.fmax(np.fmin(high, least + unlabelled), least)), share)
    return Intervals(share, low, np.minimum(high, 1), np.where(bounded, 0, np.where(audited, 1, 2))[:, 0])


def _pooled(text: Estimate, audit: Estimate) -> Floats:
    """The two estimates, weighted by precision. Text that is far from the audit loses its weight."""
    gap = text.share - audit.share
    both = audit.share + gap * audit.variance / (audit.variance + np.maximum(text.variance, gap**2 / 2))
    return np.where(np.isnan(text.share), audit.share, np.where(np.isnan(audit.share), text.share, both))


def wilson(share: Floats | float, size: Floats | float, quantile: Floats | float) -> Floats:
    """The upper end of Wilson's interval, or the lower one for a negative quantile."""
    reach = quantile * np.sqrt(share * (1 - share) / size + quantile**2 / (4 * size**2))
    end: Floats = (share + quantile**2 / (2 * size) + reach) / (1 + quantile**2 / size)
    return end


def _total(columns: Floats) -> Floats:
    """Each row's sum, added from left to right, so that its last bit does not depend on the other rows."""
    return np.cumsum(columns, axis=1)[:, -1:]
