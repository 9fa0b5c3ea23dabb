"""A labelled corpus in memory, and biased samples of it."""
