"""Terms, variables and rules: the immutable parts of a system."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np

from fistool import limits
from fistool.errors import ModelError, excerpt, require_choice, require_count
from fistool.model import shapes
from fistool.model.category_layout import has_layout
from fistool.model.clauses import Clause, Clauses, clause, index
from fistool.model.shapes import CONSEQUENTS, EVERY_SHAPE, PARTITION_SHAPES, Params, even_parameters, level_names
from fistool.model.values import finite_numbers, require_fields, require_name, vector_text


@dataclass(frozen=True, init=False)
class Term:
    """A membership function, or a Sugeno consequent ("constant" or "linear").

    `lower_scale` and `lower_lag` (left, right) make it interval type-2, with `params` as its upper function.
    `height` multiplies the degrees of a type-1 term.
    """

    name: str
    shape: str
    params: Params
    lower_scale: float | None
    lower_lag: Params | None
    height: float = 1.0

    def __init__(
        self,
        name: str,
        shape: str,
        params: Iterable[float] | float,
        lower_scale: float | None = None,
        lower_lag: Iterable[float] | float | None = None,
        height: float = 1.0,
    ) -> None:
        require_name(name, "term")
        label = f"term {excerpt(name)}"
        if not isinstance(shape, str):
            raise ModelError(f"{label}: expected the name of a shape, found {excerpt(shape)}")
        values = finite_numbers(params, label)
        if shape in EVERY_SHAPE:
            expected = EVERY_SHAPE[shape].fault(values)
        elif shape == shapes.POLYLINE:
            expected = shapes.polyline_fault(values)
        else:
            expected = "1 parameter [k]" if shape == "constant" and len(values) != 1 else None
        if expected:
            raise ModelError(f"{label}: {shape} expects {expected}, found {vector_text(values[:20])}")
        scale = lags = None
        if lower_scale is not None or lower_lag is not None:
            scale, lags = _lower_settings(label, lower_scale, lower_lag)
        vars(self).update(name=name, shape=shape, params=values, lower_scale=scale, lower_lag=lags)
        if not isinstance(height, float) or height != 1:
            vars(self).update(height=_fraction(label, "height", height))
            if self.height != 1 and (lags or shape in CONSEQUENTS):
                raise ModelError(f"{label}: only a type-1 membership function can have a height")

    @property
    def corners(self) -> Params:
        """The term's landmarks on the variable's axis, such as its feet and peak. A user-defined shape has none."""
        if self.shape in EVERY_SHAPE:
            return EVERY_SHAPE[self.shape].corners(self.params)
        return self.params[::2] if self.shape == shapes.POLYLINE else ()

    def __repr__(self) -> str:
        lower = f", lower_scale={self.lower_scale}, lower_lag={self.lower_lag}" if self.lower_lag else ""
        height = f", height={self.height}" if self.height != 1 else ""
        return f"Term({self.name!r}, {self.shape!r}, {self.params}{lower}{height})"


def _fraction(label: str, what: str, given: object) -> float:
    numbers = finite_numbers(given, f"{label}, {what}")
    if len(numbers) != 1 or not 0 < numbers[0] <= 1:
        raise ModelError(f"{label}: expected one {what} in (0, 1], found {vector_text(numbers)}")
    return numbers[0]


def _lower_settings(label: str, scale: object, lag: object) -> tuple[float, Params]:
    """The checked lower scale and lags of a type-2 term. One that is left out takes MATLAB's default."""
    lags = finite_numbers(0.2 if lag is None else lag, f"{label}, lower lag")
    if len(lags) not in (1, 2) or not all(0 <= lag <= 1 for lag in lags):
        raise ModelError(f"{label}: expected one or two lower lags in [0, 1], found {vector_text(lags)}")
    return _fraction(label, "lower scale", 1 if scale is None else scale), (lags[0], lags[-1])


@dataclass(frozen=True, init=False)
class Variable:
    """An input or an output. A term may be given as a (name, shape, params) tuple.

    clip: move a value that is outside the range into it, with no warning.
    default: an output's value where no rule fires, a number or "nan", in place of the midpoint and its warning.
    categorical: its terms name categories or classes, as in a system that `learn` or `fit` made from such a column.
    """

    name: str
    range: tuple[float, float]
    terms: tuple[Term, ...]
    clip: bool = False
    default: float | Literal["nan"] | None = None  # as text, since NaN would not equal its own copy
    categorical: bool = False

    def __init__(
        self,
        name: str,
        range: Iterable[float],
        terms: Iterable[Term | tuple] = (),
        *,
        clip: bool = False,
        default: float | str | None = None,
        categorical: bool = False,
    ) -> None:
        require_name(name, "variable")
        label = f"variable {excerpt(name)}"
        bounds = finite_numbers(range, f"{label}, range")
        if len(bounds) != 2 or not 0 <= bounds[1] - bounds[0] < math.inf:
            found = vector_text(bounds[:20])
            raise ModelError(f"{label}: expected a range [low high] with low <= high, found {found}")
        vars(self).update(name=name, range=bounds, terms=parts_of(Term, terms, f"{label}, terms"))
        for field, given in ("clip", clip), ("categorical", categorical):
            if given not in (False, True):
                raise ModelError(f"{label}, {field}: expected True or False, found {excerpt(given)}")
        if default is not None:
            default = "nan" if _is_nan(default) else finite_numbers([default], f"{label}, default")[0]
        vars(self).update(clip=bool(clip), default=default, categorical=bool(categorical))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "categorical" not in state:  # as 0.2.0 and earlier pickled it
            vars(self).update(categorical=any(has_layout(self.range, self.terms, side) for side in (False, True)))

    def __repr__(self) -> str:
        fields = [f"name={self.name!r}", f"range={self.range}", f"terms={self.terms}"]
        if self.clip:
            fields.append("clip=True")
        if self.default is not None:
            fields.append(f"default={self.default!r}")
        if self.categorical:
            fields.append("categorical=True")
        return f"Variable({', '.join(fields)})"

    @staticmethod
    def partition(
        name: str, range: Iterable[float], terms: Iterable[str] | int = 3, shape: str = "trimf"
    ) -> "Variable":
        """A variable with terms at even steps, from one end of the range to the other.

        terms: their names from low to high, or how many.
        shape: any shape with two sides, or "constant" for a Sugeno output.
        """
        low, high = Variable(name, range).range
        require_choice("shape", shape, PARTITION_SHAPES)
        if low == high:
            raise ModelError(f"variable {excerpt(name)}: the range {vector_text((low, high))} has no width to divide")
        if isinstance(terms, str):
            raise ModelError(f"terms: expected a list of names or a count, found {excerpt(terms)}")
        given = list(terms) if isinstance(terms, Iterable) else None
        count = require_count("terms", terms if given is None else len(given))
        if count > limits.MAX_RULES:
            raise ModelError(f"{count:,} terms is past the limit of {limits.MAX_RULES:,}")
        placed = zip(given or level_names(count), even_parameters(shape, low, high, count), strict=True)
        return Variable(name, (low, high), [Term(label, shape, params) for label, params in placed])

    @property
    def midpoint(self) -> float:
        return self.range[0] / 2 + self.range[1] / 2

    @property
    def fallback(self) -> float:
        """An output's value where no rule fires."""
        return self.midpoint if self.default is None else float(self.default)


def _is_nan(value: object) -> bool:
    return isinstance(value, str | float | np.floating) and str(value) == "nan"


def parts_of(kind: type, given: Any, what: str) -> tuple:
    """A tuple of Terms or of Variables, from instances or from tuples of their arguments."""
    try:
        parts: tuple[Any, ...] = tuple([given] if isinstance(given, kind) else given)
        if all(isinstance(part, (kind, tuple, list)) for part in parts):
            return tuple(part if isinstance(part, kind) else kind(*part) for part in parts)
    except TypeError:
        pass
    raise ModelError(f"{what}: expected a list of {kind.__name__}, found {excerpt(given)}")


class Connective(IntEnum):
    """How a rule joins its conditions."""

    AND = 1
    OR = 2


_CONNECTIVES: dict[object, Connective] = {key: each for each in Connective for key in (each, each.name)}
_INDEX_TYPES, _CLAUSE_TYPES = frozenset([int]), frozenset([Clause, type(None)])


def _clauses(given: Any, side: str) -> Clauses:
    """One side of a rule, from MATLAB's indices or from clauses."""
    if type(given) is int:
        return (clause(given),)
    if isinstance(given, Clause):
        return (given,)
    if isinstance(given, (tuple, list)):
        if _INDEX_TYPES.issuperset(map(type, given)):
            return tuple(map(clause, given))
        if _CLAUSE_TYPES.issuperset(map(type, given)):
            return tuple(given)
    return tuple(map(clause, finite_numbers(given, f"rule {side}")))


@dataclass(frozen=True, init=False)
class Rule:
    """What a rule says of each input and each output.

    Give one index for each, as in a .fis file: k is the k-th term, -k is NOT, and 0 leaves the variable out.
    """

    #: A clause for each input, and for each output; None where the rule leaves it out.
    conditions: Clauses
    conclusions: Clauses
    weight: float
    connective: Connective

    def __init__(
        self,
        antecedent: Iterable[float | Clause | None] | float,
        consequent: Iterable[float | Clause | None] | float,
        weight: float = 1.0,
        connective: float | str = Connective.AND,
    ) -> None:
        weights = (weight,) if type(weight) is float else finite_numbers(weight, "rule weight")
        if len(weights) != 1 or not 0 <= weights[0] <= 1:
            raise ModelError(f"rule weight: expected a number from 0 to 1, found {excerpt(weight)}")
        try:
            joined = _CONNECTIVES[connective.upper() if isinstance(connective, str) else connective]
        except (KeyError, TypeError):
            found = excerpt(connective)
            raise ModelError(f"rule connective: expected 1 (and) or 2 (or), found {found}") from None
        conditions, conclusions = _clauses(antecedent, "antecedent"), _clauses(consequent, "consequent")
        vars(self).update(conditions=conditions, conclusions=conclusions, weight=weights[0], connective=joined)

    @property
    def antecedent(self) -> tuple[float, ...]:
        """The conditions as MATLAB's indices."""
        return tuple(map(index, self.conditions))

    @property
    def consequent(self) -> tuple[float, ...]:
        """The conclusions as MATLAB's indices."""
        return tuple(map(index, self.conclusions))

    def replace(self, **changes: Any) -> "Rule":
        """A new rule with its antecedent, consequent, weight or connective changed."""
        arguments: dict[str, Any] = {
            "antecedent": self.conditions,
            "consequent": self.conclusions,
            "weight": self.weight,
            "connective": self.connective,
        }
        require_fields(self, changes, arguments)
        return Rule(**arguments | changes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("antecedent", "consequent", "weight", "connective")}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        Rule.__init__(self, **arguments)

    def __repr__(self) -> str:
        return f"Rule({self.antecedent}, {self.consequent}, {self.weight}, {self.connective.name.lower()!r})"


def rule_of_clauses(conditions: Clauses, conclusions: Clauses, weight: float, connective: float) -> Rule:
    """The same as `Rule(...)` for ready clauses, in a third of the time, since a file may hold thousands of rules."""
    if not 0 <= weight <= 1 or connective not in _CONNECTIVES:
        return Rule(conditions, conclusions, weight, connective)  # raises, naming the fault
    rule = object.__new__(Rule)
    rule.__dict__.update(
        conditions=conditions, conclusions=conclusions, weight=weight, connective=_CONNECTIVES[connective]
    )
    return rule
