"""Predictions on request: ``POST /predict``, answered from the process's live model."""
