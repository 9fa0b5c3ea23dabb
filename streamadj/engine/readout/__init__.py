"""Reads the state from Python, as events and as a `Status`."""
