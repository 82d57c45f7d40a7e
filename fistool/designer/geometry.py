"""Where a term stands, and how to move it: by a handle, into another shape, or with its range."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import fistool
from fistool.model import FIS, Term, Variable
from fistool.model.shapes import EVERY_SHAPE, POLYLINE, SHAPES, Params, Role
from fistool.plot.views import span

_FALLING = ("zmf", "linzmf")
#: A bell has the handle of its exponent where (1 - degree) / degree is this, which is at the degree 0.8.
_BELL_ODDS = 1 / 4


def roles(term: Term) -> dict[str, Role]:
    """Each parameter by name. A user's own shape and a linear term have none that are known."""
    if term.shape == POLYLINE:
        pair = {"x": Role.POSITION, "y": Role.EXPONENT}
        return {f"{name}{at + 1}": role for at in range(len(term.params) // 2) for name, role in pair.items()}
    if term.shape == "constant":
        return {"constant": Role.POSITION}
    return EVERY_SHAPE[term.shape].params if term.shape in EVERY_SHAPE else {}


def _tidy(value: float) -> float:
    """Without the noise of binary arithmetic, as in 0.30000000000000004."""
    return float(f"{value:.12g}") + 0.0


def placed(shape: str, centre: float, half_width: float, falls: bool = False) -> Params:
    """Round parameters for a shape at this place. One with a single side has that side there."""
    entry, slope = SHAPES[shape], 4 / half_width
    if entry.grid:
        values = entry.grid(centre, half_width, slope)
    elif shape == "sigmf":
        values = (-slope if falls else slope) / 2, centre
    else:
        values = centre - half_width, centre + half_width
    decimals = max(3 - math.floor(math.log10(half_width)), 0)
    return tuple(
        float(f"{value:.4g}") if role is Role.SLOPE else round(float(value), decimals) + 0.0
        for value, role in zip(values, entry.params.values(), strict=True)
    )


def _falls(term: Term) -> bool:
    return term.shape in _FALLING or (term.shape == "sigmf" and term.params[0] < 0)


def _profile(fis: FIS, term: Term, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Degrees from 0 to 1 along the range, or around the term if it lies outside."""
    corners = np.array(term.corners or [low])
    for start, end in (low, high), (min(low, corners.min()), max(high, corners.max())):
        x = np.union1d(np.linspace(start, end, 801), corners.clip(start, end))
        degrees = fistool.membership(fis, term, x)
        if degrees.max() > 0.01:
            return x, degrees / degrees.max()
    return x, np.ones(len(x))


def reshaped(fis: FIS, variable: Variable, term: Term, shape: str) -> Params:
    """Parameters for another shape in about the same place. A shoulder keeps its side, if the shape allows."""
    low, high = span(variable)
    x, degrees = _profile(fis, term, low, high)
    left, right = x[degrees >= 0.5][[0, -1]]
    top, least = x[degrees >= 0.95][[0, -1]], (high - low) / 100
    at_low, at_high = degrees[0] >= 0.5, degrees[-1] >= 0.5
    if SHAPES[shape].grid:
        if degrees[0] >= 0.95 and not at_high:
            centre = x[0]
        elif degrees[-1] >= 0.95 and not at_low:
            centre = x[-1]
        else:
            centre = top.mean()
        return placed(shape, centre, max(right - centre, centre - left, least))
    leans_low = at_low if at_low != at_high else top.mean() < (low + high) / 2
    falls = leans_low if shape == "sigmf" else shape in _FALLING
    edge, reach = (right, right - top[1]) if falls else (left, top[0] - left)
    return placed(shape, edge, max(reach / 0.9, least), falls)


def _centre(fis: FIS, variable: Variable, term: Term) -> float:
    if term.shape == "constant":
        return term.params[0]
    x, degrees = _profile(fis, term, *span(variable))
    return float(np.trapezoid(x * degrees, x) / np.trapezoid(degrees, x))


def can_place(term: Term) -> bool:
    return term.shape in SHAPES or term.shape == "constant"


def order(fis: FIS, variable: Variable) -> list[int]:
    """The positions of the terms that can be placed, from the lowest along the range to the highest."""
    movable = [at for at, term in enumerate(variable.terms) if can_place(term)]
    return sorted(movable, key=lambda at: _centre(fis, variable, variable.terms[at]))


def spread(fis: FIS, variable: Variable) -> list[Term]:
    """The terms at even steps, in the order in which they stand along the range. Others keep their place."""
    (low, high), terms, places = span(variable), list(variable.terms), order(fis, variable)
    centres = np.linspace(low, high, len(places)).tolist() if len(places) != 1 else [(low + high) / 2]
    half_width = (high - low) / (2 * (len(places) - 1) if len(places) > 1 else 4)
    for at, centre in zip(places, centres, strict=True):
        term = terms[at]
        if term.shape == "constant":
            terms[at] = replace(term, params=(_tidy(centre),))
            continue
        if not SHAPES[term.shape].grid:
            centre += half_width if _falls(term) else -half_width
        terms[at] = replace(term, params=placed(term.shape, centre, half_width, _falls(term)))
    return terms


def mapped(term: Term, scale: float, offset: float) -> Term:
    """The term of a variable whose x has become scale * x + offset."""
    if term.shape == "linear":
        return replace(term, params=(*(scale * each for each in term.params[:-1]), scale * term.params[-1] + offset))

    def moved(value: float, role: Role) -> float:
        factor = {Role.SLOPE: 1 / scale, Role.EXPONENT: 1}.get(role, scale)
        new = factor * value + offset if role is Role.POSITION else factor * value
        if new == value:
            return value
        return 0.0 if abs(new) < 1e-12 * abs(factor * value) else _tidy(new)

    return replace(term, params=tuple(map(moved, term.params, roles(term).values()))) if roles(term) else term


class Handle(NamedTuple):
    """A point on a term's curve that sets one parameter."""

    parameter: int
    name: str
    x: float


def _anchor(term: Term, at: int) -> float:
    """The position that a width, a slope or an exponent is measured from: the next one, or else the last."""
    places = [place for place, role in enumerate(roles(term).values()) if role is Role.POSITION]
    return term.params[next((place for place in places if place > at), places[-1])]


def _side(name: str) -> int:
    """On which side of its centre a width has its handle: only the first half of a gauss2mf opens to the left."""
    return -1 if name == "sigma1" else 1


def handles(term: Term) -> list[Handle]:
    """A handle for each parameter that can be dragged."""
    found = []
    for at, ((name, role), value) in enumerate(zip(roles(term).items(), term.params, strict=False)):
        if role is Role.POSITION:
            found.append(Handle(at, name, value))
        elif role is Role.WIDTH and term.shape in SHAPES:
            found.append(Handle(at, name, _anchor(term, at) + _side(name) * abs(value)))
        elif role is Role.SLOPE and value:
            found.append(Handle(at, name, _anchor(term, at) + 2 / value))
        elif term.shape == "gbellmf" and value > 0:
            found.append(Handle(at, name, _anchor(term, at) - abs(term.params[0]) * _BELL_ODDS ** (0.5 / value)))
    return found


def step_along(variable: Variable) -> float:
    """A round step, of which a few hundred span the range."""
    low, high = span(variable)
    unit = 10.0 ** math.floor(math.log10((high - low) / 200))
    return _tidy(max(each * unit for each in (1, 2, 5) if each * unit <= (high - low) / 199.9))


def _neighbours(term: Term, at: int) -> Sequence[float]:
    """How far a position may go down and up: corners that were in order stay so."""
    places = [place for place, role in enumerate(roles(term).values()) if role is Role.POSITION]
    value, rank = term.params[at], places.index(at)
    lows, highs = ([term.params[place] for place in side] for side in (places[:rank], places[rank + 1 :]))
    return (
        max((each for each in lows if each <= value), default=-math.inf),
        min((each for each in highs if each >= value), default=math.inf),
    )


def _free_corner(term: Term, at: int, by: float, step: float) -> int:
    """Of the corners that lie on this one, as at a shoulder, the one that is free to move in this direction."""
    places = [place for place, role in enumerate(roles(term).values()) if role is Role.POSITION]
    if at not in places or term.shape == POLYLINE:  # a polyline's points have handles at different heights
        return at
    stacked = [place for place in places if round(term.params[place] / step) == round(term.params[at] / step)]
    return stacked[0] if by < 0 else stacked[-1]


def dragged(term: Term, parameter: int | None, by: float, step: float) -> Params:
    """The parameters after one handle, or with None the whole term, has moved this far, to the nearest step."""
    if parameter is None:
        return mapped(term, 1, round(by / step) * step).params
    parameter = _free_corner(term, parameter, by, step)
    (handle,) = (each for each in handles(term) if each.parameter == parameter)
    x, old = round((handle.x + by) / step) * step, term.params[parameter]
    role, offset = roles(term)[handle.name], x - _anchor(term, parameter)
    if role is Role.POSITION:
        low, high = _neighbours(term, parameter)
        value = min(max(_tidy(x), low), high)
    elif role is Role.WIDTH:
        value = _tidy(max(_side(handle.name) * offset, step))
    elif role is Role.SLOPE:
        value = _tidy(math.copysign(2 / max(offset * math.copysign(1, old), step), old))
    else:
        value = _tidy(math.log(_BELL_ODDS) / 2 / math.log(min(max(-offset / abs(term.params[0]), 0.05), 0.98)))
    return (*term.params[:parameter], value, *term.params[parameter + 1 :])
