"""What FLL and FCL files call operators, defuzzifiers and shapes, and how they write names and numbers.

Each table maps a file's word to the model's name. Where several words mean the same, the first is the one written.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from fistool.errors import ModelError, excerpt, listing, suggestion, warn
from fistool.model import Term, shapes
from fistool.model.shapes import Params
from fistool.model.values import distinct_words, identifier

FLL_NORMS = {
    "Minimum": "min",
    "AlgebraicProduct": "prod",
    "BoundedDifference": "bounded_difference",
    "DrasticProduct": "drastic_product",
    "EinsteinProduct": "einstein_product",
    "HamacherProduct": "hamacher_product",
}
FLL_CONORMS = {
    "Maximum": "max",
    "AlgebraicSum": "probor",
    "UnboundedSum": "sum",
    "BoundedSum": "bounded_sum",
    "NormalizedSum": "bounded_sum",
    "DrasticSum": "drastic_sum",
    "EinsteinSum": "einstein_sum",
    "HamacherSum": "hamacher_sum",
}
FLL_DEFUZZIFIERS = {
    "Centroid": "centroid",
    "Bisector": "bisector",
    "MeanOfMaximum": "mom_first",
    "SmallestOfMaximum": "leftmost",
    "LargestOfMaximum": "rightmost",
    "WeightedAverage": "cogs",
    "WeightedSum": "wtsum",
}

#: The standard's three pairs of AND and OR, and jFuzzyLogic's two more. Its last pair is of two families.
FCL_NORMS = {
    "MIN": "min",
    "PROD": "prod",
    "BDIF": "bounded_difference",
    "DMIN": "drastic_product",
    "HAMACHER": "hamacher_product",
}
FCL_CONORMS = {"MAX": "max", "ASUM": "probor", "BSUM": "bounded_sum", "DMAX": "drastic_sum", "EINSTEIN": "einstein_sum"}
_PAIRS = dict(zip(FCL_NORMS.values(), FCL_CONORMS.values(), strict=True))
#: The OR that goes with each AND, and the AND that goes with each OR.
FCL_PARTNERS = _PAIRS | {conorm: norm for norm, conorm in _PAIRS.items()}
FCL_ACCUMULATIONS = {"MAX": "max", "BSUM": "bounded_sum", "SUM": "sum", "PROBOR": "probor"}
FCL_DEFUZZIFIERS = {
    "COG": "centroid",
    "COA": "bisector",
    "MM": "mom",
    "LM": "leftmost",
    "RM": "rightmost",
    "COGS": "cogs",
    "COGF": "cogs",
}

#: With fuzzylite's additions.
EVERY_FCL_NORM = FCL_NORMS | {"DPROD": "drastic_product", "HPROD": "hamacher_product", "EPROD": "einstein_product"}
EVERY_FCL_CONORM = (FCL_CONORMS | FCL_ACCUMULATIONS) | {
    "DSUM": "drastic_sum",
    "ESUM": "einstein_sum",
    "HSUM": "hamacher_sum",
    "NSUM": "bounded_sum",
    "UnboundedSum": "sum",
}


def model_name(word: str, names: Mapping[str, str], what: str) -> str:
    """The model's name for a file's word, in any letter case."""
    for name, own in names.items():
        if name.lower() == word.lower():
            return own
    raise ModelError(f"the {what} {excerpt(str(word))} is not supported; expected one of {listing(names)}")


def is_true(word: str, what: str) -> bool:
    if word.lower() not in ("true", "false"):
        raise ModelError(f"{what}: expected true or false, found {excerpt(word)}")
    return word.lower() == "true"


def parse_number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise ModelError(f"expected a number, found {excerpt(word)}") from None


def word_for(own: str, names: Mapping[str, str], what: str) -> str:
    """The file's word for one of the model's names."""
    for name, each in names.items():
        if each == own:
            return name
    raise ModelError(f"it has no place for {excerpt(own)} as the {what}")


#: Each name, with the model's shape and where each of its parameters stands in the other program.
Spellings = dict[str, tuple[str, tuple[int, ...]]]

FUZZYLITE: Spellings = {
    "Triangle": ("trimf", (0, 1, 2)),
    "Trapezoid": ("trapmf", (0, 1, 2, 3)),
    "SShape": ("smf", (0, 1)),
    "ZShape": ("zmf", (0, 1)),
    "PiShape": ("pimf", (0, 1, 2, 3)),
    "Gaussian": ("gaussmf", (1, 0)),
    "GaussianProduct": ("gauss2mf", (1, 0, 3, 2)),
    "Bell": ("gbellmf", (1, 2, 0)),
    "Sigmoid": ("sigmf", (1, 0)),
    "SigmoidDifference": ("dsigmf", (1, 0, 2, 3)),
    "SigmoidProduct": ("psigmf", (1, 0, 2, 3)),
    "Cosine": ("cosinemf", (0, 1)),
    "Spike": ("spikemf", (0, 1)),
    "Concave": ("concavemf", (0, 1)),
    "Arc": ("arcmf", (0, 1)),
    "SemiEllipse": ("semiellipsemf", (0, 1)),
}

JFUZZYLOGIC: Spellings = {
    "TRIAN": ("trimf", (0, 1, 2)),
    "TRAPE": ("trapmf", (0, 1, 2, 3)),
    "GAUSS": ("gaussmf", (1, 0)),
    "GAUSS2": ("gauss2mf", (1, 0, 3, 2)),
    "GBELL": ("gbellmf", (0, 1, 2)),
    "SIGM": ("sigmf", (0, 1)),
    "DSIGM": ("dsigposmf", (0, 1, 2, 3)),
    "COSINE": ("cosinemf", (1, 0)),
}


def _ramp(start: float, end: float) -> tuple[str, Params]:
    if start == end:
        return shapes.POLYLINE, (start, 0)
    return ("linsmf", (start, end)) if start < end else ("linzmf", (end, start))


#: fuzzylite's shapes of two parameters that are special cases of MATLAB's.
_SPECIAL_CASES: dict[str, Callable[[float, float], tuple[str, Params]]] = {
    "Ramp": _ramp,
    "Rectangle": lambda a, b: ("trapmf", (min(a, b), min(a, b), max(a, b), max(a, b))),
    "Binary": lambda edge, side: ("linsmf" if side > edge else "zmf", (edge, edge)),
}
#: Their names in the .fis files that fuzzylite writes.
FIS_NAMES = {"rampmf": "Ramp", "rectmf": "Rectangle", "binarymf": "Binary"}

FUZZYLITE_NAMES = (*FUZZYLITE, *_SPECIAL_CASES, "Discrete", "Constant", "Linear")


def point_list(name: str, numbers: Sequence[float], height: float = 1.0) -> Term:
    """The term through the points x1 y1 x2 y2 ..., as one of MATLAB's shapes if that is exact."""
    checked = Term(name, shapes.POLYLINE, numbers, height=height)
    shape, params, peak = shapes.simplest(list(zip(checked.params[::2], checked.params[1::2], strict=True)))
    return Term(name, shape, params, height=peak * height)


def _require_count(name: str, kind: str, numbers: Sequence[float], *counts: int) -> None:
    if len(numbers) not in counts:
        raise ModelError(f"term {excerpt(name)}: {kind} expects {counts[0]} numbers, found {len(numbers)}")


def fuzzylite_term(name: str, kind: str, numbers: Sequence[float], input_count: int = 0) -> Term:
    """The term for one of fuzzylite's shapes. `numbers` are its parameters, and may end with a height."""
    if kind == "Function":
        raise ModelError(f"term {excerpt(name)} is a formula (Function), which fistool does not evaluate")
    if kind not in FUZZYLITE_NAMES:
        hint = suggestion(kind, FUZZYLITE_NAMES)
        raise ModelError(f"term {excerpt(name)}: there is no shape called {excerpt(kind)}{hint}")
    if kind == "Constant":
        return Term(name, "constant", numbers)
    if kind == "Linear":
        _require_count(name, kind, numbers, input_count + 1, input_count)
        return Term(name, "linear", (*numbers, 0)[: input_count + 1])
    count = len(FUZZYLITE[kind][1]) if kind in FUZZYLITE else 2
    if kind == "Discrete":
        count = len(numbers) // 2 * 2
    _require_count(name, kind, numbers, count, count + 1)
    height = numbers[count] if len(numbers) > count else 1.0
    if kind == "Discrete":
        return point_list(name, numbers[:count], height)
    if kind in _SPECIAL_CASES:
        shape, params = _SPECIAL_CASES[kind](*numbers[:2])
    else:
        shape, params = FUZZYLITE[kind][0], tuple(numbers[at] for at in FUZZYLITE[kind][1])
    if shape in ("trimf", "trapmf"):
        shape, params = _finite_corners(shape, params)
    return Term(name, shape, params, height=height)


def _finite_corners(shape: str, params: Params) -> tuple[str, Params]:
    """Restate a foot at infinity as a shoulder, and a left foot past its shoulder as a vertical edge."""
    a, b, c, d = params[0], params[1], params[-2], params[-1]
    if a == -math.inf:
        if d == math.inf:
            return shapes.POLYLINE, (0, 1)
        return "linzmf" if c < d else "zmf", (c, d)
    if d == math.inf:
        return "linsmf", (a, b)
    return ("trapmf", (a, a, c, d)) if shape == "trapmf" and b < a <= c else (shape, params)


def jfuzzylogic_term(name: str, kind: str, numbers: Sequence[float]) -> Term:
    shape, order = JFUZZYLOGIC[kind]
    _require_count(name, kind, numbers, len(order))
    term = Term(name, shape, [numbers[at] for at in order])
    if kind == "DSIGM" and never_negative(term):
        return replace(term, shape="dsigmf")
    return replace(term, params=(numbers[1], 2 * numbers[0])) if kind == "COSINE" else term


def never_negative(term: Term) -> bool:
    """Whether a dsigmf's first sigmoid lies above its second, but for where both are within 1e-9 of 0 or 1."""
    a1, c1, a2, c2 = term.params
    if a1 == a2:
        return a1 * (c2 - c1) >= 0
    crossing = (a1 * c1 - a2 * c2) / (a1 - a2)
    return a1 * a2 > 0 and a1 * (c2 - c1) > 0 and abs(a1 * (crossing - c1)) > 21


def foreign_shape(term: Term, spellings: Spellings) -> tuple[str, list[float]] | None:
    """The term's shape and parameters in another program, if that has the shape."""
    for kind, (shape, order) in spellings.items():
        if shape == term.shape:
            return kind, [value for _, value in sorted(zip(order, term.params, strict=True))]
    return None


def extent(term: Term) -> list[float]:
    """Points that bound a term, which give a range to a variable that has none. Tails end where jFuzzyLogic's do."""
    p = term.params
    match term.shape:
        case "gaussmf" | "gauss2mf":
            return [p[1] - 4 * abs(p[0]), p[-1] + 4 * abs(p[-2])]
        case "gbellmf" if p[1] > 0.01:
            return [p[2] + side * p[0] * 999 ** (0.5 / p[1]) for side in (-1, 1)]
        case "sigmf" | "dsigmf" | "dsigposmf" | "psigmf" if all(p[::2]):
            return [centre + side * 9 / slope for slope, centre in (p[:2], p[-2:]) for side in (-1, 1)]
        case "constant":
            return list(p)
    return list(term.corners)


_NOT_A_WORD = re.compile(r"[^A-Za-z0-9_]+")
_OUTPUTS_COMMENT = re.compile(r"(?m)^(?:#|\(\*) OUTPUTS\((\w++(?:, \w++)*+)\)")


def usable_names(names: Iterable[str], fallback: str, reserved: Collection[str]) -> list[str]:
    """The names as distinct single words. Unlike in generated code, an ASCII name keeps its letter case and length."""
    words = []
    for position, name in enumerate(names, 1):
        word = _NOT_A_WORD.sub("_", name) if name.isascii() else identifier(name, f"{fallback}{position}")
        words.append(word if word[:1].isalpha() else f"{fallback}_{word.strip('_') or position}")
    return distinct_words(words, reserved)


def variable_names(names: Sequence[str], reserved: Collection[str]) -> list[str]:
    """As `usable_names`, with a warning for those that change, since programs know a variable by its name."""
    words = usable_names(names, "x", reserved)
    if changed := [f"{excerpt(old)} is {new}" for old, new in zip(names, words, strict=True) if old != new]:
        more = ", ..." if len(changed) > 5 else ""
        warn(f"names here are single, distinct words, so {', '.join(changed[:5])}{more}")
    return words


def outputs_comment(names: Sequence[str]) -> str:
    """The text of the comment that says which outputs a tree answers with, and in what order."""
    return f"OUTPUTS({', '.join(names)})"


def stated_outputs(text: str) -> list[str] | None:
    """The names in a file's `outputs_comment`, if it has one."""
    found = _OUTPUTS_COMMENT.search(text)
    return found[1].split(", ") if found else None


def numbers_text(values: Iterable[float]) -> str:
    return " ".join([repr(float(value) + 0.0) for value in values])


def listed_points(term: Term) -> list[tuple[float, float]]:
    """A term's points if it is made of straight lines. As other programs want, there are two or more, and x rises."""
    corners = shapes.points_of(term.shape, term.params, term.height)
    points = shapes.slanted(corners, max) if corners else []
    return points if len(points) != 1 else [*points, (points[0][0] + 1, points[0][1])]
