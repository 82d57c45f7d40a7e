"""MATLAB's evaluation rules, one row and one rule at a time, sharing no code with the engine."""

import math
from functools import reduce

import numpy as np

from fistool.model.conditions import CompoundRule, Statement

OPERATORS = {
    "min": min,
    "max": max,
    "prod": lambda a, b: a * b,
    "sum": lambda a, b: a + b,
    "probor": lambda a, b: a + b - a * b,
    "algebraic_product": lambda a, b: a * b,
    "algebraic_sum": lambda a, b: a + b - a * b,
    "bounded_difference": lambda a, b: a if b == 1 else max(0, a + b - 1),
    "bounded_sum": lambda a, b: min(1, a + b),
    "drastic_product": lambda a, b: a if b == 1 else b if a == 1 else 0,
    "drastic_sum": lambda a, b: a if b == 0 else b if a == 0 else 1,
    "einstein_product": lambda a, b: a * b / (1 + (1 - a) * (1 - b)),
    "einstein_sum": lambda a, b: (a + b) / (1 + a * b),
    "hamacher_product": lambda a, b: a * b and a * b / (a + b - a * b),
    "hamacher_sum": lambda a, b: 1 if 1 in (a, b) else 1 - 1 / (1 + a / (1 - a) + b / (1 - b)),
}


def _rise(x, a, b):
    return 1.0 if x >= b else 0.0 if x < a else (x - a) / (b - a)


def _gauss(x, sigma, c):
    return math.exp(-((x - c) ** 2) / (2 * sigma**2))


def _logistic(x, a, c):
    return 1 / (1 + math.exp(-a * (x - c)))


def _bell(x, a, b, c):
    if x == c:
        return 1.0 if b > 0 else 0.5 if b == 0 else 0.0
    return 1 / (1 + (((x - c) / a) ** 2) ** b)


def _s(x, a, b):
    if a >= b:
        return float(x >= (a + b) / 2)
    t = min(1, max(0, (x - a) / (b - a)))
    return 2 * t * t if t <= 0.5 else 1 - 2 * (1 - t) ** 2


def _polyline(x, *params):
    points = list(zip(params[::2], params[1::2], strict=True))
    if here := [y for at, y in points if at == x]:
        return max(here)
    before, after = [p for p in points if p[0] < x], [p for p in points if p[0] > x]
    if not before or not after:
        return after[0][1] if after else before[-1][1]
    (x0, y0), (x1, y1) = before[-1], after[0]
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


SHAPES = {
    "trimf": lambda x, a, b, c: min(_rise(x, a, b), _rise(-x, -c, -b)),
    "trapmf": lambda x, a, b, c, d: min(_rise(x, a, b), _rise(-x, -d, -c)),
    "gaussmf": _gauss,
    "gauss2mf": lambda x, s1, c1, s2, c2: (_gauss(x, s1, c1) if x < c1 else 1) * (_gauss(x, s2, c2) if x > c2 else 1),
    "gbellmf": _bell,
    "sigmf": _logistic,
    "dsigmf": lambda x, a1, c1, a2, c2: abs(_logistic(x, a1, c1) - _logistic(x, a2, c2)),
    "psigmf": lambda x, a1, c1, a2, c2: _logistic(x, a1, c1) * _logistic(x, a2, c2),
    "smf": _s,
    "zmf": lambda x, a, b: _s(-x, -b, -a),
    "pimf": lambda x, a, b, c, d: _s(x, a, b) * _s(-x, -d, -c),
    "linsmf": _rise,
    "linzmf": lambda x, a, b: 0.0 if x >= b else _rise(-x, -b, -a),
    "cosinemf": lambda x, c, w: math.cos(math.pi * (x - c) / w) ** 2 if abs(x - c) < abs(w) / 2 else 0.0,
    "spikemf": lambda x, c, w: math.exp(-10 * abs(x - c) / abs(w)),
    "concavemf": lambda x, a, b: 1 / (1 + max(0, (b - x) / (b - a))) if a != b else 1.0,
    "arcmf": lambda x, a, b: math.sqrt(1 - min(1, max(0, (b - x) / (b - a))) ** 2) if a != b else 1.0,
    "semiellipsemf": lambda x, a, b: math.sqrt(max(0, 1 - ((2 * x - a - b) / (b - a)) ** 2)) if a != b else 0.0,
    "dsigposmf": lambda x, a1, c1, a2, c2: max(0, _logistic(x, a1, c1) - _logistic(x, a2, c2)),
    "discretemf": _polyline,
}

MODIFIERS = {
    "not": lambda a: 1 - a,
    "very": lambda a: a**2,
    "somewhat": lambda a: math.sqrt(max(a, 0)),
    "intensely": lambda a: 2 * a**2 if a <= 0.5 else 1 - 2 * (1 - a) ** 2,
    "seldom": lambda a: math.sqrt(max(a, 0) / 2) if a <= 0.5 else 1 - math.sqrt(max(1 - a, 0) / 2),
}


def _lower(term, x):
    (left, right), p = term.lower_lag, term.params
    if term.shape == "gaussmf":
        lag = left if x < p[1] else right
        return _gauss(x, p[0] * math.sqrt(math.log(lag) / math.log(0.01)) if lag else p[0], p[1])

    def edge(upper, lag):
        return max(0, (upper - lag) / (1 - lag))

    if term.shape in ("linsmf", "linzmf"):
        return edge(SHAPES[term.shape](x, *p), left if term.shape == "linsmf" else right)
    return min(edge(_rise(x, p[0], p[1]), left), edge(_rise(-x, -p[-1], -p[-2]), right))


def _power(index):
    return round(abs(index) % 1 * 10, 1) or 1


def degree(variable, index, x, lower=False):
    term = variable.terms[int(abs(index)) - 1]
    if term.lower_lag and lower != (index < 0):
        value = term.lower_scale * _lower(term, x)
    else:
        value = term.height * SHAPES[term.shape](x, *term.params)
    return 1 - value ** _power(index) if index < 0 else value ** _power(index)


def _compound(fis, condition, row, lower):
    if isinstance(condition, float):
        return condition
    if isinstance(condition, Statement):
        at, (term, negated, power) = condition
        index = term + 1 + (power / 10 if power != 1 else 0)
        return degree(fis.inputs[at], -index if negated else index, row[at], lower)
    name = {"and": fis.and_method, "or": fis.or_method}.get(condition.operation, condition.operation)
    parts = [_compound(fis, part, row, lower != (name == "not")) for part in condition.parts]
    return MODIFIERS[name](*parts) if name in MODIFIERS else reduce(OPERATORS[name], parts)


def _clipped(fis, row):
    return [float(np.clip(x, *each.range)) if each.clip else x for each, x in zip(fis.inputs, row, strict=True)]


def strengths(fis, row, lower=False):
    result, row = [], _clipped(fis, row)
    for rule in fis.rules:
        if isinstance(rule, CompoundRule):
            result.append(rule.weight * _compound(fis, rule.condition, row, lower))
            continue
        method, neutral = (fis.and_method, 1.0) if rule.connective == 1 else (fis.or_method, 0.0)
        used = [each for each in zip(fis.inputs, rule.antecedent, row, strict=True) if each[1]]
        result.append(rule.weight * reduce(OPERATORS[method], [degree(*each, lower) for each in used] or [neutral]))
    return result


def weighted_points(fis, output, row, lower=False):
    """The points that an output is a mean of, and their weights."""
    variable, row = fis.outputs[output], _clipped(fis, row)
    fired = list(zip((rule.consequent[output] for rule in fis.rules), strengths(fis, row, lower), strict=True))
    if fis.defuzz_method == "cogs":
        terms = range(1, len(variable.terms) + 1)
        fired = [(k, reduce(OPERATORS[fis.agg_method], [w for index, w in fired if index == k], 0.0)) for k in terms]
    if fis.type == "sugeno":
        params = [variable.terms[int(index) - 1].params if index else (0,) for index, _ in fired]
        values = [p[-1] + sum(slope * x for slope, x in zip(p[:-1], row, strict=False)) for p in params]
        return np.array(values), np.array([strength ** (1 / _power(index)) for index, strength in fired])
    imply, join = OPERATORS[fis.imp_method], OPERATORS[fis.agg_method]
    (count, at), (low, high) = fis.sampling or (101, "ends"), variable.range
    step = (high - low) / count
    ends = {"ends": (low, high), "middles": (low + step / 2, high - step / 2), "starts": (low, high - step)}[at]
    points = np.linspace(*ends, count).round(13) if at != "ends" else np.linspace(*ends, count)
    return points, np.array(
        [
            reduce(join, [imply(degree(variable, index, y, lower), w) for index, w in fired if index] or [0.0])
            for y in points.tolist()
        ]
    )


def interval(points, upper, lower):
    order = np.argsort(points)
    points, upper, lower = points[order], upper[order], lower[order]
    mixes = [np.r_[a[:k], b[k:]] for k in range(len(points) + 1) for a, b in ((upper, lower), (lower, upper))]
    means = [points @ mix / mix.sum() for mix in mixes if mix.sum()]
    return min(means), max(means)


def defuzzify(method, points, weights):
    if method == "wtsum":
        return points @ weights
    if method in ("centroid", "wtaver", "cogs"):
        return points @ weights / weights.sum()
    if method == "centroid_integral":
        return np.trapezoid(points * weights) / np.trapezoid(weights)
    if method == "bisector":
        running = np.cumsum(weights)
        return points[np.argmax(running >= running[-1] / 2)]
    if method == "mom_first":
        tops = np.flatnonzero(weights > max(weights.max() - 1e-6, 0))
        return points[tops[tops - tops[0] == np.arange(len(tops))]].mean()
    peaks = points[weights == weights.max()]
    by_size = {"som": min(peaks, key=abs), "lom": max(peaks, key=abs)}
    return (by_size | {"mom": peaks.mean(), "leftmost": peaks[0], "rightmost": peaks[-1]})[method]
