"""The deterministic state machine: records in, predictions and events out, with no clock, file or network inside."""

from streamadj.engine.engine import Engine, Output
from streamadj.engine.predictions import Predictions

__all__ = ["Engine", "Output", "Predictions"]
