"""The operators that combine degrees, and the names of the other methods that a system chooses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fistool.model.shapes import Array, on_arrays


class Combine(Protocol):
    def __call__(self, a: Array, b: Array, /, out: Array | None = None) -> Array: ...


@dataclass(frozen=True)
class Operator:
    name: str
    #: The result for degrees a and b, as a formula of the kind that shapes.py describes.
    formula: str
    #: The NumPy function that equals the formula, where there is one.
    ufunc: np.ufunc | None = None
    #: False for the operators that only Octave's toolkit has.
    in_matlab: bool = False
    #: The same on the logarithms of the degrees, in a form that holds where the degrees would underflow.
    log_formula: str | None = None

    @cached_property
    def combine(self) -> Combine:
        return self.ufunc or storing(on_arrays(self.formula, ("a", "b")))


def storing(function: Callable[[Array, Array], Array]) -> Combine:
    """Give a function of two arrays the `out` argument that a NumPy ufunc has."""

    def combine(a: Array, b: Array, /, out: Array | None = None) -> Array:
        if out is None:
            return function(a, b)
        out[...] = function(a, b)
        return out

    return combine


def _by_name(*operators: Operator) -> dict[str, Operator]:
    return {operator.name: operator for operator in operators}


_LOG_SUM = "b if a == -inf else max(a, b) + log(1 + exp(-abs(a - b)))"
_LOG_PROBOR = "b if a == -inf else max(a, b) + log(1 + exp(-abs(a - b)) - exp(min(a, b)))"

T_NORMS = _by_name(
    Operator("min", "min(a, b)", np.minimum, in_matlab=True, log_formula="min(a, b)"),
    Operator("prod", "a * b", np.multiply, in_matlab=True, log_formula="a + b"),
    Operator("algebraic_product", "a * b", np.multiply, log_formula="a + b"),
    Operator("bounded_difference", "max(0, a + b - 1)"),
    Operator("drastic_product", "min(a, b) if max(a, b) == 1 else 0"),
    Operator("einstein_product", "a * b / (2 - (a + b - a * b))"),
    Operator("hamacher_product", "a * b / (a + b - a * b) if a + b > 0 else 0"),
)

S_NORMS = _by_name(
    Operator("max", "max(a, b)", np.maximum, in_matlab=True, log_formula="max(a, b)"),
    Operator("probor", "a + b - a * b", in_matlab=True, log_formula=_LOG_PROBOR),
    Operator("sum", "a + b", np.add, in_matlab=True, log_formula=_LOG_SUM),
    Operator("algebraic_sum", "a + b - a * b", log_formula=_LOG_PROBOR),
    Operator("bounded_sum", "min(1, a + b)"),
    Operator("drastic_sum", "max(a, b) if min(a, b) == 0 else 1"),
    Operator("einstein_sum", "(a + b) / (1 + a * b)"),
    # (a + b - 2ab) / (1 - ab), arranged so that nothing cancels near 0 or 1
    Operator("hamacher_sum", "(a * (1 - b) + b * (1 - a)) / (1 - a + a * (1 - b)) if min(a, b) < 1 else 1"),
)

OPERATORS = T_NORMS | S_NORMS

_PAIRS = {
    "min": "max",
    "prod": "probor",
    "bounded_difference": "bounded_sum",
    **{f"{family}_product": f"{family}_sum" for family in ("drastic", "einstein", "hamacher")},
}
#: What each operator becomes under NOT, by De Morgan's laws.
DUALS = _PAIRS | {conorm: norm for norm, conorm in _PAIRS.items()}


def usual_name(operator: str) -> str:
    """MATLAB's name for an operator that has two."""
    return {"algebraic_product": "prod", "algebraic_sum": "probor"}.get(operator, operator)


#: What a compound condition can do to one degree, a. "intensely" is what fuzzylite calls extremely.
MODIFIERS = _by_name(
    Operator("not", "1 - a", log_formula="log(max(1 - exp(a), 0))"),
    Operator("very", "a * a", log_formula="2 * a"),
    Operator("somewhat", "max(a, 0) ** 0.5", log_formula="a / 2"),
    Operator("intensely", "2 * a * a if a <= 0.5 else 1 - 2 * (1 - a) ** 2"),
    Operator("seldom", "max(a / 2, 0) ** 0.5 if a <= 0.5 else 1 - max((1 - a) / 2, 0) ** 0.5"),
)

#: These choose one of the highest samples: som and lom by its magnitude, as MATLAB does, and the others by its place.
CHOOSING_DEFUZZIFIERS = ("som", "lom", "leftmost", "rightmost")
#: mom_first is fuzzylite's: the middle of the first stretch of samples that are within PEAK_MARGIN of the highest.
MAMDANI_DEFUZZIFIERS = ("centroid", "bisector", "mom", *CHOOSING_DEFUZZIFIERS, "centroid_integral", "mom_first")
PEAK_MARGIN = 1e-6
#: Their output jumps from sample to sample, so it has no gradient, and at a tie it depends on rounding.
JUMPING_DEFUZZIFIERS = frozenset(MAMDANI_DEFUZZIFIERS) - {"centroid", "centroid_integral"}
#: cogs is FCL's: the mean of the terms, each weighted by the aggregate of the rules that conclude it.
SUGENO_DEFUZZIFIERS = ("wtaver", "wtsum", "cogs")

#: Four algorithms that give the same interval.
TYPE_REDUCERS = ("karnikmendel", "ekm", "iasc", "eiasc")
