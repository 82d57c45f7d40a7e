"""A system as source code. C and Python are printed from the row kernel; LaTeX states the same in equations.

A MATLAB script builds the system again, and a lookup table stands in for it.
"""
