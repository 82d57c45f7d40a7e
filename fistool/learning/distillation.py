"""Rules that learn from a teacher: a Gaussian process, which answers for as many made-up rows as the rules need.

A small table holds too few rows to place rules by, but enough to choose the few settings of a process. The made-up
rows with the teacher's answers are a *lesson*, and a rule base that is fitted to them is a *student*.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fistool.learning.assembly import Effort, coefficients_of, linear_system
from fistool.learning.cross_validation import Judge, is_better
from fistool.learning.gaussian_process import GaussianProcess
from fistool.learning.growth import bell_system, grown, most_bells, most_split, sizes_up_to
from fistool.model import FIS, Array
from fistool.training.sample import Sample, standardiser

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


def _trust(judge: Judge, errors: Array, evidence: Array, left_out: Array) -> Array:
    """The process's share in each output's blend with the line.

    It depends on the held-out `errors`, on the `evidence` beyond what is required, and on the mean squared error of
    rows that are `left_out` one at a time.
    """
    trust, least, line = judge.trust(errors, _DOUBT), np.zeros(len(errors)), np.square(judge.line_errors)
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

    def __init__(self, judge: Judge, seed: int) -> None:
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
