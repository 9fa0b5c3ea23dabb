"""The experiments on text, a module for each."""
