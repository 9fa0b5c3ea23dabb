"""The engine as a river classifier."""

from streamadj.classifier.estimator import Classifier

__all__ = ["Classifier"]
