"""The row kernel: inference for one row, which Numba compiles and from which C and Python are printed."""
