"""The table of membership shapes, even partitions of a range, and terms that are lists of points.

To add a shape, add a row to `_TABLE`. `_from_formula` makes a row from a name, the parameters and a formula.

A formula is a Python expression that uses numbers, its arguments, + - * / **, single comparisons,
`a if test else b`, and ARRAY_FUNCTIONS. One for a logarithm may also use `log` and `inf`. Array code, derivatives and
exported code are all made from its syntax tree. Formulas come from fistool's own tables, never from a user's file.
"""

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from itertools import chain, groupby, pairwise
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "cos": np.cos,
    "exp": np.exp,
    "max": np.maximum,
    "min": np.minimum,
    "where": np.where,
}


def parse(formula: str) -> ast.expr:
    """A fresh syntax tree, which the caller may rewrite."""
    return ast.parse(formula, mode="eval").body


class _SelectByElement(ast.NodeTransformer):
    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return ast.Call(ast.Name("where"), [node.test, node.body, node.orelse], [])


@cache
def on_arrays(formula: str, arguments: Sequence[str]) -> Callable[..., Array]:
    """The formula as a NumPy function. Both branches of a choice are computed: silence np.errstate."""
    body = ast.unparse(_SelectByElement().visit(parse(formula)))
    return eval(f"lambda {', '.join(arguments)}: {body}", dict(ARRAY_FUNCTIONS))


Params = tuple[float, ...]


class Role(Enum):
    """How a parameter follows a change of the variable's units."""

    POSITION = "position"  # shifts and scales with x
    WIDTH = "width"  # scales with x, and may not be zero
    SLOPE = "slope"  # scales inversely
    EXPONENT = "exponent"  # has no unit


@dataclass(frozen=True)
class Shape:
    name: str
    #: Parameter names in MATLAB's order, each with its role.
    params: dict[str, Role]
    #: The degree of x, as a formula. At a corner, the branch that holds the point gives the derivative.
    formula: str
    #: The scikit-fuzzy call, (x, *params) -> degrees, for a 1-D x without NaN.
    degrees: Callable[..., Array]
    #: Whether `degrees` also takes a 2-D x with columns of parameters, one row per term.
    broadcasts: bool = False
    #: Whether the degree is 0 below the first parameter and above the last.
    bounded: bool = False
    #: Runs of parameters that may not decrease.
    ordered: tuple[str, ...] = ()
    #: Parameters in MATLAB's grid partition, from the centre, half the spacing and the sigmoids' slope.
    grid: Callable[[float, float, float], Params] | None = None
    #: A type-2 term's lower shape and parameters, from (*params, left lag, right lag) as numbers or arrays.
    lower: Callable[..., tuple[str, Params]] | None = None
    #: For a shape with tails: the degree's logarithm, in a form that holds where the degree itself would underflow.
    log_formula: str | None = None
    #: False for the shapes that come from other programs.
    in_matlab: bool = True
    #: The landmarks on the axis, from (*params), for a shape whose position parameters are not all of them.
    landmarks: Callable[..., Params] | None = None

    def corners(self, values: Params) -> Params:
        """The landmarks on the axis of a term with these parameters."""
        if self.landmarks:
            return self.landmarks(*values)
        return tuple(value for value, role in zip(values, self.params.values(), strict=True) if role is Role.POSITION)

    def fault(self, values: Sequence[float]) -> str | None:
        """What these parameters should have been, for an error message, or None if they are valid."""
        if len(values) != len(self.params):
            return f"{len(self.params)} parameters [{' '.join(self.params)}]"
        named = dict(zip(self.params, values, strict=True))
        for run in self.ordered:
            if any(named[low] > named[high] for low, high in pairwise(run.split())):
                return f"[{' '.join(self.params)}] with {' <= '.join(run.split())}"
        for name, role in self.params.items():
            if role is Role.WIDTH and named[name] == 0:
                return f"[{' '.join(self.params)}] with {name} not 0"
        return None


@cache
def _fuzz() -> ModuleType:
    # scikit-fuzzy pulls in much of SciPy, which reading and writing files do not need.
    import skfuzzy.membership

    return skfuzzy.membership


def _trimf(x: Array, *corners: float) -> Array:
    return _fuzz().trimf(x, np.array(corners))  # it unpacks an array in a third of the time of a tuple


def _rise(x: Array, a: float, b: float) -> Array:
    return _trimf(x, a, b, b) + (x > b)


def _fall(x: Array, c: float, d: float) -> Array:
    return _trimf(x, c, c, d) + (x < c)


def _trapmf(x: Array, a: float, b: float, c: float, d: float) -> Array:
    # Two edges, since scikit-fuzzy's trapmf refuses b > c and is slower. A shoulder mostly needs just one.
    if b <= x.min(initial=np.inf):
        return _fall(x, c, d)
    if c >= x.max():
        return _rise(x, a, b)
    return np.minimum(_rise(x, a, b), _fall(x, c, d))


def _smf(x: Array, a: float, b: float) -> Array:
    return _fuzz().smf(x, a, b) if a < b else (x >= (a + b) / 2).astype(float)


def _zmf(x: Array, a: float, b: float) -> Array:
    return _fuzz().zmf(x, a, b) if a < b else (x <= (a + b) / 2).astype(float)


def _gauss2mf(x: Array, sigma1: float, c1: float, sigma2: float, c2: float) -> Array:
    if np.all((sigma1 == sigma2) & (c1 == c2)):  # as in most lower functions of type-2 terms
        return _fuzz().gaussmf(x, c1, sigma1)
    # Two half bells, since scikit-fuzzy's gauss2mf refuses c1 > c2.
    return _fuzz().gaussmf(np.minimum(x, c1), c1, sigma1) * _fuzz().gaussmf(np.maximum(x, c2), c2, sigma2)


def _toward(foot: Any, shoulder: Any, lag: Any) -> Any:
    """The foot, moved by the fraction `lag` of the way to the shoulder."""
    moved = foot + lag * (shoulder - foot)
    return np.where(foot <= shoulder, np.minimum(moved, shoulder), np.maximum(moved, shoulder))[()]


def _lower_gaussian(sigma: Any, c: Any, left: Any, right: Any) -> tuple[str, Params]:
    # The lower bell is at 0.01 where the upper one is at the lag, but is never the wider of the two.
    first, second = sigma * np.sqrt(np.log(np.clip([left, right], 0.01, 1 - 1e-12)) / np.log(0.01))
    return "gauss2mf", (first, c, second, c)


def _log_logistic(u: str) -> str:
    return f"(min({u}, 0) - log(1 + exp(-abs({u}))))"


def _logistic(a: str, c: str) -> str:
    return f"(1 / (1 + exp(-{a} * (x - {c}))))"


def _s_curve(a: str, b: str) -> str:
    return (
        f"((0 if x <= {a} else 2 * ((x - {a}) / ({b} - {a})) ** 2 if x < ({a} + {b}) / 2"
        f" else 1 - 2 * ((x - {b}) / ({b} - {a})) ** 2 if x < {b} else 1)"
        f" if {a} < {b} else 1 if x >= ({a} + {b}) / 2 else 0)"
    )


def _z_curve(a: str, b: str) -> str:
    return (
        f"((1 if x <= {a} else 1 - 2 * ((x - {a}) / ({b} - {a})) ** 2 if x < ({a} + {b}) / 2"
        f" else 2 * ((x - {b}) / ({b} - {a})) ** 2 if x < {b} else 0)"
        f" if {a} < {b} else 1 if x <= ({a} + {b}) / 2 else 0)"
    )


def _positions(names: str) -> dict[str, Role]:
    return dict.fromkeys(names.split(), Role.POSITION)


def _plateau(c: float, h: float, _: float) -> Params:
    return c - 1.4 * h, c - 0.6 * h, c + 0.6 * h, c + 1.4 * h


def _from_formula(name: str, params: dict[str, Role], formula: str, **more: Any) -> Shape:
    """A shape that neither MATLAB nor scikit-fuzzy has, so that its formula gives the degrees."""

    def degrees(x: Array, *values: Any) -> Array:
        return on_arrays(formula, ("x", *params))(x, *map(np.asarray, values))

    return Shape(name, params, formula, degrees, broadcasts=True, in_matlab=False, **more)


_RISE = "(1 if x >= b else (x - a) / (b - a) if x >= a else 0)"
_LOG_GAUSSIAN = "-(x - c) ** 2 / (2 * sigma ** 2)"
_LOG_HALF_GAUSSIANS = "-min(x - c1, 0) ** 2 / (2 * sigma1 ** 2) - max(x - c2, 0) ** 2 / (2 * sigma2 ** 2)"
_U, _V = "a1 * (x - c1)", "a2 * (x - c2)"
_HALF_HEIGHT = math.sqrt(2 * math.log(2))
_TWO_SIGMOIDS = {"a1": Role.SLOPE, "c1": Role.POSITION, "a2": Role.SLOPE, "c2": Role.POSITION}

_CENTRE_AND_WIDTH = {"c": Role.POSITION, "w": Role.WIDTH}
_LOG_SPIKE = "-abs(10 * (x - c) / w)"

_TABLE = (
    Shape(
        "trimf",
        _positions("a b c"),
        "0 if x < a else ((x - a) / (b - a) if a < b else 1) if x <= b else (c - x) / (c - b) if x <= c else 0",
        _trimf,
        bounded=True,
        ordered=("a b c",),
        grid=lambda c, h, _: (c - 2 * h, c, c + 2 * h),
        lower=lambda a, b, c, left, right: ("trimf", (_toward(a, b, left), b, _toward(c, b, right))),
    ),
    Shape(
        "trapmf",
        _positions("a b c d"),
        f"min({_RISE}, 1 if x <= c else (d - x) / (d - c) if x <= d else 0)",
        _trapmf,
        bounded=True,
        ordered=("a b", "c d"),
        grid=_plateau,
        lower=lambda a, b, c, d, left, right: ("trapmf", (_toward(a, b, left), b, c, _toward(d, c, right))),
    ),
    Shape(
        "gaussmf",
        {"sigma": Role.WIDTH, "c": Role.POSITION},
        f"exp({_LOG_GAUSSIAN})",
        lambda x, sigma, c: _fuzz().gaussmf(x, c, sigma),
        broadcasts=True,
        grid=lambda c, h, _: (h / _HALF_HEIGHT, c),
        lower=_lower_gaussian,
        log_formula=_LOG_GAUSSIAN,
    ),
    Shape(
        "gauss2mf",
        {"sigma1": Role.WIDTH, "c1": Role.POSITION, "sigma2": Role.WIDTH, "c2": Role.POSITION},
        f"exp({_LOG_HALF_GAUSSIANS})",
        _gauss2mf,
        broadcasts=True,
        grid=lambda c, h, _: (0.4 * h / _HALF_HEIGHT, c - 0.6 * h, 0.4 * h / _HALF_HEIGHT, c + 0.6 * h),
        log_formula=_LOG_HALF_GAUSSIANS,
    ),
    Shape(
        "gbellmf",
        {"a": Role.WIDTH, "b": Role.EXPONENT, "c": Role.POSITION},
        "1 / (1 + abs((x - c) / a) ** (2 * b))",
        lambda x, a, b, c: _fuzz().gbellmf(x, a, b, c),
        broadcasts=True,
        grid=lambda c, h, _: (h, 2.0, c),
        log_formula=f"{_log_logistic('-2 * b * log(abs((x - c) / a))')} if b != 0 else log(0.5)",
    ),
    Shape(
        "sigmf",
        {"a": Role.SLOPE, "c": Role.POSITION},
        _logistic("a", "c"),
        lambda x, a, c: _fuzz().sigmf(x, c, a),
        broadcasts=True,
        log_formula=_log_logistic("a * (x - c)"),
    ),
    Shape(
        "dsigmf",
        _TWO_SIGMOIDS,
        f"abs({_logistic('a1', 'c1')} - {_logistic('a2', 'c2')})",
        lambda x, a1, c1, a2, c2: np.abs(_fuzz().dsigmf(x, c1, a1, c2, a2)),
        broadcasts=True,
        grid=lambda c, h, slope: (slope, c - h, slope, c + h),
        # For u > v, the difference of the two sigmoids L is L(u) L(-v) (1 - exp(v - u)).
        log_formula=f"{_log_logistic(f'max({_U}, {_V})')} + {_log_logistic(f'-min({_U}, {_V})')}"
        f" + log(1 - exp(-abs({_U} - {_V})))",
    ),
    Shape(
        "psigmf",
        _TWO_SIGMOIDS,
        f"{_logistic('a1', 'c1')} * {_logistic('a2', 'c2')}",
        lambda x, a1, c1, a2, c2: _fuzz().psigmf(x, c1, a1, c2, a2),
        broadcasts=True,
        grid=lambda c, h, slope: (slope, c - h, -slope, c + h),
        log_formula=f"{_log_logistic(_U)} + {_log_logistic(_V)}",
    ),
    Shape("smf", _positions("a b"), _s_curve("a", "b"), _smf),
    Shape("zmf", _positions("a b"), _z_curve("a", "b"), _zmf),
    Shape(
        "pimf",
        _positions("a b c d"),
        f"{_s_curve('a', 'b')} * {_z_curve('c', 'd')}",
        lambda x, a, b, c, d: _smf(x, a, b) * _zmf(x, c, d),
        grid=_plateau,
    ),
    Shape(
        "linsmf",
        _positions("a b"),
        _RISE,
        _rise,
        ordered=("a b",),
        lower=lambda a, b, left, _: ("linsmf", (_toward(a, b, left), b)),
    ),
    Shape(
        "linzmf",
        _positions("a b"),
        "0 if x >= b else (b - x) / (b - a) if x >= a else 1",
        lambda x, a, b: _fall(x, a, b) if a < b else (x < a).astype(float),
        ordered=("a b",),
        lower=lambda a, b, _, right: ("linzmf", (a, _toward(b, a, right))),
    ),
    _from_formula(
        "cosinemf",
        _CENTRE_AND_WIDTH,
        f"(1 + cos({2 * math.pi} * (x - c) / w)) / 2 if abs((x - c) / w) < 0.5 else 0",
        landmarks=lambda c, w: (c - w / 2, c, c + w / 2),
    ),
    _from_formula("spikemf", _CENTRE_AND_WIDTH, f"exp({_LOG_SPIKE})", log_formula=_LOG_SPIKE),
    _from_formula("dsigposmf", _TWO_SIGMOIDS, f"max({_logistic('a1', 'c1')} - {_logistic('a2', 'c2')}, 0)"),
    # A half at a, and 1 from b onward.
    _from_formula("concavemf", _positions("a b"), "(b - a) / (2 * b - a - x) if (b - x) * (b - a) > 0 else 1"),
    # A quarter of an ellipse: 0 up to a, and 1 from b onward.
    _from_formula(
        "arcmf",
        _positions("a b"),
        "max(1 - ((x - b) / (b - a)) ** 2, 0) ** 0.5 if (b - x) * (b - a) > 0 else 1",
    ),
    _from_formula(
        "semiellipsemf",
        _positions("a b"),
        "2 * ((x - a) * (b - x)) ** 0.5 / abs(b - a) if (x - a) * (b - x) > 0 else 0",
    ),
)

EVERY_SHAPE: dict[str, Shape] = {shape.name: shape for shape in _TABLE}

#: MATLAB's shapes, which are those that fistool places and trains. A term of another shape keeps its parameters.
SHAPES = {name: shape for name, shape in EVERY_SHAPE.items() if shape.in_matlab}

#: What a Sugeno output has in place of shapes.
CONSEQUENTS = ("constant", "linear")


# Terms at even steps along a range.


#: The shapes that have a centre to place, and the Sugeno constant.
PARTITION_SHAPES = (*(name for name, shape in SHAPES.items() if shape.grid), "constant")

_INTENSIFIERS = ("", "very_", "extremely_")


def level_names(count: int) -> list[str]:
    """Words from low to high, or numbered levels where there are too few words."""
    if count // 2 > len(_INTENSIFIERS):
        return [f"level{number}" for number in range(1, count + 1)]
    degrees = _INTENSIFIERS[: count // 2]
    middle = ["medium"] if count % 2 else []
    return [*(f"{each}low" for each in reversed(degrees)), *middle, *(f"{each}high" for each in degrees)]


def even_parameters(shape: str, low: float, high: float, count: int) -> list[Params]:
    """MATLAB's grid partition: the outer terms peak at the ends of the range, and neighbours cross at about 0.5."""
    centres = np.linspace(low, high, count).tolist() if count > 1 else [low / 2 + high / 2]
    place = SHAPES[shape].grid if shape in SHAPES else None
    if place is None:
        return [(centre,) for centre in centres]
    half_step, slope = (high - low) / max(2 * (count - 1), 1), 10 * count / (high - low)
    return [place(centre, half_step, slope) for centre in centres]


# Terms that are a list of points, [x1 y1 x2 y2 ...], joined by straight lines and flat past both ends.


#: The shape's name, which is fuzzylite's. It has no row in the table of shapes, as it has no fixed parameters.
POLYLINE = "discretemf"

Point = tuple[float, float]

#: The degrees at the corners of the shapes that are made of straight lines.
_CORNERS = {"trimf": (0, 1, 0), "trapmf": (0, 1, 1, 0), "linsmf": (0, 1), "linzmf": (1, 0)}


def polyline_fault(params: Sequence[float]) -> str | None:
    """What a point list's parameters should have been, for an error message, or None if they are valid."""
    if not params or len(params) % 2:
        return "pairs of numbers [x1 y1 x2 y2 ...]"
    if any(a > b for a, b in pairwise(params[::2])):
        return "points in the order of rising x"
    return None if all(0 <= y <= 1 for y in params[1::2]) else "degrees from 0 to 1"


def polyline_degrees(x: Array, params: Sequence[float]) -> Array:
    """The degrees of x in a point list. On a vertical edge that is the top, as for trimf and trapmf."""
    xs, ys = np.array(params[::2]), np.array(params[1::2])
    found = np.interp(x, xs, ys)
    for edge in xs[1:][xs[1:] == xs[:-1]]:
        found[x == edge] = ys[xs == edge].max()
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
    if shape == "linzmf" and params[0] == params[1]:  # the one shape that is 0 on its vertical edge
        return slanted([(params[0], height), (params[0], 0.0)], min)
    if shape in ("smf", "zmf") and params[0] >= params[1]:  # a step
        edge = (params[0] + params[1]) / 2
        return [(edge, 0.0), (edge, height)] if shape == "smf" else [(edge, height), (edge, 0.0)]
    corners = _CORNERS.get(shape)
    return [(x, y * height) for x, y in zip(params, corners, strict=True)] if corners else None


def slanted(points: Sequence[Point], on_edge: Callable[[list[float]], float]) -> list[Point]:
    """The points with each vertical edge tilted by a rounding error, so that all programs give it the same degree.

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
    """The points without those that lie on a straight line between their neighbours, or on a flat end."""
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
    flat = tuple(chain.from_iterable(points))
    if polyline_fault(flat):
        return POLYLINE, flat, 1.0  # for Term to refuse
    xs, ys = zip(*_corners(points), strict=True)
    for shape, corners in _CORNERS.items():
        if max(ys) and ys == tuple(max(ys) * corner for corner in corners):
            # A vertical linzmf is 0 at its edge.
            return "zmf" if shape == "linzmf" and xs[0] == xs[1] else shape, xs, max(ys)
    return POLYLINE, tuple(chain.from_iterable(zip(xs, ys, strict=True))), 1.0
