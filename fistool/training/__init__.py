"""Changing the numbers of a system so that it fits data or lowers a cost.

The defaults stand here so that a command's help need not import SciPy.
"""

#: Each method of `train`, with its default for the most epochs.
METHODS = {"lm": 200, "hybrid": 10, "backprop": 10, "cmaes": 200, "pso": 100, "ga": 100}
MATLAB_METHODS = ("hybrid", "backprop")

DEFAULT_EVALUATIONS, DEFAULT_SEARCH = 3000, "pso"
