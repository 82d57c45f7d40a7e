"""Jang's first experiment (1993): the two-dimensional sinc function from 121 points, with 16 rules."""

import numpy as np

import fistool

x, y = (axis.ravel() for axis in np.meshgrid(np.arange(-10, 11, 2), np.arange(-10, 11, 2)))
X, z = np.column_stack([x, y]), np.sinc(x / np.pi) * np.sinc(y / np.pi)

start = fistool.generate(X, z, terms=4, input_names=["x", "y"], output_names="z")
for step in (0.01, 0.05, 0.1):
    result = fistool.train(start, X, z, method="hybrid", epochs=250, step_size=step)
    print(f"hybrid, first step {step}: RMSE {result.train_rmse:.3g}")
print(f"default method: RMSE {fistool.train(start, X, z).train_rmse:.3g}")
