"""Restating clipping and defuzzifiers for a format that lacks them: exactly if possible, and otherwise with a Loss."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fistool.errors import excerpt
from fistool.formats.foreign.shapes import point_list
from fistool.formats.written import Loss
from fistool.model import FIS, Array, Term, Variable, shapes
from fistool.model.shapes import EVERY_SHAPE, on_arrays

#: The points of the line that stands in for a curve.
_CURVE_POINTS = 201


def degrees(term: Term, x: Array) -> Array:
    if term.shape == shapes.POLYLINE:
        return term.height * shapes.degrees(x, term.params)
    shape = EVERY_SHAPE[term.shape]
    with np.errstate(all="ignore"):
        return term.height * on_arrays(shape.formula, ("x", *shape.params))(x, *np.array(term.params))


def places_on(variable: Variable, term: Term) -> Array:
    """Even steps over the range, and the term's corners within it."""
    return np.union1d(np.linspace(*variable.range, _CURVE_POINTS), np.clip(term.corners, *variable.range))


def _flat_outside(term: Term, low: float, high: float) -> Term | None:
    """The term that gives an input the degree of its clipped value, if it is made of straight lines."""
    points = shapes.points_of(term.shape, term.params, term.height)
    if points is None:
        return None
    if low < points[0][0] and points[-1][0] < high:
        return term
    first, last = degrees(term, np.array([low, high])).tolist()
    # Of an upright edge at an end of the range, only the side that faces inward is left.
    at_low, at_high = ([point for point in points if point[0] == end] for end in (low, high))
    inside = [*at_low[-1:], *(point for point in points if low < point[0] < high), *at_high[:1]]
    return point_list(term.name, [low, first, *(number for point in inside for number in point), high, last])


def without_clipping(fis: FIS, losses: list[Loss], can_hold: Callable[[Term], bool] = lambda _: True) -> FIS:
    """The system with no clipped variable.

    A term with straight sides is made flat outside the range instead, unless the format `can_hold` it only as it is.
    """
    slopes = [term.params[:-1] for output in fis.outputs for term in output.terms if term.shape == "linear"]

    def flattened(term: Term, variable: Variable) -> Term | None:
        flat = None if fis.is_type2 or variable.categorical else _flat_outside(term, *variable.range)
        return None if flat and can_hold(term) and not can_hold(flat) else flat

    def freed(variable: Variable, terms: Sequence[Term | None], is_exact: bool) -> Variable:
        if not is_exact:
            losses.append(Loss("clipping", f"the clipping of {excerpt(variable.name)} to its range"))
        return replace(variable, clip=False, terms=tuple(a or b for a, b in zip(terms, variable.terms, strict=True)))

    inputs, outputs = list(fis.inputs), list(fis.outputs)
    for at, variable in enumerate(inputs):
        if variable.clip:
            terms = [flattened(term, variable) for term in variable.terms]
            inputs[at] = freed(variable, terms, all(terms) and not any(own[at] for own in slopes))
    for at, variable in enumerate(outputs):
        if variable.clip:
            outputs[at] = freed(variable, variable.terms, stays_in_range(fis, at))
    return fis.replace(inputs=inputs, outputs=outputs, rules=fis.rules)


def stays_in_range(fis: FIS, output: int) -> bool:
    """Whether an output can never leave its range, so that clipping it changes nothing."""
    if fis.type == "mamdani":
        return True
    (low, high), terms = fis.outputs[output].range, fis.outputs[output].terms
    values = [term.params[0] if term.shape == "constant" else np.nan for term in terms]
    values += [0.0] * (fis.defuzz_method != "cogs" and not all(rule.conclusions[output] for rule in fis.rules))
    return fis.defuzz_method != "wtsum" and all(low <= value <= high for value in values)


def by_place(fis: FIS, variable: Variable, losses: list[Loss]) -> str:
    """The defuzzifier for a program that chooses a maximum by its place, where MATLAB chooses by its magnitude."""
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
