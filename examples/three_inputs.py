"""Jang's second experiment (1993): a function of three inputs, with 8 rules. He reports 0.043 % and 1.066 %."""

import itertools

import numpy as np

import fistool


def grid(values):
    X = np.array(list(itertools.product(values, repeat=3)))
    return X, (1 + X[:, 0] ** 0.5 + 1 / X[:, 1] + X[:, 2] ** -1.5) ** 2


training, checking = grid(np.arange(1.0, 7)), grid(np.arange(1.5, 6))
result = fistool.train(fistool.generate(*training), *training, method="hybrid", epochs=200, step_size=0.1)
for name, (X, y) in {"training": training, "checking": checking}.items():
    print(f"average {name} error: {100 * np.mean(np.abs(fistool.predict(result.fis, X) / y - 1)):.3f} %")
