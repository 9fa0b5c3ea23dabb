"""The model: its table, heads and priors, the strategies, and the selection weights. docs/method.md explains it.

Tables of cells are indexed [value of z, class].
"""
