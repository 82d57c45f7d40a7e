"""Distillation: rules that are fitted to the answers of a Gaussian process, on as many synthetic rows as they need.

A small table holds too few rows to place rules by, but enough to choose the few hyperparameters of a process. The
process, blended with the linear model, is the teacher. A rule base that is fitted to its answers is a student.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import exprel, hyp1f1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Hyperparameter, Kernel

from fistool.learning.assembly import coefficients_of, linear_system
from fistool.learning.cross_validation import CrossValidation
from fistool.learning.families import Effort, bell_system, doublings, grown, most_bells, most_split
from fistool.model import FIS, Array
from fistool.training.sample import Sample, standardiser, target_units

#: A process costs the cube of its rows, and each output has its own. Synthetic rows cannot fill more inputs than this.
_MOST_ROWS, _MOST_OUTPUTS, _MOST_INPUTS = 2000, 10, 40
#: On fewer rows than this, any of them could be called a curve.
_LEAST_ROWS = 6
#: Up to this many rows, each fold has its own hyperparameters.
_FEW_ROWS = 200
#: The hyperparameters are chosen on no more rows than this.
_MOST_TUNING_ROWS = 400
#: Normal priors, each as a mean, a deviation and two bounds: on the mean log length scale, and on each warp.
_LENGTH_PRIOR, _WARP_PRIOR = (0.5, 1, -4, 6), (0, 0.25, -1.5, 1.5)
#: How far one log length scale strays from that mean. With more, a few rows pick out inputs by chance.
_LENGTH_SCATTER = 0.5
#: Those on the logarithms of the kernel's shape, and of the variances of its four parts.
_PRIORS = [
    (1, 1.5, -2, 6),  # the shape: small for detail at every scale, large for a function that is wholly smooth
    (-1, 2.5, -16, 9),  # the smooth part, which must be able to vanish, or to grow into a polynomial
    (-1, 2, -12, 5),  # the linear part
    (-4, 3, -16, 5),  # the quadratic part: mostly absent, but it is what designed experiments measure
    (0, math.inf, -16, 2),  # the noise, of which nothing is assumed
]
#: The search for them starts from these.
_FIRST_LENGTHS, _FIRST_NOISES = (0.15, 0.3, 0.6, 1.2, 2.5), (1e-3, 0.3)
#: Inputs count as little further from their mean than this many standard deviations, where they are squared or warped.
_FAR = 3
#: The log Bayes factor over a line that a process needs, which noise alone reaches about once in a hundred tables. On
#: one input less will do, since there chance has few ways to look like a curve.
_LEAST_EVIDENCE, _LEAST_EVIDENCE_ON_ONE = 3.5, 1.0
#: Up to this many inputs, a process seldom strays between the rows, and there is time to tune its students thoroughly.
_FEW_INPUTS = 3
#: Rules are added until they miss the teacher by this share of its own error, or by this share of the target's spread.
_CLOSE, _NEGLIGIBLE = 0.15, 0.002
#: There are so many synthetic rows for each input, within these bounds. With fewer, the rules could stray between them.
_ROWS_PER_INPUT, _SYNTHETIC_ROWS = 300, (400, 2000)
#: Most of them lie between a real row and one of its nearest neighbours. A share is scattered widely, so that the rules
#: also answer sensibly away from the data.
_NEIGHBOURS, _SCATTERED = 8, 0.25
#: A student with fewer of them for each consequent parameter could pass through them all and stray between.
_ROWS_PER_UNKNOWN = 6
#: Bells are worth their time where the split rules' squared miss is this many times what is allowed.
_FAR_SHORT = 4


def can_distil(sample: Sample) -> bool:
    is_small = len(sample.targets) <= _MOST_OUTPUTS and len(sample.inputs) <= _MOST_INPUTS
    return is_small and len(sample) <= _MOST_ROWS and sample.distinct_rows >= _LEAST_ROWS


class _WarpedKernel(Kernel):
    """A rational quadratic kernel on warped inputs, plus a linear kernel, a quadratic one and white noise.

    Its `values` are each input's length scale, the exponential of each input's warp, and then those of `_PRIORS`.
    scikit-learn's own kernels have no warps, without which a logarithm or a reciprocal rings between the rows.
    """

    def __init__(self, values: Array, weights: Array) -> None:
        """The noise of each training row is in inverse proportion to its weight."""
        self.values, self.weights = values, weights

    @property
    def hyperparameter_values(self) -> Hyperparameter:
        return Hyperparameter("values", "numeric", (1e-9, 1e9), len(self.values))

    def __call__(self, X: Array, Y: Array | None = None, eval_gradient: bool = False) -> Any:
        width, others = X.shape[1], X if Y is None else Y
        lengths, warps = self.values[:width], np.log(self.values[width : 2 * width])
        shape, variance, linear, quadratic, noise = self.values[2 * width :]
        # Each input is first drawn in, so that a far row is not warped further still.
        near, near_others = (_FAR * np.arcsinh(rows / _FAR) for rows in (X, others))
        warped, warped_others = (rows * exprel(warps * rows) / lengths for rows in (near, near_others))
        stretch = cdist(warped / (2 * shape) ** 0.5, warped_others / (2 * shape) ** 0.5, "sqeuclidean")
        # Arrays are reused, since fresh memory takes longer than the arithmetic.
        smooth = np.log1p(stretch, out=None if eval_gradient else stretch)
        smooth *= -shape
        smooth += math.log(variance)
        np.exp(smooth, out=smooth)
        lines, squares = X * (linear / width) @ others.T, X.clip(-_FAR, _FAR) @ others.clip(-_FAR, _FAR).T
        squares *= squares
        squares *= quadratic / width**2
        covariance = np.add(lines, squares, out=None if eval_gradient else lines)
        covariance += smooth
        covariance += 1
        if Y is None:
            covariance.flat[:: len(X) + 1] += noise / self.weights
        if not eval_gradient:
            return covariance
        # The derivatives by the logarithms of the values.
        by_warp = near**2 * hyp1f1(2, 3, warps * near) / (2 * lengths)
        pulls, gradient = smooth / (1 + stretch), np.empty((len(self.values), len(X), len(X)))
        for at in range(width):
            gaps = warped[:, at, None] - warped[:, at]
            gradient[at], gradient[width + at] = pulls * gaps**2, pulls * gaps * (by_warp[:, at] - by_warp[:, at, None])
        by_shape = shape * (pulls * stretch - smooth * np.log1p(stretch))
        gradient[2 * width :] = by_shape, smooth, lines, squares, np.diag(noise / self.weights)
        return covariance, gradient.T

    def diag(self, X: Array) -> Array:
        return self(X, X).diagonal()

    def is_stationary(self) -> bool:
        return False


def _most_probable(objective: Callable, *_: Array, rows: int, inputs: int, **__: Array) -> tuple[Array, float]:
    """scikit-learn's `optimizer`: the log hyperparameters that maximise the marginal likelihood times the prior."""
    priors = np.array([_LENGTH_PRIOR] * inputs + [_WARP_PRIOR] * inputs + _PRIORS)
    priors[:inputs, 0] += math.log(inputs) / 2  # rows lie further apart on more inputs

    def cost(theta: Array, has_gradient: bool = True) -> Any:
        offsets = theta - priors[:, 0]
        slopes, common = offsets / priors[:, 1] ** 2, offsets[:inputs].mean()
        slopes[:inputs] = (offsets[:inputs] - common) / _LENGTH_SCATTER**2 + slopes[:inputs].mean() / inputs
        if not has_gradient:
            return objective(theta, eval_gradient=False) + offsets @ slopes / 2
        value, gradient = objective(theta)
        return value + offsets @ slopes / 2, gradient + slopes

    def start(length: float, noise: float) -> Array:
        """The smooth part has all of the target's variance."""
        theta = priors[:, 0].copy()
        theta[:inputs], theta[-4], theta[-1] = math.log(length * inputs**0.5), 0, math.log(noise)
        return theta

    # The likelihood often has one peak that calls the detail signal, and one that calls it noise.
    height = partial(cost, has_gradient=False)
    starts = [min((start(length, noise) for length in _FIRST_LENGTHS), key=height) for noise in _FIRST_NOISES]
    if rows > _FEW_ROWS:  # the peaks are then far apart in height
        starts = [min(starts, key=height)]
    climb = partial(minimize, cost, jac=True, method="L-BFGS-B", options={"maxfun": 35, "ftol": 0.02 / rows})
    best = min((climb(theta, bounds=priors[:, 2:]) for theta in starts), key=lambda peak: peak.fun)
    return best.x, best.fun


class _GaussianProcess:
    """scikit-learn's Gaussian process on one standardised output. Without the kernel's `values`, it chooses them."""

    def __init__(self, sample: Sample, output: int, seed: int, values: Array | None = None) -> None:
        # A copy of a row would pass for a lack of noise.
        sample = sample[np.random.default_rng(seed).permutation(np.unique(sample.originals))]
        self._scaling, self._weights = standardiser(sample.inputs)[:-1].T, sample.row_weights
        self._mean, self._unit = sample.mean(sample.targets[output]), target_units(sample)[output]
        X, y = sample.columns.T @ self._scaling, (sample.targets[output] - self._mean) / self._unit
        if values is None:
            rows, inputs = X[:_MOST_TUNING_ROWS].shape
            kernel = _WarpedKernel(np.ones(2 * inputs + len(_PRIORS)), self._weights[:rows])
            search = GaussianProcessRegressor(kernel, optimizer=partial(_most_probable, rows=rows, inputs=inputs))
            values = search.fit(X[:rows], y[:rows]).kernel_.values
        self.values = values
        self._model = GaussianProcessRegressor(_WarpedKernel(values, self._weights), optimizer=None).fit(X, y)

    def predict(self, columns: Array) -> Array:
        return self._mean + self._unit * self._model.predict(columns.T @ self._scaling)

    def leave_one_out_mse(self) -> float:
        inverse = solve_triangular(self._model.L_, np.eye(len(self._model.L_)), lower=True)
        errors = self._unit * self._model.alpha_ / np.square(inverse).sum(axis=0)
        return np.average(errors**2, weights=self._weights)

    def evidence(self) -> float:
        """The log Bayes factor of this process over the best Bayesian linear regression."""
        roots, X = np.sqrt(self._weights), self._model.X_train_
        X, y = (X - np.average(X, axis=0, weights=self._weights)) * roots[:, None], self._model.y_train_ * roots
        svd = np.linalg.svd(X, full_matrices=False)
        along = np.square(y @ svd.U)
        variances = 1 + np.logspace(-4, 8, 49)[:, None] * np.square(svd.S) / len(svd.S)
        noises = np.maximum((y @ y - along.sum() + (along / variances).sum(axis=1)) / len(y), 1e-16)
        linear = -(len(y) * (1 + np.log(2 * np.pi * noises)) + np.log(variances).sum(axis=1)).min() / 2
        return self._model.log_marginal_likelihood_value_ - linear - np.log(roots).sum()


class Teacher:
    """For each output, a blend of the linear model and a Gaussian process."""

    def __init__(self, folds: CrossValidation, seed: int, margin: float) -> None:
        """`margin` is that of `CrossValidation.blend_weights`."""
        self._folds, self._seed, sample = folds, seed, folds.sample
        self._processes = [_GaussianProcess(sample, output, seed) for output in range(len(sample.targets))]
        errors = folds.line_errors.copy()
        for output, process in enumerate(self._processes):
            if process.evidence() > (_LEAST_EVIDENCE if len(sample.inputs) > 1 else _LEAST_EVIDENCE_ON_ONE):
                errors[output] = self._held_out_errors(output)
        #: The weight of each output's process.
        self.weights = folds.blend_weights(errors, margin)
        # The folds underrate a process on a small table, whose holes and edges they widen. So the evidence decides,
        # where the rows are independent as it assumes.
        if folds.is_random and len(sample.inputs) <= _FEW_INPUTS:
            self.weights[folds.mses(errors) < folds.mses(folds.line_errors)] = 1
        #: The errors of the blend on the held-out rows.
        self.errors = folds.blended(errors, self.weights)

    def _held_out_errors(self, output: int) -> Array:
        folds, process = self._folds, self._processes[output]
        values = None if len(folds.sample) <= _FEW_ROWS else process.values
        errors = []
        for kept, held in zip(folds.kept, folds.held, strict=True):
            own = process if folds.keeps_every_row else _GaussianProcess(kept, output, self._seed, values)
            errors.append(held.targets[output] - own.predict(held.columns))
        return np.hstack(errors)

    def _answers(self, inputs: Array) -> Sample:
        """These inputs with the teacher's answers as their targets."""
        sample, columns = self._folds.sample, np.vstack([inputs, np.ones(inputs.shape[1])])
        targets = coefficients_of(self._folds.line) @ columns
        for output in np.flatnonzero(self.weights):
            targets[output] += self.weights[output] * (self._processes[output].predict(columns) - targets[output])
        return Sample(columns, targets, sample.input_names, sample.output_names)

    def student(self, max_rules: int) -> FIS:
        """The smallest split rule base that follows the teacher closely, or else the closest of those and bells."""
        sample, rng = self._folds.sample, np.random.default_rng(self._seed)
        count = int(np.clip(_ROWS_PER_INPUT * len(sample.inputs), *_SYNTHETIC_ROWS))
        training = self._answers(_synthetic_inputs(sample, count, _SCATTERED, rng))
        test = self._answers(_synthetic_inputs(sample, count // 2, 0, rng))
        own = np.minimum([each.leave_one_out_mse() for each in self._processes], self._folds.mses(self.errors))
        allowed = np.maximum(_CLOSE**2 * own, np.square(_NEGLIGIBLE * target_units(sample)))

        def miss(fis: FIS) -> float:
            """The worst output's mean squared distance from the teacher, over what is allowed."""
            return (np.square(test.errors(fis)[0]).mean(axis=1) / allowed).max()

        most = min(most_split(sample, max_rules), count // (_ROWS_PER_UNKNOWN * len(sample.columns)))
        sizes, effort = doublings(2, most), Effort(6)
        if len(sample.inputs) <= _FEW_INPUTS:
            # The rows have no noise, and a student that took a ripple for noise would stay flat.
            sizes, effort = sorted({*sizes, *doublings(3, most)}), Effort(18, noise_share=0.03)
        last_effort = effort._replace(epochs=2 * effort.epochs)
        fis, students = linear_system(training), []
        for size in sizes:
            fis = grown(fis, training, size, last_effort if size == most else effort)
            students.append(fis)
            if miss(fis) <= 1:
                return fis
        if miss(fis) > _FAR_SHORT and (bells := most_bells(sample, max_rules)) > 1:
            students.append(bell_system(training, bells, self._seed, last_effort))
        return min(students, key=miss)

    def errors_of(self, student: FIS) -> Array:
        """A student's errors on the held-out rows."""
        folds = self._folds
        if folds.keeps_every_row:  # the held-out rows are validation rows, which it has never seen
            return folds.errors([student])
        # It has seen every row through its teacher. So its error is the teacher's, and its miss of the teacher there.
        misses = np.hstack([self._answers(rows.inputs).errors(student)[0] for rows in folds.held])
        return np.copysign(np.hypot(self.errors, misses), self.errors + misses)


def _synthetic_inputs(sample: Sample, count: int, scattered: float, rng: np.random.Generator) -> Array:
    """(inputs, count): points between and around neighbouring rows, of which a share is `scattered` further."""
    inputs = np.unique(sample.inputs, axis=1)
    scaled, rows = inputs.T @ standardiser(inputs)[:-1, :-1], inputs.shape[1]
    own, nearest = np.resize(rng.permutation(rows), count), min(_NEIGHBOURS + 1, rows)
    neighbours = KDTree(scaled).query(scaled, range(1, nearest + 1))[1][own, rng.integers(nearest, size=count)]
    points = inputs[:, own] + rng.uniform(-0.5, 1, (len(inputs), count)) * (inputs[:, neighbours] - inputs[:, own])
    first, second = rng.integers(rows, size=(2, int(scattered * count)))
    points[:, : len(first)] += rng.uniform(0, 1, (len(inputs), len(first))) * (inputs[:, first] - inputs[:, second])
    return points.clip(inputs.min(axis=1, keepdims=True), inputs.max(axis=1, keepdims=True))
