"""From a sampled set to one number, by MATLAB's definitions.

scikit-fuzzy's `defuzz` will not do: it interpolates between samples and takes one set at a time.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fistool.engine.arrays import accumulate, product
from fistool.engine.functions import call_user
from fistool.model import FIS, Array
from fistool.model.operators import CHOOSING_DEFUZZIFIERS, PEAK_MARGIN

#: (samples, rows), which it may overwrite -> each row's value, and a measure that is 0 for an empty set.
Defuzzifier = Callable[[Array], tuple[Array, Array]]


def centroid_weights(method: str, samples: int) -> Array:
    """A plain sum for MATLAB's centroid; the trapezoid rule for Octave's centroid_integral."""
    weights = np.ones(samples)
    if method == "centroid_integral":
        weights[[0, -1]] = 0.5
    return weights


def preference(method: str, points: Array) -> np.ndarray:
    """The samples in the order that a method prefers them. som and lom go by magnitude, the first on a tie."""
    sizes = np.abs(points) if method in ("som", "lom") else points
    return np.argsort(sizes * (1 if method in ("som", "leftmost") else -1), kind="stable")


def _centroid(moments: Array, aggregate: Array) -> tuple[Array, Array]:
    area, moment = product(moments, aggregate)
    return moment / area, area


def _bisector(points: Array, aggregate: Array) -> tuple[Array, Array]:
    running = accumulate(aggregate)
    area = running[-1]
    return points[np.add.reduce(running[:-1] < area / 2, dtype=np.int32)], area


def _mean_of_maxima(moments: Array, aggregate: Array) -> tuple[Array, Array]:
    peak = aggregate.max(axis=0)
    return _centroid(moments, np.equal(aggregate, peak, out=aggregate))[0], peak


def _first_maxima(points: Array, aggregate: Array) -> tuple[Array, Array]:
    peak = aggregate.max(axis=0)
    is_top = aggregate > np.maximum(peak - PEAK_MARGIN, 0)
    first = is_top.argmax(axis=0)
    is_past = ~is_top & (np.arange(len(points))[:, None] > first)
    last = np.where(is_past.any(axis=0), is_past.argmax(axis=0), len(points)) - 1
    return (points[first] + points[last]) / 2, peak


def _preferred_maximum(ranked_points: Array, ranks: np.ndarray, aggregate: Array) -> tuple[Array, Array]:
    peak = aggregate.max(axis=0)
    return ranked_points[((aggregate == peak) * ranks).max(axis=0)], peak


def _user_defined(fis: FIS, points: Array, aggregate: Array) -> tuple[Array, Array]:
    area = aggregate.sum(axis=0)
    values = np.full(len(area), np.nan)
    for row in np.flatnonzero(area > 0):
        values[row] = call_user(fis, fis.defuzz_method, (), points, aggregate[:, row])
    return values, area


def defuzzifier(fis: FIS, points: Array, method: str | None = None) -> Defuzzifier:
    method = method or fis.defuzz_method
    moments = np.array([np.ones(len(points)), points]) * centroid_weights(method, len(points))
    if method in ("centroid", "centroid_integral"):
        return partial(_centroid, moments)
    if method == "bisector":
        return partial(_bisector, points)
    if method == "mom":
        return partial(_mean_of_maxima, moments)
    if method == "mom_first":
        return partial(_first_maxima, points)
    if method in CHOOSING_DEFUZZIFIERS:
        rising = preference(method, points)[::-1]
        ranks = np.argsort(rising).astype(np.min_scalar_type(len(points)))
        return partial(_preferred_maximum, points[rising], ranks[:, None])
    return partial(_user_defined, fis, points)
