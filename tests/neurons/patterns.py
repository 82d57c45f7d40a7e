import itertools

import numpy as np

CORNERS = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
AND, XOR = [1, -1, -1, -1], [-1, 1, 1, -1]
CUBE = np.array(list(itertools.product([1, -1], repeat=3)))


def plane(rows, inputs, seed=0):
    """Noisy points on y = 1 + x1 + 2 x2 + ..."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    return X, 1 + X @ np.arange(1, inputs + 1) + rng.normal(0, 0.3, rows)
