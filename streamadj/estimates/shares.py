"""The shares of some sets of messages from what there is: their labels, an audit, or the text alone."""

from typing import Any, NamedTuple

import numpy as np

from streamadj.estimates.audits import ENOUGH, Audit
from streamadj.estimates.intervals import Array, Estimate, Z, guided, wilson
from streamadj.estimates.text import Text
from streamadj.status import Basis

BASES: tuple[Basis, ...] = ("labels", "audit", "text")
LABELS, AUDIT, TEXT = range(3)


class Shares(NamedTuple):
    """By set and class. Where nothing supports an estimate, the share is NaN, and only the labels bound it."""

    share: Array
    low: Array
    high: Array
    basis: Array
    """For each set, an index into BASES."""


@np.errstate(all="ignore")
def combine(
    messages: Array, labels: Array, audit: Audit, text: Text, pooled: bool = True, unread: int = 0, guide: Any = None
) -> Shares:
    """`labels` has the counts by set and class, however they were selected. `text` is of the messages without one.

    Labels of unknown selection count only as themselves. If `pooled`, an audit's share is averaged with the text's by
    precision. Its interval holds whatever the text or the `guide` says. Certain bounds allow for `unread` messages.
    """
    least, rest = labels / messages[:, None], (messages - labels.sum(axis=1))[:, None] / messages[:, None]
    found, reach = least + rest * _on_simplex(text.share), Z * rest * np.sqrt(text.variance)
    from_text = Estimate(found, found - reach, found + reach)
    audited = wilson(audit.share, audit.size) if guide is None else guided(audit.share, audit.size, guide)
    # A class that no label has may be absent, whatever the predictions add to its share.
    audited = Estimate(audit.share, audited.low * (labels > 0), np.maximum(audited.high, labels == _total(labels)))

    narrower = _width(from_text) < _width(audited)
    apart = ((from_text.low > audited.high) | (audited.low > from_text.high)).any(axis=1)
    by_audit = ((audit.labels >= ENOUGH) | ((audit.labels > 0) & (~narrower | apart)))[:, None]
    low, high = (np.where(by_audit, *ends) for ends in zip(audited[1:], from_text[1:], strict=True))
    low, high = np.fmin(np.fmax(low, least), least + rest), np.fmax(np.fmin(high, least + rest), least)

    # Text that is far from the audit loses its weight.
    gap, variance = found - audit.share, _total((audited.high - audited.low) ** 2)
    weight = variance / (variance + np.maximum(_total((2 * reach) ** 2), 2 * Z**2 * _total(gap**2)))
    share = np.where(by_audit, audit.share + pooled * np.nan_to_num(weight * gap), found)
    share = np.where(rest > 0, least + rest * _on_simplex(share - least), least)

    bounded = ~(high - low < rest - 1e-12).any(axis=1, keepdims=True) & (rest < 0.5)
    read = (messages / (messages + unread))[:, None]
    low = np.where(bounded, least * read, np.fmin(low, share))
    high = np.where(bounded, (least + rest) * read + (1 - read), np.fmax(high, share))
    return Shares(share, low, np.minimum(high, 1), np.where(bounded, LABELS, np.where(by_audit, AUDIT, TEXT))[:, 0])


def _on_simplex(shares: Array) -> Array:
    shares = np.maximum(shares, 0)
    shares = shares + (_total(shares) == 0)
    return np.asarray(shares / _total(shares))


def _total(values: Array) -> Array:
    return np.asarray(values.sum(axis=1, keepdims=True))


def _width(estimate: Estimate) -> Array:
    return np.asarray((np.minimum(estimate.high, 1) - np.maximum(estimate.low, 0)).sum(axis=1))
