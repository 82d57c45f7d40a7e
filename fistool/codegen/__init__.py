"""Running a system elsewhere: compiled by Numba, or exported as C, Python or LaTeX.

`describe` states a system's computation once, as a `Program`. Each target is a printer of that.
"""
