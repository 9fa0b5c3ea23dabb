"""The learner: heads, p(z), strategies, the choice of v and selection weights. It knows no ids, times or spellings.

The engine uses `learner` from compiled code and `setup` from Python. Tables of cells are indexed [value of z, class].
"""
