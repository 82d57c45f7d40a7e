"""A Gaussian process for one target, chosen by marginal likelihood. docs/fit.md gives its equations.

Its settings are one vector: the logarithm of each input's length, each input's warp, and then the logarithms of the
kernel's shape and of the variances of the smooth, linear and quadratic parts and of the noise.

scikit-learn's process has no warps and no priors, and its gradient holds a whole covariance matrix for each setting.
"""

import math
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from fistool.model import Array
from fistool.training.sample import spreads, standardiser


class _Belief(NamedTuple):
    """A normal prior on a setting, and the bounds within which the arithmetic stays sound."""

    mean: float
    spread: float
    low: float
    high: float


#: The mean log length, beside that of the distance between two rows: a table more often bends slowly than fast.
_LENGTH = _Belief(0.5, 1.0, -4, 6)
#: How far one input's log length strays from the mean. More lets a few rows pick out inputs by chance.
_LENGTH_SCATTER = 0.5
#: Enough to straighten a logarithm or a reciprocal, when the rows ask for it.
_WARP = _Belief(0, 0.25, -1.5, 1.5)
_OTHERS = (
    _Belief(1, 1.5, -2, 6),  # the shape: small for detail at every scale, large for a function that is wholly smooth
    _Belief(-1, 2.5, -16, 9),  # the smooth part, which must be able to vanish, or to grow into a polynomial
    _Belief(-1, 2, -12, 5),  # the linear part
    _Belief(-4, 3, -16, 5),  # the quadratic part: mostly absent, but it is what designed experiments measure
    _Belief(0, math.inf, -16, 2),  # the noise, of which nothing is assumed
)
#: Where two of those stand among the settings.
_SMOOTH, _NOISE = -4, -1
#: The likelihood often has one peak that calls the detail signal and one that calls it noise, so both are climbed.
_FIRST_NOISES, _FIRST_LENGTHS = (1e-3, 0.3), (0.15, 0.3, 0.6, 1.2, 2.5)
#: On more rows than this the peaks are far apart in height, and only the better start is climbed.
_FEW_ROWS = 200
#: The settings are chosen on no more rows than this, since each trial costs their cube.
_MOST_ROWS = 400
#: A climb ends once a step gains about this little log likelihood, or after so many trials.
_SLIGHT, _MOST_TRIALS = 0.02, 35
#: Inputs count as no further than this from their mean, in standard deviations, where they are squared or warped.
_FAR = 3
_BLOCK_CELLS = 2**16


class GaussianProcess:
    """Inputs are (inputs, rows), in random order. `settings` are taken as they are, and otherwise chosen."""

    def __init__(self, inputs: Array, target: Array, settings: Array | None = None) -> None:
        self._standard, self._mean, self._unit = standardiser(inputs)[:-1], target.mean(), spreads(target[None])[0]
        self._rows, self._target = self._scaled(inputs), (target - self._mean) / (self._unit or 1)
        if settings is None:
            settings = _Likelihood(self._rows[:_MOST_ROWS], self._target[:_MOST_ROWS]).peak()
        self.settings, self._points = settings, _warped(settings, self._rows)[0]
        self._factor = _factor(np.vstack(list(self._covariances(self._rows))), math.exp(settings[_NOISE]))
        self._weights = lapack.dpotrs(self._factor, self._target, lower=True)[0]

    def _scaled(self, inputs: Array) -> Array:
        return inputs.T @ self._standard[:, :-1] + self._standard[:, -1]

    def _covariances(self, rows: Array) -> Iterator[Array]:
        """The covariance of these scaled rows with the known ones, in blocks that fit the processor's cache."""
        shape, *variances, _ = np.exp(self.settings[-len(_OTHERS) :])
        for block in np.array_split(rows, 1 + len(rows) * len(self._rows) // _BLOCK_CELLS):
            stretch = _stretch(shape, _warped(self.settings, block)[0], self._points)
            parts = np.exp(-shape * np.log1p(stretch)), *_polynomials(block, self._rows)
            yield np.tensordot(variances, parts, 1) + 1

    def __call__(self, inputs: Array) -> Array:
        values = [block @ self._weights for block in self._covariances(self._scaled(inputs))]
        return self._mean + self._unit * np.concatenate(values)

    def left_out_errors(self) -> Array:
        """Each row's error when it alone is left out, with the settings kept."""
        inverse = lapack.dtrtri(self._factor, lower=True)[0]
        return self._unit * self._weights / np.square(inverse).sum(axis=0)

    def evidence(self) -> float:
        """The logarithm of how much likelier the rows are under this process than under the best linear one."""
        svd, target = np.linalg.svd(self._rows, full_matrices=False), self._target
        along = np.square(target @ svd.U)
        variances = 1 + np.logspace(-4, 8, 49)[:, None] * np.square(svd.S) / len(svd.S)
        noises = np.maximum((target @ target - along.sum() + (along / variances).sum(axis=1)) / len(target), 1e-16)
        linear = (len(target) * (1 + np.log(noises)) + np.log(variances).sum(axis=1)).min() / 2
        return float(linear - self._weights @ target / 2 - np.log(self._factor.diagonal()).sum())


def _factor(covariance: Array, noise: float) -> Array:
    """Cholesky's factor of the covariance with the noise added, and with more noise if rounding calls for it."""
    while True:
        noisy = covariance.copy()
        noisy.flat[:: len(noisy) + 1] += noise
        factor, failed = lapack.dpotrf(noisy.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
        noise *= 10


def _warped(settings: Array, rows: Array) -> tuple[Array, Array]:
    """The rows after each input is warped and divided by its length, and their derivatives by the warps."""
    lengths, warps = np.exp(settings[: rows.shape[1]]), settings[rows.shape[1] : -len(_OTHERS)]
    warps, tame = np.where(np.abs(warps) < 1e-6, 1e-6, warps), _FAR * np.arcsinh(rows / _FAR)
    warped = np.expm1(warps * tame) / warps
    return warped / lengths, (tame * np.exp(warps * tame) - warped) / warps / lengths


def _polynomials(rows: Array, others: Array) -> tuple[Array, Array]:
    """The linear and the quadratic part of the covariance."""
    near = rows.clip(-_FAR, _FAR) @ others.clip(-_FAR, _FAR).T / rows.shape[1]
    return rows @ others.T / rows.shape[1], near * near


def _stretch(shape: float, points: Array, others: Array) -> Array:
    """r^2 / (2 shape) for each pair, where r is their distance."""
    return cdist(points / math.sqrt(2 * shape), others / math.sqrt(2 * shape), "sqeuclidean")


class _Likelihood:
    def __init__(self, rows: Array, target: Array) -> None:
        self._rows, self._target, self._width = rows, target, rows.shape[1]
        self._fixed = np.array([*_polynomials(rows, rows), np.ones((len(rows),) * 2)])
        self._beliefs = np.array([_LENGTH] * self._width + [_WARP] * self._width + list(_OTHERS))
        self._beliefs[: self._width, 0] += math.log(self._width) / 2

    def peak(self) -> Array:
        """The likeliest settings."""

        def start(length: float, noise: float) -> tuple[float, Array]:
            """The cost and the settings, in which the smooth part has all of the target's variance."""
            settings = self._beliefs[:, 0].copy()
            settings[: self._width] = math.log(length * self._width**0.5)
            settings[_SMOOTH], settings[_NOISE] = 0, math.log(noise)
            return self._cost(settings, slopes=False)[0], settings

        cost = itemgetter(0)
        starts = [min((start(length, noise) for length in _FIRST_LENGTHS), key=cost) for noise in _FIRST_NOISES]
        options = {"maxfun": _MOST_TRIALS, "ftol": _SLIGHT / len(self._rows)}
        found = [
            minimize(self._cost, settings, jac=True, method="L-BFGS-B", bounds=self._beliefs[:, 2:], options=options)
            for _, settings in (starts if len(self._rows) <= _FEW_ROWS else [min(starts, key=cost)])
        ]
        return min(found, key=lambda each: each.fun).x

    def _prior(self, settings: Array) -> tuple[float, Array]:
        """Minus its logarithm, and the gradient of that."""
        offsets = settings - self._beliefs[:, 0]
        slopes, common = offsets / self._beliefs[:, 1] ** 2, offsets[: self._width].mean()
        slopes[: self._width] = (offsets[: self._width] - common) / _LENGTH_SCATTER**2
        slopes[: self._width] += common / _LENGTH.spread**2 / self._width
        return offsets @ slopes / 2, slopes

    def _cost(self, settings: Array, slopes: bool = True) -> tuple[float, Array]:
        """Minus the logarithm of the likelihood times the prior, and its gradient."""
        shape, smooth, linear, quadratic, noise = np.exp(settings[-len(_OTHERS) :])
        points, by_warp = _warped(settings, self._rows)
        stretch = _stretch(shape, points, points)
        logs = np.log1p(stretch)
        kernel = logs * -shape
        kernel += math.log(smooth)
        np.exp(kernel, out=kernel)
        covariance = np.tensordot([linear, quadratic, 1], self._fixed, 1)
        covariance += kernel
        factor = _factor(covariance, noise)
        weights = lapack.dpotrs(factor, self._target, lower=True)[0]
        cost, gradient = self._prior(settings)
        cost += weights @ self._target / 2 + np.log(factor.diagonal()).sum()
        if not slopes:
            return cost, gradient
        # The cost's derivative by each entry of the covariance is (its inverse - weights weights') / 2.
        # Arrays are reused, since fresh memory takes longer than the arithmetic.
        lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        lower.flat[:: len(lower) + 1] /= 2
        by_entry = np.add(lower, lower.T, out=covariance)
        by_entry -= np.outer(weights, weights, out=lower.T)
        by_entry /= 2
        by_smooth = np.multiply(by_entry, kernel, out=kernel)
        pulls = np.divide(by_smooth, np.add(stretch, 1, out=lower.T), out=lower.T)
        by_point = 2 * (pulls @ points - pulls.sum(axis=1)[:, None] * points)
        by_others = (
            shape * (np.vdot(pulls, stretch) - np.vdot(by_smooth, logs)),
            by_smooth.sum(),
            linear * np.vdot(by_entry, self._fixed[0]),
            quadratic * np.vdot(by_entry, self._fixed[1]),
            noise * by_entry.trace(),
        )
        by_inputs = -(by_point * points).sum(axis=0), (by_point * by_warp).sum(axis=0)
        return cost, gradient + np.concatenate([*by_inputs, by_others])
