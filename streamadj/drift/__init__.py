"""Watching r(y,z) and the error rate, and re-tuning v."""
