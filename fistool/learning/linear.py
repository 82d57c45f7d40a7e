"""The system of one rule, from which `fit` starts and toward which it draws the rules that it doubts."""

import numpy as np

from fistool.learning.regions import system_of
from fistool.model import FIS, Array, Term, Variable
from fistool.training.training_data import Sample, standardiser


def ridge_regression(sample: Sample) -> Array:
    """(outputs, inputs + 1): ridge on standardised inputs, with the penalty that has the least leave-one-out error."""
    standard, rows = standardiser(sample.inputs), len(sample)
    scores, sizes, axes = np.linalg.svd((standard[:-1] @ sample.columns).T, full_matrices=False)
    means = sample.targets.mean(axis=1, keepdims=True)
    projections = (sample.targets - means) @ scores
    penalties = rows * np.logspace(-12, 4, 49)
    kept = sizes**2 / (sizes**2 + penalties[:, None])
    # Evenly spaced rows are enough to choose the penalty. `spare` is 1 less each one's leverage, for each penalty.
    some = slice(None, None, max(1, rows // 20_000))
    spare = np.maximum(1 - 1 / rows - kept @ np.square(scores[some]).T, 1e-14)
    coefficients = []
    for target, projection in zip(sample.targets[:, some] - means, projections, strict=True):
        penalty = penalties[np.square((target - (kept * projection) @ scores[some].T) / spare).sum(axis=1).argmin()]
        coefficients.append((projection * sizes / (sizes**2 + penalty)) @ axes @ standard[:-1])
    return np.array(coefficients) + means * standard[-1]


def linear_system(sample: Sample) -> FIS:
    return system_of(sample, [{}], ridge_regression(sample))


def blended(fis: FIS, linear: FIS, trust: Array) -> FIS:
    """The system that answers `trust` of the way from the one-rule system to this one, output by output.

    The shares of the rules with linear consequents must add up to 1. Constant consequents are added on top of those.
    """

    def drawn(term: Term, line: Term, share: float) -> Term:
        origin = np.array(line.params if term.shape == "linear" else [0])
        return Term(term.name, term.shape, (origin + share * (term.params - origin)).tolist())

    return fis.replace(
        outputs=[
            Variable(own.name, own.range, [drawn(term, line.terms[0], share) for term in own.terms])
            for own, line, share in zip(fis.outputs, linear.outputs, trust, strict=True)
        ]
    )
