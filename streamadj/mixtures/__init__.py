"""Generative classifiers for numeric features that stay right when the labelled rows are no random sample.

After Smith and Elkan, *Making Generative Classifiers Robust to Selection Bias* (2007).
"""

from streamadj.mixtures.batch import MixtureClassifier
from streamadj.mixtures.choose import choose_settings
from streamadj.mixtures.streaming import StreamingMixtureClassifier

__all__ = ["MixtureClassifier", "StreamingMixtureClassifier", "choose_settings"]
