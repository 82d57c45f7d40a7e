"""Stating a system with fewer kinds of part: exactly where that is possible, and otherwise with a Loss."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fistool.errors import ModelError, excerpt, listing, warn
from fistool.formats.foreign.shapes import point_list
from fistool.formats.written import Loss
from fistool.model import FIS, Array, Clause, Term, Variable, polylines
from fistool.model.conditions import (
    Compound,
    Condition,
    Statement,
    condition_of,
    joined,
    modified,
    rewritten,
)
from fistool.model.formula import on_arrays
from fistool.model.identifiers import identifier
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS, EVERY_SHAPE
from fistool.model.splitting import operator_names
from fistool.model.system import require_complete

#: The points of the line that stands in for a curve.
_CURVE_POINTS = 201
_NOT_A_WORD = re.compile(r"[^A-Za-z0-9_]+")


def degrees(term: Term, x: Array) -> Array:
    if term.shape == polylines.POLYLINE:
        return term.height * polylines.degrees(x, term.params)
    shape = EVERY_SHAPE[term.shape]
    with np.errstate(all="ignore"):
        return term.height * on_arrays(shape.formula, ("x", *shape.params))(x, *np.array(term.params))


def places_on(variable: Variable, term: Term) -> Array:
    """Even steps over the range, and the term's corners within it."""
    return np.union1d(np.linspace(*variable.range, _CURVE_POINTS), np.clip(term.corners, *variable.range))


def _through(name: str, x: Array, y: Array) -> Term:
    return point_list(name, np.column_stack([x, np.clip(y, 0, 1)]).ravel().tolist())


def _flat_outside(term: Term, low: float, high: float) -> Term | None:
    """The term that gives an input the degree of its clipped value, if it is made of straight lines."""
    points = polylines.points_of(term.shape, term.params, term.height)
    if points is None:
        return None
    if low < points[0][0] and points[-1][0] < high:
        return term
    first, last = degrees(term, np.array([low, high])).tolist()
    # Of an upright edge at an end of the range, only the side that faces inward is left.
    at_low, at_high = ([point for point in points if point[0] == end] for end in (low, high))
    inside = [*at_low[-1:], *(point for point in points if low < point[0] < high), *at_high[:1]]
    return point_list(term.name, [low, first, *(number for point in inside for number in point), high, last])


def without_clipping(fis: FIS, losses: list[Loss]) -> FIS:
    """Clipping goes into the terms where it can."""
    slopes = [term.params[:-1] for output in fis.outputs for term in output.terms if term.shape == "linear"]

    def freed(variable: Variable, terms: Sequence[Term | None], is_exact: bool) -> Variable:
        if not is_exact:
            losses.append(Loss("other", f"the clipping of {excerpt(variable.name)} to its range"))
        return replace(variable, clip=False, terms=tuple(a or b for a, b in zip(terms, variable.terms, strict=True)))

    inputs, outputs = list(fis.inputs), list(fis.outputs)
    for at, variable in enumerate(inputs):
        if variable.clip:
            terms = [None if fis.is_type2 else _flat_outside(term, *variable.range) for term in variable.terms]
            inputs[at] = freed(variable, terms, all(terms) and not any(own[at] for own in slopes))
    for at, variable in enumerate(outputs):
        if variable.clip:
            outputs[at] = freed(variable, variable.terms, stays_in_range(fis, at))
    return fis.replace(inputs=inputs, outputs=outputs, rules=fis.rules)


def stays_in_range(fis: FIS, output: int) -> bool:
    if fis.type == "mamdani":
        return True
    (low, high), terms = fis.outputs[output].range, fis.outputs[output].terms
    values = [term.params[0] if term.shape == "constant" else np.nan for term in terms]
    values += [0.0] * (fis.defuzz_method != "cogs" and not all(rule.conclusions[output] for rule in fis.rules))
    return fis.defuzz_method != "wtsum" and all(low <= value <= high for value in values)


def by_place(fis: FIS, variable: Variable, losses: list[Loss]) -> str:
    """The defuzzifier, with MATLAB's choice by magnitude as a choice by place."""
    if fis.defuzz_method == "centroid_integral":
        losses.append(Loss("sampling", "the half weights that centroid_integral gives the first and the last sample"))
        return "centroid"
    if fis.defuzz_method not in ("som", "lom"):
        return fis.defuzz_method
    low, high = variable.range
    if low < 0 < high:
        what = (
            f"the choice by magnitude that {fis.defuzz_method} makes for {excerpt(variable.name)}, which has both signs"
        )
        losses.append(Loss("other", what))
    return "leftmost" if (fis.defuzz_method == "som") == (high > 0) else "rightmost"


class Line(NamedTuple):
    """A rule whose operators are named, and whose conclusions are plain terms: (output, term)."""

    number: int
    condition: Condition
    conclusions: tuple[tuple[int, int], ...]
    weight: float


def operations_in(condition: Condition) -> frozenset[str]:
    """The names of the operators and hedges that a condition uses."""
    if not isinstance(condition, Compound):
        return frozenset()
    own = frozenset([condition.operation])
    return own.union(*map(operations_in, condition.parts)) if Compound in map(type, condition.parts) else own


class Sheet:
    """A type-1 system's terms and rules, with only the terms that `can_spell` and the hedges of `powers`."""

    def __init__(self, fis: FIS, can_spell: Callable[[Term], bool], powers: Collection[float], losses: list[Loss]):
        require_complete(fis)
        if fis.is_type2:
            raise ModelError("it has no type-2 terms: to_type1 keeps their upper functions")
        self._fis, self._powers, self._losses = fis, powers, losses
        self._variables = fis.inputs + fis.outputs
        if names := [term.shape for each in self._variables for term in each.terms if term.shape in fis.functions]:
            raise ModelError(f"it has no place for the user-defined function {listing(dict.fromkeys(names))}")
        #: For the inputs, and then the outputs.
        self.terms = [
            [term if can_spell(term) else self._traced(at, term.name, Clause(k)) for k, term in enumerate(each.terms)]
            for at, each in enumerate(self._variables)
        ]
        self._added: dict[tuple[int, Clause | float], int] = {}
        self.lines: list[Line] = []
        plain, names = cache(self._plain), operator_names(fis)
        for number, rule in enumerate(fis.rules, 1):
            if (condition := condition_of(rule)) != 0.0:
                self._add_lines(number, rewritten(condition, plain, names), rule.conclusions, rule.weight)

    def _traced(self, at: int, name: str, clause: Clause) -> Term:
        """A clause as a term of its own. An output's set matters only at its samples, so points hold it exactly."""
        variable, term = self._variables[at], self._variables[at].terms[clause.term]
        if term.shape in CONSEQUENTS:
            raise ModelError(f"it has no place for the {term.shape} term {excerpt(term.name)}")
        points = polylines.points_of(term.shape, term.params, term.height)
        if points and clause.power == 1 and not clause.negated:
            return Term(name, polylines.POLYLINE, [number for point in points for number in point])
        if at >= len(self._fis.inputs):
            x = (self._fis.sampling or Sampling()).points(*variable.range)
        elif term.shape == "gaussmf" and term.height == 1:
            return Term(name, "gaussmf", (term.params[0] / clause.power**0.5, term.params[1]))
        else:
            x = places_on(variable, term)
            what = f"the power {clause.power:g} on" if clause.power != 1 else f"the shape {term.shape} of"
            what = "the height of" if clause.power == 1 and term.height != 1 else what
            self._losses.append(Loss("other", f"{what} term {excerpt(term.name)} of {excerpt(variable.name)}"))
        y = degrees(term, x) ** clause.power
        return _through(name, x, 1 - y if clause.negated else y)

    def _term_for(self, at: int, said: Clause | float) -> int:
        """Adds a term for a clause, or for a fixed degree or value."""
        if (at, said) not in self._added:
            if isinstance(said, Clause):
                name = "not_" * said.negated + self._variables[at].terms[said.term].name
                term = self._traced(at, name + f"_{said.power:g}" * (said.power != 1), said)
            elif at < len(self._fis.inputs):
                term = Term("always", polylines.POLYLINE, (self._variables[at].range[0], said))
            else:
                term = Term("left_out", "constant", said)
            self._added[at, said] = len(self.terms[at])
            self.terms[at].append(term)
        return self._added[at, said]

    def _plain(self, condition: Statement | float) -> Statement:
        """A statement that the format can spell, about an added term if need be."""
        if not isinstance(condition, Statement):
            return Statement(0, Clause(self._term_for(0, condition)))
        at, clause = condition
        if clause.power in self._powers:
            return condition
        return Statement(at, Clause(self._term_for(at, clause._replace(negated=False)), clause.negated))

    def _add_lines(self, number: int, condition: Condition, said: Sequence[Clause | None], weight: float) -> None:
        fis, shared = self._fis, []
        for output, clause in enumerate(said):
            at = len(fis.inputs) + output
            if clause is None:
                if fis.defuzz_method in ("wtaver", "wtsum"):  # where it counts as 0
                    shared.append((output, self._term_for(at, 0.0)))
            elif clause.power == 1 and not clause.negated:
                shared.append((output, clause.term))
            elif fis.type == "mamdani":
                shared.append((output, self._term_for(at, clause)))
            elif hedges := {0.5: ["very"], 2.0: ["somewhat"], 4.0: ["somewhat"] * 2}.get(clause.power):
                hedged = condition  # Octave takes a root of the strength
                for hedge in hedges:
                    hedged = Compound(hedge, (hedged,)) if 2 not in self._powers else modified(hedge, hedged)
                self.lines.append(Line(number, hedged, ((output, clause.term),), weight ** (1 / clause.power)))
            else:
                raise ModelError(f"it has no place for the power {clause.power:g} on the consequent of rule {number}")
        if shared:
            self.lines.append(Line(number, condition, tuple(shared), weight))

    def merge_by_term(self, operator: str) -> bool:
        """Join the rules of each term into one, unless their weights are in the way."""
        alike: dict[tuple[int, int], list[Line]] = {}
        for line in self.lines:
            for conclusion in line.conclusions:
                alike.setdefault(conclusion, []).append(line)
        if any(len(own) > 1 and any(line.weight != 1 for line in own) for own in alike.values()):
            return False
        self.lines = [
            own[0]._replace(condition=joined(operator, [line.condition for line in own]), conclusions=(conclusion,))
            for conclusion, own in alike.items()
        ]
        return True


def usable_names(names: Iterable[str], fallback: str, reserved: Collection[str]) -> list[str]:
    """Identifiers that differ from each other and from the lower-case `reserved` in more than their letter case."""
    taken, words = set(reserved), []
    for position, name in enumerate(names, 1):
        word = _NOT_A_WORD.sub("_", name) if name.isascii() else identifier(name, f"{fallback}{position}")
        word = word if word[:1].isalpha() else f"{fallback}_{word.strip('_') or position}"
        while word.lower() in taken:
            word += f"_{position}"
        taken.add(word.lower())
        words.append(word)
    return words


def variable_names(names: Sequence[str], reserved: Collection[str]) -> list[str]:
    """With a warning for those that change, since programs and columns know a variable by its name."""
    words = usable_names(names, "x", reserved)
    if changed := [f"{excerpt(old)} is {new}" for old, new in zip(names, words, strict=True) if old != new]:
        warn(f"names here are single, distinct words, so {', '.join(changed[:5])}{', ...' * (len(changed) > 5)}")
    return words


def numbers_text(values: Iterable[float]) -> str:
    return " ".join([repr(float(value) + 0.0) for value in values])


def listed_points(term: Term) -> list[tuple[float, float]]:
    """Two at least, as other programs want."""
    whole = polylines.points_of(term.shape, term.params, term.height) or []
    points = [point for at, point in enumerate(whole) if not at or point != whole[at - 1]]
    return points if len(points) != 1 else [*points, (points[0][0] + 1, points[0][1])]
