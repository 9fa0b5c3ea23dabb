"""An online text classifier that stays right when a confounder's tie to the label shifts."""

__version__ = "0.1.0"
