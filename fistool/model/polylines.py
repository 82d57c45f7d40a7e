"""Terms that are a list of points, [x1 y1 x2 y2 ...], joined by straight lines and flat past both ends."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

import numpy as np

from fistool.model.formula import Array

#: The shape's name, which is fuzzylite's. It has no row in the table of shapes, as it has no fixed parameters.
POLYLINE = "discretemf"

Point = tuple[float, float]

#: The degrees at the corners of the shapes that are made of straight lines.
_CORNERS = {"trimf": (0, 1, 0), "trapmf": (0, 1, 1, 0), "linsmf": (0, 1), "linzmf": (1, 0)}


def fault(params: Sequence[float]) -> str | None:
    """What is wrong with these parameters, if anything."""
    if not params or len(params) % 2:
        return "pairs of numbers [x1 y1 x2 y2 ...]"
    if any(a > b for a, b in pairwise(params[::2])):
        return "points in the order of rising x"
    return None if all(0 <= y <= 1 for y in params[1::2]) else "degrees from 0 to 1"


def degrees(x: Array, params: Sequence[float]) -> Array:
    """At an upright edge the degree is the highest, as it is for trimf and trapmf."""
    xs, ys = np.array(params[::2]), np.array(params[1::2])
    found = np.interp(x, xs, ys)
    for upright in xs[1:][xs[1:] == xs[:-1]]:
        found[x == upright] = ys[xs == upright].max()
    return found


def points_of(shape: str, params: Sequence[float], height: float = 1.0) -> list[Point] | None:
    """A term as points, if it is made of straight lines."""
    if shape == POLYLINE:
        return [(x, y * height) for x, y in zip(params[::2], params[1::2], strict=True)]
    if shape == "trapmf" and params[1] > params[2]:  # the edges cross below 1
        a, b, c, d = params
        top = (d - a) / (b - a + d - c) if a < d else 0.0
        if a < b and c < d and a < d:
            return [(a, 0.0), (a + top * (b - a), top * height), (d, 0.0)]
        if a > d:
            return [(a, 0.0)]
        return [(a, 0.0), (a if a == b else d, height * (d - a) / (d - c if a == b else b - a)), (d, 0.0)]
    if shape == "linzmf" and params[0] == params[1]:  # the one shape that is 0 on its upright edge
        return slanted([(params[0], height), (params[0], 0.0)], min)
    corners = _CORNERS.get(shape)
    return [(x, y * height) for x, y in zip(params, corners, strict=True)] if corners else None


def slanted(points: Sequence[Point], on_edge: Callable[[list[float]], float]) -> list[Point]:
    """The points with each upright edge tilted by a rounding error, so that no program can doubt the degree on it.

    `on_edge` chooses that degree among those of the edge's points.
    """
    # Not the next number after x: beside 0, that would make a slope too steep for a float.
    gap = math.ulp(max(abs(x) for x, _ in points) or 1.0)
    result: list[Point] = []
    for x, edge in groupby(points, key=lambda point: point[0]):
        ys = [y for _, y in edge]
        y = on_edge(ys)
        if ys[0] != y and not (result and result[-1][0] >= x - gap):
            result.append((x - gap, ys[0]))
        while result and result[-1][0] >= x:
            result.pop()
        result += [(x, y)] if ys[-1] == y else [(x, y), (x + gap, ys[-1])]
    return result


def _corners(points: Sequence[Point]) -> list[Point]:
    """Without the points that change nothing, but for rounding."""
    kept: list[Point] = []
    for x, y in points:
        while len(kept) > 1 and kept[-2][0] < kept[-1][0] < x:
            (x0, y0), (x1, y1) = kept[-2:]
            if abs(y0 + (y - y0) * (x1 - x0) / (x - x0) - y1) > 1e-12 * max(y0, y1, y):
                break
            kept.pop()
        if not kept or kept[-1] != (x, y):
            kept.append((x, y))
    for end, neighbour in (0, 1), (-1, -2):
        while len(kept) > 1 and kept[end][1] == kept[neighbour][1]:
            del kept[end]
    return kept


def simplest(points: Sequence[Point]) -> tuple[str, tuple[float, ...], float]:
    """The shape, parameters and height of a term through these points: one of MATLAB's shapes if that is exact."""
    if fault(flat := tuple(number for point in points for number in point)):
        return POLYLINE, flat, 1.0  # for Term to refuse
    xs, ys = zip(*_corners(points), strict=True)
    for shape, corners in _CORNERS.items():
        if max(ys) and ys == tuple(max(ys) * corner for corner in corners):
            # An upright linzmf is 0 at its edge.
            return "zmf" if shape == "linzmf" and xs[0] == xs[1] else shape, xs, max(ys)
    return POLYLINE, tuple(number for point in zip(xs, ys, strict=True) for number in point), 1.0
