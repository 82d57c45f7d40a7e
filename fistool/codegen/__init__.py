"""A system as source code. C and Python are printed from the row kernel; LaTeX states the same in equations."""
