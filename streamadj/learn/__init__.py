"""The heads, p(z), the strategies and the selection weights.

Tables of cells are indexed [value of z, class].
"""
