"""Watching r(y,z) and the error rate."""
