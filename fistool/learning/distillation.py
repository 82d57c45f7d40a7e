"""Rules that learn from a teacher: a Gaussian process, which answers for as many made-up rows as the rules need.

A small table holds too few rows to place rules by, but enough to choose the few settings of a process. The made-up
rows with the teacher's answers are a *lesson*, and a rule base that is fitted to them is a *student*.
"""

import math
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fistool.learning.assembly import Effort, coefficients_of, linear_system
from fistool.learning.cross_validation import CrossValidation, is_better
from fistool.learning.families import bell_system, grown, most_bells, most_split, sizes_up_to
from fistool.model import FIS, Array
from fistool.training.sample import Sample, spreads, standardiser

# A Gaussian process for one target, chosen by marginal likelihood. docs/fit.md gives its equations.
#
# Its settings are one vector: the logarithm of each input's length, each input's warp, and then the logarithms of the
# kernel's shape and of the variances of the smooth, linear and quadratic parts and of the noise.
#
# scikit-learn's process has no warps and no priors, and its gradient holds a whole covariance matrix for each setting.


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
_FEW_FOR_TWO_STARTS = 200
#: The settings are chosen on no more rows than this, since each trial costs their cube.
_MOST_TUNING_ROWS = 400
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
            settings = _Likelihood(self._rows[:_MOST_TUNING_ROWS], self._target[:_MOST_TUNING_ROWS]).peak()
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
            for _, settings in (starts if len(self._rows) <= _FEW_FOR_TWO_STARTS else [min(starts, key=cost)])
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


#: A process costs the cube of its rows, and each output has its own. Made-up rows cannot fill more inputs than this.
_MOST_ROWS, _MOST_OUTPUTS, _MOST_INPUTS = 2000, 10, 40
#: On fewer rows than this, any of them could be called a curve.
_LEAST_ROWS = 6
#: Up to this many rows, each fold chooses its own settings. More rows are hardly flattered by sharing them.
_FEW_ROWS = 200
#: The evidence over a line that a process needs, which noise alone reaches about once in a hundred tables. On one
#: input any evidence will do, since there chance has few ways to look like a curve.
_SOME_EVIDENCE = 3.5
#: On few inputs a process seldom strays, so evidence that is from 0 to 4 past that gives it a trust from 0.8 to 1.
_TRUST_BY_EVIDENCE = (0, 4), (0.8, 1)
#: On more inputs, a process is fully trusted if its evidence is this much past that and it leaves hardly any error.
_FULL_EVIDENCE = 8
#: A process is steadier than rules. So it needs fewer standard errors to beat the line, and fewer come off its trust.
_MARGIN, _DOUBT = 0.5, 1.5
#: Rules are added until they miss the teacher by this share of its own error, or by this share of the target's spread.
_CLOSE, _NEGLIGIBLE = 0.15, 0.002
#: A lesson has so many rows for each input, within these bounds. With fewer, the rules could stray between them.
_ROWS_PER_INPUT, _LESSON_ROWS = 300, (400, 2000)
#: Most of them lie between a real row and one of its nearest neighbours. A share is scattered widely, so that the rules
#: also answer sensibly away from the data.
_NEIGHBOURS, _SCATTERED = 8, 0.25
#: They lie beyond the data by at most this share of an input's range.
_FURTHEST = 0.25
#: A student with fewer of them for each consequent parameter could pass through them all and stray between.
_ROWS_PER_UNKNOWN = 6
#: Up to this many inputs, there is time to teach thoroughly.
_FEW_INPUTS = 3
#: Each plan gives the first counts of rules, the effort for each count but the last, and the effort for the last. The
#: caution is low because a lesson has no noise, and a student that took a ripple for noise would stay flat.
_THOROUGH = (2, 3), Effort(18, caution=0.03), Effort(36, caution=0.03)
_BRISK = (2,), Effort(6), Effort(12)
#: Bells are worth their time where the split rules' squared miss is this many times what is allowed.
_FAR_SHORT = 4


class _Student(NamedTuple):
    #: The worst output's squared miss over what is allowed.
    shortfall: float
    fis: FIS


def can_teach(sample: Sample) -> bool:
    is_small = len(sample.targets) <= _MOST_OUTPUTS and len(sample.inputs) <= _MOST_INPUTS
    return is_small and len(sample) <= _MOST_ROWS and sample.distinct_rows >= _LEAST_ROWS


def _process(sample: Sample, output: int, seed: int, settings: Array | None = None) -> GaussianProcess:
    rows = np.random.default_rng(seed).permutation(np.unique(sample.originals))  # a copy would pass for a lack of noise
    return GaussianProcess(sample.inputs[:, rows], sample.targets[output, rows], settings)


def _trust(judge: CrossValidation, errors: Array, evidence: Array, left_out: Array) -> Array:
    """The process's share in each output's blend with the line.

    It depends on the held-out `errors`, on the `evidence` beyond what is required, and on the mean squared error of
    rows that are `left_out` one at a time.
    """
    trust, least, line = judge.blend_weights(errors, _DOUBT), np.zeros(len(errors)), np.square(judge.line_errors)
    # The folds underrate a process on a small table, whose holes and edges they widen. The evidence does not, but it
    # takes the rows to be independent.
    is_ahead = judge.is_random & (np.square(errors).sum(axis=1) < line.sum(axis=1))
    if len(judge.sample.inputs) <= _FEW_INPUTS:
        least = is_ahead * np.interp(evidence, *_TRUST_BY_EVIDENCE)
    else:
        clean = np.nan_to_num(1 - left_out / line.mean(axis=1)).clip(0, 1) ** 2
        trust += (1 - trust) * is_ahead * clean * (evidence / _FULL_EVIDENCE).clip(0, 1)
    pairs = zip(np.square(judge.blended(errors, trust) / judge.units), line / judge.units**2, strict=True)
    return np.maximum(least, trust * [is_better(*pair, _MARGIN) for pair in pairs])


class Teacher:
    """For each output, a blend of the linear model and a process, which has no share unless it has earned one."""

    def __init__(self, judge: CrossValidation, seed: int) -> None:
        self._judge, self._seed, sample = judge, seed, judge.sample
        self._line = coefficients_of(judge.line)
        self._processes = [_process(sample, output, seed) for output in range(len(sample.targets))]
        evidence = np.array([each.evidence() for each in self._processes]) - _SOME_EVIDENCE * (len(sample.inputs) > 1)
        errors = judge.line_errors.copy()
        for output in np.flatnonzero(evidence > 0).tolist():
            errors[output] = self._held_out_errors(output)
        left_out = np.array([np.square(each.left_out_errors()).mean() for each in self._processes])
        self.trust = _trust(judge, errors, evidence, left_out)
        #: On the judge's held-out rows.
        self.errors = judge.blended(errors, self.trust)
        self._own_error = np.sqrt(np.minimum(left_out, np.square(self.errors).mean(axis=1)))[:, None]

    def _held_out_errors(self, output: int) -> Array:
        judge, whole = self._judge, self._processes[output]
        settings = None if len(judge.sample) <= _FEW_ROWS else whole.settings
        refitted = (_process(kept, output, self._seed, settings) for kept in judge.kept)
        processes = [whole] if judge.keeps_every_row else refitted
        return np.hstack(
            [held.targets[output] - own(held.inputs) for own, held in zip(processes, judge.held, strict=True)]
        )

    def _lesson(self, inputs: Array) -> Sample:
        sample, columns = self._judge.sample, np.vstack([inputs, np.ones(inputs.shape[1])])
        targets = self._line @ columns
        for own, process, trust in zip(targets, self._processes, self.trust, strict=True):
            own += trust * (process(inputs) - own) if trust else 0
        return Sample(columns, targets, sample.input_names, sample.output_names)

    def student(self, max_rules: int) -> FIS:
        """The first rule base that follows the teacher closely, or else the closest."""
        sample, units, rng = self._judge.sample, self._judge.units, np.random.default_rng(self._seed)
        count = int(np.clip(_ROWS_PER_INPUT * len(sample.inputs), *_LESSON_ROWS))
        # Following the teacher beyond the data takes rules, which only a noisy table has to spare.
        margin = min(float((self._own_error / units).min()), _FURTHEST)
        lesson = self._lesson(_made_up(sample, count, _SCATTERED, margin, rng))
        exam = self._lesson(_made_up(sample, count // 2, 0, margin, rng))
        allowed = np.maximum(_CLOSE * self._own_error, _NEGLIGIBLE * units) ** 2

        def examined(fis: FIS) -> _Student:
            misses = np.square(exam.errors(fis)[0]).mean(axis=1, keepdims=True)
            return _Student(float((misses / allowed).max()), fis)

        return min(_students(lesson, max_rules, self._seed, examined), key=lambda student: student.shortfall).fis

    def errors_of(self, student: FIS) -> Array:
        """A student's errors on the judge's held-out rows."""
        judge = self._judge
        if judge.keeps_every_row:  # the held-out rows are validation rows, which it has never seen
            return judge.errors([student])
        # It has seen every row through its teacher. So its error is the teacher's, and its miss of the teacher there.
        misses = np.hstack([self._lesson(rows.inputs).errors(student)[0] for rows in judge.held])
        return np.copysign(np.hypot(self.errors, misses), self.errors + misses)


def _students(lesson: Sample, max_rules: int, seed: int, examined: Callable[[FIS], _Student]) -> Iterator[_Student]:
    """Larger and larger split rule bases until one is close enough, and then bells."""
    width = len(lesson.inputs)
    most = min(most_split(lesson, max_rules), len(lesson) // (_ROWS_PER_UNKNOWN * (width + 1)))
    fis = linear_system(lesson)
    firsts, passing, last = _THOROUGH if width <= _FEW_INPUTS else _BRISK
    for size in sizes_up_to(most, firsts):
        yield (student := examined(fis := grown(fis, lesson, size, last if size == most else passing)))
        if student.shortfall <= 1:
            return
    if student.shortfall > _FAR_SHORT and (bells := most_bells(lesson, max_rules)) > 1:
        yield examined(bell_system(lesson, bells, seed, last))


def _made_up(sample: Sample, count: int, scattered: float, margin: float, rng: np.random.Generator) -> Array:
    """(inputs, count): where new rows may fall, at most `margin` times an input's range beyond it."""
    inputs = np.unique(sample.inputs, axis=1)
    scaled, rows = inputs.T @ standardiser(inputs)[:-1, :-1], inputs.shape[1]
    own, nearest = np.resize(rng.permutation(rows), count), min(_NEIGHBOURS + 1, rows)
    neighbours = KDTree(scaled).query(scaled, range(1, nearest + 1))[1][own, rng.integers(nearest, size=count)]
    made = inputs[:, own] + rng.uniform(-0.5, 1, (len(inputs), count)) * (inputs[:, neighbours] - inputs[:, own])
    first, second = rng.integers(rows, size=(2, int(scattered * count)))
    made[:, : len(first)] += rng.uniform(0, 1, (len(inputs), len(first))) * (inputs[:, first] - inputs[:, second])
    low, high = inputs.min(axis=1, keepdims=True), inputs.max(axis=1, keepdims=True)
    is_switch = ((inputs == low) | (inputs == high)).all(axis=1, keepdims=True)
    made = made.clip(low - margin * (high - low), high + margin * (high - low))
    return np.where(is_switch, np.where(made > (low + high) / 2, high, low), made)
