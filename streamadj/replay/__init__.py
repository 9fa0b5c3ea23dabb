"""Driving the engine from files."""
