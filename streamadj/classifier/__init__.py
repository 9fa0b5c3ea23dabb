"""The engine as a river classifier, and in `batch` as one of scikit-learn."""

from streamadj.classifier.estimator import Classifier

__all__ = ["Classifier"]
