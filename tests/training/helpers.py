import numpy as np

import fistool


def rmse(fis, X, y):
    return np.sqrt(np.mean((fistool.predict(fis, X, out_of_range="ignore") - y) ** 2))


def parameters(variables):
    return np.array([value for variable in variables for term in variable.terms for value in term.params])


def load(path):
    data = np.loadtxt(path)
    return data[:, :-1], data[:, -1]


def wave(rows=300, noise=0.05, seed=0):
    """A smooth surface over two inputs, with a standard deviation of about 0.8."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 2))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + noise * rng.normal(size=rows)


def design_matrix(fis, X):
    """MATLAB's design rows for a system of plain product rules with linear consequents, from the degrees alone."""
    degrees = [
        [fistool.membership(fis, term, column) for term in variable.terms]
        for variable, column in zip(fis.inputs, X.T, strict=True)
    ]
    strengths = np.array(
        [np.prod([own[k - 1] for own, k in zip(degrees, rule.antecedent, strict=True)], axis=0) for rule in fis.rules]
    )
    shares, extended = (strengths / strengths.sum(axis=0)).T, np.column_stack([X, np.ones(len(X))])
    return (shares[:, :, None] * extended[:, None]).reshape(len(X), -1)
