"""Which rows to hold out, and the cross-validation by which `fit` compares rule bases with the linear model.

scikit-learn's splitters cannot keep groups whole and in time order at once, nor hold out a given share of the rows by
whole groups. So every way of holding out is expressed here, as units of rows that are put in some order.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.errors import FistoolError, excerpt
from fistool.learning.assembly import linear_system
from fistool.learning.categorical import CategoryEncoder
from fistool.model import FIS, Array
from fistool.training.sample import Sample, target_units

#: Rows overlap if a run of `_RUN` values comes back in another column, up to `_LONGEST_LAG` rows later.
_LONGEST_LAG, _RUN = 1000, 6
#: This share of a column must repeat another. The rest allows for rows that were dropped, and for joined series.
_REPEATED = 0.75
_FOLDS = 5
#: Folds are held out until they make this many rows, which measure an RMSE to about 3 %.
_ENOUGH_HELD_OUT = 600
#: The rules are chosen on no more rows than this, and then tuned on them all.
_MOST_SEARCHED = 20_000
#: A row is an outlier if an input lies this many ranges beyond the kept rows, given enough of those to show a range.
_FAR, _ROWS_FOR_A_RANGE = 2, 20
#: A rule base must cut the held-out squared error by this fraction to be worth the change.
MIN_IMPROVEMENT = 0.01
#: A squared error, in variances of the target, below which only rounding is left.
EXACT = 1e-18


class Fold(NamedTuple):
    """The positions of the rows to train on, and of those that are held out."""

    kept: Indices
    held: Indices


@dataclass(frozen=True, eq=False)
class Holdout:
    """A way to split rows, which `holdout` chooses."""

    #: Each row's unit, which is held out whole: a group, or a row with its copies. They count from 0 without gaps.
    units: Indices
    #: Whether the units are numbered in time order. Otherwise they are numbered at random.
    is_ordered: bool
    is_grouped: bool
    #: How the rows are held out, in words.
    description: str

    def _parts(self, count: int) -> Indices:
        """Each row's part, when the units are cut into up to `count` runs that hold about as many rows each."""
        sizes = np.bincount(self.units)
        middles = np.cumsum(sizes) - sizes / 2
        parts = np.arange(len(sizes)) if len(sizes) <= count else (middles * count / len(self.units)).astype(int)
        return np.unique(parts, return_inverse=True)[1][self.units]

    def folds(self, count: int) -> list[Fold]:
        """Up to `count` folds. In time order, they share out the later half, latest first, and keep earlier rows."""
        parts = self._parts(2 * count if self.is_ordered else count)
        last = int(parts.max())
        if self.is_ordered:
            return [Fold(np.flatnonzero(parts < at), np.flatnonzero(parts == at)) for at in range(last, last // 2, -1)]
        return [Fold(np.flatnonzero(parts != at), np.flatnonzero(parts == at)) for at in range(last + 1)]

    def split(self, share: float) -> Fold:
        """One fold that holds out as near this share of the rows as whole units allow; in time order, the last."""
        ends = np.cumsum(np.bincount(self.units))[:-1]
        last_kept = np.abs(ends - (1 - share) * len(self.units)).argmin()
        return Fold(np.flatnonzero(self.units <= last_kept), np.flatnonzero(self.units > last_kept))


def holdout(sample: Sample, *, ordered: bool | None = None, seed: int = 0) -> Holdout:
    """How to hold out the rows of a sample, by its groups and dates. `ordered` is the option of `fit`."""
    if ordered is not None and not isinstance(ordered, bool | np.bool_):
        raise FistoolError(f"ordered: expected True, False or None, found {excerpt(ordered)}")
    rng, direction = np.random.default_rng(seed), sample.date_order or 1
    if sample.groups is not None:
        first_rows = np.unique(sample.groups[::direction], return_index=True)[1]
        description = f"by whole groups (out of {len(first_rows):,})"
        if ordered:
            return Holdout(first_rows.argsort().argsort()[sample.groups], True, True, f"{description}, in time order")
        return Holdout(rng.permutation(len(first_rows))[sample.groups], False, True, description)
    if ordered or (ordered is None and sample.date_order):
        return _in_order(len(sample), direction, ", by the dates of the index" if sample.date_order else "")
    if ordered is None:
        # A target that comes back as an input shows which way time runs. Inputs that repeat each other do not.
        for sources, direction in (sample.targets, 1), (sample.targets, -1), (sample.inputs, 1):
            if _overlaps(sources[:, ::direction], sample.inputs[:, ::direction]):
                return _in_order(len(sample), direction, ", since the rows overlap")
    originals, units = np.unique(sample.originals, return_inverse=True)
    return Holdout(rng.permutation(len(originals))[units], False, False, "at random")


def _in_order(rows: int, direction: int, reason: str) -> Holdout:
    remark = " (the first row is the latest)" if direction < 0 else ""
    return Holdout(np.arange(rows)[::direction], True, False, f"in time order{reason}{remark}")


def _overlaps(sources: Array, inputs: Array) -> bool:
    """Whether an input repeats what one of the sources held some rows earlier, as in the rows of `lagged`."""
    rows = inputs.shape[1]
    if rows < 2 * _RUN:
        return False
    reach = min(rows // 2, _LONGEST_LAG)
    # A counter is a shifted copy of any other counter, and so may a column of few codes be, in a sorted table.
    varied = [own for own in sources if len(np.unique(np.diff(own[: 4 * _LONGEST_LAG]).round(9))) > 3]
    for start in {0, (rows - reach - _RUN) // 2, rows - reach - _RUN}:
        runs = {own[start : start + _RUN].tobytes(): own for own in varied}
        matches = np.isin(inputs[:, start + 1 : start + reach + 1], [own[start] for own in varied])
        for at, lag in (np.argwhere(matches) + np.array([0, 1])).tolist():
            source = runs.get(inputs[at, start + lag : start + lag + _RUN].tobytes())
            if source is None or not _repeats(source[:-lag], inputs[at, lag:]):
                continue
            if not _repeats(source[:-lag], source[lag:]):  # a column that repeats itself is a factor of a grid
                return True
    return False


def _repeats(earlier: Array, later: Array) -> bool:
    """Whether two columns mostly agree. Only rows where the value changes count, since still ones agree by chance."""
    changes = np.flatnonzero(np.diff(earlier)) + 1
    same = np.count_nonzero(earlier[changes] == later[changes])
    return bool(same >= max(_RUN - 1, _REPEATED * len(changes)))


def is_better(losses: Array, best: Array, margin: float) -> bool:
    """Whether the mean loss is lower by a worthwhile part, and by `margin` standard errors of the difference."""
    cuts = best - losses
    # On few rows the standard error is itself unsure, and more so than Student's t allows for squared errors.
    noise = margin * (1 + 10 / len(cuts)) * cuts.std() / math.sqrt(len(cuts))
    return bool(cuts.mean() > max(MIN_IMPROVEMENT * best.mean(), noise, EXACT))


def _without_outliers(held: Sample, kept: Sample) -> Sample:
    """The held-out rows but for outliers, such as a mistyped one, whose wild error would alone choose the rules."""
    low, high = kept.inputs.min(axis=1, keepdims=True), kept.inputs.max(axis=1, keepdims=True)
    beyond = np.maximum(low - held.inputs, held.inputs - high)
    is_far = ((beyond > _FAR * (high - low)) & (high > low)).any(axis=0)
    return held if len(kept) < _ROWS_FOR_A_RANGE or is_far.all() else held[np.flatnonzero(~is_far)]


def _folds(sample: Sample, rows: Holdout | Sample, seed: int) -> list[tuple[Sample, Sample]]:
    """The kept and the held-out rows of each fold."""
    rng = np.random.default_rng(seed)

    def some(positions: np.ndarray, most: int) -> Sample:
        return sample[rng.permutation(positions)[:most]]

    if isinstance(rows, Sample):
        return [(sample if len(sample) <= _MOST_SEARCHED else some(np.arange(len(sample)), _MOST_SEARCHED), rows)]
    folds: list[tuple[Sample, Sample]] = []
    # The rows of one group, or of one stretch of time, err alike, so one fold of them is never enough.
    fewest = 2 if rows.is_ordered or rows.is_grouped else 1
    for kept, held in rows.folds(_FOLDS):
        folds.append((some(kept, _MOST_SEARCHED), some(held, _MOST_SEARCHED // (_FOLDS - 1))))
        if len(folds) >= fewest and sum(len(held) for _, held in folds) >= _ENOUGH_HELD_OUT:
            break
    # In time order or by groups, rows beyond the known ones are just what the system will meet.
    return folds if fewest > 1 else [(kept, _without_outliers(held, kept)) for kept, held in folds]


class CrossValidation:
    """The folds of a sample, or the sample and its validation rows. Errors are (outputs, held-out rows)."""

    def __init__(self, sample: Sample, rows: Holdout | Sample, seed: int, encoder: CategoryEncoder | None) -> None:
        folds = _folds(sample, rows, seed)
        if encoder and isinstance(rows, Holdout):
            folds = [encoder.fold(kept, held) for kept, held in folds]
        self.sample, self.units = sample, target_units(sample)[:, None]
        self.kept, self.held = [kept for kept, _ in folds], [held for _, held in folds]
        self._weights = np.hstack([held.row_weights for held in self.held])
        self._weights /= self._weights.mean()
        self.is_random = isinstance(rows, Holdout) and not (rows.is_ordered or rows.is_grouped)
        #: Whether there is one fold that trains on all the rows, as there is with validation rows.
        self.keeps_every_row = self.kept[0] is sample
        #: The linear model of all the rows, that of each fold's kept rows, and the held-out errors of those.
        self.line = linear_system(sample)
        self.lines = [self.line] if self.keeps_every_row else list(map(linear_system, self.kept))
        self.line_errors = self.errors(self.lines)

    def errors(self, systems: Iterable[FIS]) -> Array:
        """The held-out errors of these systems, of which there is one for each fold."""
        return np.hstack([rows.errors(fis)[0] for fis, rows in zip(systems, self.held, strict=True)])

    def losses(self, errors: Array) -> Array:
        """Each held-out row's weighted squared error, with the outputs counting alike."""
        return self._weights * np.square(errors / self.units).mean(axis=0)

    def mses(self, errors: Array) -> Array:
        """Each output's weighted mean squared error."""
        return (self._weights * np.square(errors)).mean(axis=1)

    def blend_weights(self, errors: Array, margin: float) -> Array:
        """For each output, the weight from 0 to 1 of the model that made these errors, in a blend with the line.

        It is `margin` standard errors below what is best on the held-out rows. So it is small where the gain rests
        on a few rows, as in a heavy tail, where new rows can make rules err wildly.
        """
        line, gains = np.sqrt(self._weights) * [self.line_errors, self.line_errors - errors]
        sizes = np.square(gains).sum(axis=1)
        best = (line * gains).sum(axis=1) / sizes
        standard_error = np.linalg.norm(gains / sizes[:, None] * (line - best[:, None] * gains), axis=1)
        return np.nan_to_num(best - margin * standard_error).clip(0, 1)

    def blended(self, errors: Array, weights: Array) -> Array:
        """The errors of a blend of the line with the model that made `errors`, which has these weights."""
        return self.line_errors + weights[:, None] * (errors - self.line_errors)
