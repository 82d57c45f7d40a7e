"""MATLAB's two ways of placing rules on clusters. Points are (columns, rows); centres are (clusters, columns)."""

import numpy as np

from fistool.errors import DataError
from fistool.limits import MAX_CLUSTERS, MAX_SUBTRACTIVE_ROWS
from fistool.model import Array

_TILE = 128
#: Fuzzy c-means stops when the root mean square of the memberships' moves is below this.
_SETTLED = 1e-4
#: On more rows than this, it starts from the centres that it finds on a fifth of them.
_MANY_ROWS = 1000


def _potentials(points: Array) -> Array:
    """Each point's sum of exp(-4 d^2) over all the points, a tile of pairs at a time.

    The squared distances come from one matrix product, which is faster than SciPy's `cdist`.
    """
    centred = points - points.mean(axis=1, keepdims=True)
    squares, ones = -4 * np.square(centred).sum(axis=0), np.ones(points.shape[1])
    left, right = np.vstack([8 * centred, squares, ones]).T.copy(), np.vstack([centred, ones, squares])
    potentials = np.zeros(len(left))
    for low in range(0, len(left), _TILE):
        for high in range(low, len(left), _TILE):
            tile = left[low : low + _TILE] @ right[:, high : high + _TILE]
            np.exp(tile, out=tile)
            potentials[low : low + _TILE] += tile @ ones[: tile.shape[1]]
            if high > low:
                potentials[high : high + _TILE] += ones[: len(tile)] @ tile
    return potentials


def subtractive_rows(points: Array, squash: float, accept: float, reject: float) -> list[int]:
    """The rows that are centres by Chiu's method, for points measured in radii."""
    if points.shape[1] > MAX_SUBTRACTIVE_ROWS:
        raise DataError(
            f"subtractive clustering compares every pair of rows, and {points.shape[1]:,} rows is past its limit of"
            f" {MAX_SUBTRACTIVE_ROWS:,}",
            advice="give it a sample of them, or use fcm clustering or {fistool.fit}",
        )
    potentials = _potentials(points)
    first, nearest = potentials.max(), np.full(len(potentials), np.inf)
    centres: list[int] = []
    while len(centres) <= MAX_CLUSTERS:
        ratios = potentials / first
        # Passing over a point for being too near a centre uses it up, so all that would be passed over drop out.
        eligible = np.where((ratios > reject) & ((ratios > accept) | (ratios + nearest >= 1)), ratios, 0)
        if not eligible.any():
            return centres
        # The first of those that tie, whatever rounding made of them.
        centres.append(best := int(np.argmax(eligible >= eligible.max() * (1 - 1e-12))))
        squares = np.square(points - points[:, best, None]).sum(axis=0)
        potentials = np.maximum(potentials - potentials[best] * np.exp(-4 * squares / squash**2), 0)
        nearest = np.minimum(nearest, np.sqrt(squares))
    cause = f"the data make more than {MAX_CLUSTERS:,} clusters"
    raise DataError(cause, advice="give a larger radius, or use {fistool.fit}")


def fuzzy_c_means(points: Array, clusters: int, exponent: float, seed: int) -> tuple[Array, Array]:
    """The centres, and each row's memberships as (clusters, rows)."""
    from skfuzzy.cluster import cmeans, cmeans_predict  # slow to import

    # scikit-fuzzy's own seed would reset NumPy's global generator.
    rng, rows = np.random.default_rng(seed), points.shape[1]
    start = rng.random((clusters, rows))
    if rows > max(_MANY_ROWS, 100 * clusters):
        rough, _ = fuzzy_c_means(points[:, rng.choice(rows, rows // 5, replace=False)], clusters, exponent, seed)
        start = cmeans_predict(points, rough, exponent, 0, 1, init=start)[0]
    centres, memberships, *_ = cmeans(points, clusters, exponent, _SETTLED * np.sqrt(start.size), 100, init=start)
    return centres, memberships


def fcm_widths(points: Array, centres: Array, memberships: Array) -> Array:
    """(clusters, columns): the mean of the sigmas at which a Gaussian would give each row its membership."""
    reaches = np.sqrt(-2 * np.log(np.clip(memberships, 1e-300, 1 - 1e-16)))
    pairs = zip(centres, reaches, strict=True)
    return np.array([np.abs(points - centre[:, None]) @ (1 / reach) / len(reach) for centre, reach in pairs])
