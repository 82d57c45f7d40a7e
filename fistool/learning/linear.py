"""The line: the system of one rule from which `fit` starts, and with which it blends rules that it is unsure of."""

import numpy as np

from fistool.learning.regions import system_of
from fistool.model import FIS, Array, Term, Variable
from fistool.training.training_data import Sample, standardiser

#: The ridge penalties to choose from, for each row of the data.
_PENALTIES = np.logspace(-12, 4, 49)


def linear_system(sample: Sample) -> FIS:
    """Ridge regression on the standardised inputs, with the penalty that has the least leave-one-out error."""
    from sklearn.linear_model import Ridge, RidgeCV  # slow to import

    standard = standardiser(sample.inputs)
    rows = (standard[:-1] @ sample.columns).T, sample.targets.T
    # The other modes square the matrix, which loses half the digits where inputs repeat each other.
    penalties = RidgeCV(len(sample) * _PENALTIES, gcv_mode="svd", alpha_per_target=True).fit(*rows).alpha_
    # RidgeCV's own coefficients lose most digits to a tiny penalty in scikit-learn 1.6.
    ridge = Ridge(penalties, solver="svd").fit(*rows)
    coefficients = np.column_stack([np.atleast_2d(ridge.coef_), ridge.intercept_]) @ standard
    return system_of(sample, [{}], coefficients[:, None])


def coefficients_of(line: FIS) -> Array:
    """The slopes and the constant of a system of one rule, as (outputs, inputs + 1)."""
    return np.array([output.terms[0].params for output in line.outputs])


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
