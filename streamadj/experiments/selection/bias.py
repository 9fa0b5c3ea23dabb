"""What kind of selection a table shows. The hidden labels serve here as an audit would."""

from typing import NamedTuple

import numpy as np
from scipy.stats import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from streamadj.experiments.selection.table import Rows
from streamadj.mixtures.gaussians import Floats
from streamadj.mixtures.rows import UNLABELLED
from streamadj.mixtures.weights import Flags, fit_chances, lemma_weights

SIGNIFICANCE = 0.001
MAX_WEIGHT = 20


class Bias(NamedTuple):
    depends_on_features: bool
    depends_on_label: bool
    """Beyond the features, as far as logistic regression can tell."""
    uncovered_share: float
    """The rows so unlikely to be selected that Lemma 1's weight for them is clipped."""
    effective_sample_size: float
    """Of the selected rows under Lemma 1's weights: (Σ w)² / Σ w²."""


def diagnose(rows: Rows) -> Bias:
    known = rows.labels != UNLABELLED
    classes = np.equal.outer(rows.labels[known], range(1, len(rows.classes))).astype(float)
    weights = lemma_weights(fit_chances(rows.features, rows.selected), rows.selected.mean(), "general", MAX_WEIGHT)
    used = weights[rows.selected]
    return Bias(
        _tells(rows.selected, rows.features[:, :0], rows.features),
        _tells(rows.selected[known], rows.features[known], classes),
        float(np.mean(weights == MAX_WEIGHT)),
        float(used.sum() ** 2 / (used**2).sum()),
    )


def _tells(selected: Flags, given: Floats, more: Floats) -> bool:
    """The likelihood-ratio test of whether more columns tell who is selected."""

    def loss(columns: Floats) -> float:
        design = np.column_stack([np.ones(len(selected)), columns])
        model = LogisticRegression(C=100, max_iter=1000, tol=1e-6).fit(design, selected)
        return float(log_loss(selected, model.predict_proba(design), normalize=False))

    return bool(chi2.sf(2 * (loss(given) - loss(np.column_stack([given, more]))), more.shape[1]) < SIGNIFICANCE)
