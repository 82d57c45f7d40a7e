"""How `fit` judges a rule base: by its errors on held-out rows, beside those of the linear model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fistool.data.frames import from_arrow
from fistool.engine.arrays import Indices
from fistool.errors import DataError, FistoolError, counted, excerpt
from fistool.learning.assembly import linear_system
from fistool.model import FIS, Array
from fistool.training.sample import Sample, target_units

# Which rows to hold out, so that the error on them is the error to expect on new rows.
#
# scikit-learn's splitters cannot keep groups whole and in time order at once, nor hold out a given share of the rows by
# whole groups. So every way of holding out is expressed here, as units of rows that are put in some order.


#: Rows overlap if a run of `_RUN` values comes back in another column, up to `_LONGEST_LAG` rows later.
_LONGEST_LAG, _RUN = 1000, 6
#: This share of a column must repeat another. The rest allows for rows that were dropped, and for joined series.
_REPEATED = 0.75
#: What pandas calls the indexes that hold dates or times.
_TIMES = ("datetime64", "datetime", "date", "period", "timedelta64")
#: Dates that `pandas.read_csv` leaves as text. Only this spelling has one meaning, and sorts as the dates do.
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:$|[ T]\d\d:)"


class Fold(NamedTuple):
    """Positions of rows."""

    kept: Indices
    held: Indices


@dataclass(frozen=True, eq=False)
class Holdout:
    #: Each row's unit, which is held out whole: a group, or a row with its copies. They count from 0 without gaps.
    units: Indices
    #: Whether the units are numbered in time order. Otherwise they are numbered at random.
    is_ordered: bool
    is_grouped: bool
    #: How the rows are held out, in words.
    description: str

    def _parts(self, count: int) -> Indices:
        """Each row's part, of up to `count` runs of units that hold about as many rows each."""
        sizes = np.bincount(self.units)
        middles = np.cumsum(sizes) - sizes / 2
        parts = np.arange(len(sizes)) if len(sizes) <= count else (middles * count / len(self.units)).astype(int)
        return np.unique(parts, return_inverse=True)[1][self.units]

    def folds(self, count: int) -> list[Fold]:
        """Up to `count` folds. In order, they share out the later half, latest first, and keep only earlier rows."""
        parts = self._parts(2 * count if self.is_ordered else count)
        total = int(parts.max()) + 1
        held = range(total - 1, (total - 1) // 2, -1) if self.is_ordered else range(total)
        return [
            Fold(np.flatnonzero(parts < at if self.is_ordered else parts != at), np.flatnonzero(parts == at))
            for at in held
        ]

    def split(self, share: float) -> Fold:
        """One fold that holds out as near this share of the rows as whole units allow; in order, the last."""
        ends = np.cumsum(np.bincount(self.units))[:-1]
        last_kept = np.abs(ends - (1 - share) * len(self.units)).argmin()
        return Fold(np.flatnonzero(self.units <= last_kept), np.flatnonzero(self.units > last_kept))


def date_order(X: Any) -> int:
    """1 if X has an index of dates or times that rise, -1 if they fall, and otherwise 0."""
    index: Any = getattr(from_arrow(X), "index", None)
    kind = getattr(index, "inferred_type", None)
    has_dates = kind in _TIMES or (kind == "string" and index.str.match(_ISO_DATE, na=False).all())
    if not has_dates or index.nunique() < 3:
        return 0
    return index.is_monotonic_increasing - index.is_monotonic_decreasing


def holdout(sample: Sample, groups: Any = None, ordered: bool | None = None, seed: int = 0, dates: int = 0) -> Holdout:
    """How to hold out the rows of a sample. `groups` and `ordered` are those of `fit`, and `dates` is `date_order`."""
    if ordered is not None and not isinstance(ordered, bool | np.bool_):
        raise FistoolError(f"ordered: expected True, False or None, found {excerpt(ordered)}")
    step = dates or 1
    if groups is None and (ordered or (ordered is None and dates)):
        return _in_order(len(sample), step, ", by the dates of the index" if dates else "")
    if groups is None and ordered is None:
        # A target that comes back as an input shows which way time runs. Inputs that repeat each other do not.
        for sources, way in (sample.targets, 1), (sample.targets, -1), (sample.inputs, 1):
            if _overlaps(sources[:, ::way], sample.inputs[:, ::way]):
                return _in_order(len(sample), way, ", since the rows overlap")
    if groups is None:
        units = np.unique(sample.originals, return_inverse=True)[1]
    else:
        units = _group_numbers(groups, len(sample), step if ordered else 1)
    count = int(units.max()) + 1
    if not ordered:
        units = np.random.default_rng(seed).permutation(count)[units]
    if groups is None:
        return Holdout(units, False, False, "at random")
    description = f"by whole groups (out of {count:,})" + ", in time order" * bool(ordered)
    return Holdout(units, bool(ordered), True, description)


def _in_order(rows: int, step: int, reason: str) -> Holdout:
    description = f"in time order{reason}" + " (the first row is the latest)" * (step < 0)
    return Holdout(np.arange(rows)[::step], True, False, description)


def _group_numbers(groups: Any, rows: int, step: int) -> Indices:
    """Each row's group. The groups are numbered as they first appear, from the last row if `step` is -1."""
    import pandas as pd  # slow to import

    labels = np.asarray(groups, dtype=None if hasattr(groups, "dtype") else object)
    if labels.shape not in ((rows,), (rows, 1)):
        found = f"shape {labels.shape}" if labels.ndim else excerpt(groups)
        raise DataError(f"groups: expected a label for each of {counted(rows, 'row')}, found {found}")
    numbers, kinds = pd.factorize(labels.ravel()[::step])
    numbers = numbers[::step]
    if numbers.min() < 0:
        raise DataError(f"groups: row {numbers.argmin()} (counting from 0) has no label; give it one, or drop the row")
    if len(kinds) < 2:
        raise DataError("groups: every row has the same label, so no group can be held out; expected at least 2")
    return numbers


def _overlaps(sources: Array, inputs: Array) -> bool:
    """Whether an input repeats what one of the sources held some rows earlier, as in the rows of `lagged`."""
    rows = inputs.shape[1]
    reach = min(rows // 2, _LONGEST_LAG)
    # A counter is a shifted copy of any other counter, and so may a column of few codes be, in a sorted table.
    varied = [own for own in sources if len(np.unique(np.diff(own[: 4 * _LONGEST_LAG]).round(9))) > 3]
    for start in {0, (rows - reach - _RUN) // 2, rows - reach - _RUN} if rows >= 2 * _RUN else ():
        runs = {own[start : start + _RUN].tobytes(): own for own in varied}
        matches = np.isin(inputs[:, start + 1 : start + reach + 1], [own[start] for own in varied])
        for at, lag in (np.argwhere(matches) + np.array([0, 1])).tolist():
            source = runs.get(inputs[at, start + lag : start + lag + _RUN].tobytes())
            # A column that repeats itself is a factor of a grid.
            if (
                source is not None
                and _repeats(source[:-lag], inputs[at, lag:])
                and not _repeats(source[:-lag], source[lag:])
            ):
                return True
    return False


def _repeats(earlier: Array, later: Array) -> bool:
    """Whether two columns mostly agree. Only rows where the value changes count, since still ones agree by chance."""
    changes = np.flatnonzero(np.diff(earlier)) + 1
    same = np.count_nonzero(earlier[changes] == later[changes])
    return bool(same >= max(_RUN - 1, _REPEATED * len(changes)))


#: A fifth of the rows is held out at a time, so that what is judged is close to what all the rows will give.
_FOLDS = 5
#: Folds are held out until they make this many rows, which measure an RMSE to about 3 %.
_ENOUGH_HELD_OUT = 600
#: The rules are chosen on no more rows than this, and then tuned on them all.
_MOST_SEARCHED = 20_000
#: A rule base must cut the held-out squared error by this fraction to be worth the change.
WORTHWHILE = 0.01
#: A squared error, in variances of the target, below which only rounding is left.
EXACT = 1e-18


def is_better(losses: Array, best: Array, margin: float) -> bool:
    """Whether the mean loss is lower by a worthwhile part, and by `margin` standard errors of the difference."""
    cuts = best - losses
    # On few rows the standard error is itself unsure, and more so than Student's t allows for squared errors.
    noise = margin * (1 + 10 / len(cuts)) * cuts.std() / math.sqrt(len(cuts))
    return bool(cuts.mean() > max(WORTHWHILE * best.mean(), noise, EXACT))


def _folds(sample: Sample, rows: Holdout | Sample, seed: int) -> list[tuple[Sample, Sample]]:
    """The kept and the held-out rows of each fold."""
    rng = np.random.default_rng(seed)

    def some(positions: np.ndarray, most: int) -> Sample:
        return sample[rng.permutation(positions)[:most]]

    if isinstance(rows, Sample):
        return [(sample if len(sample) <= _MOST_SEARCHED else some(np.arange(len(sample)), _MOST_SEARCHED), rows)]
    folds: list[tuple[Sample, Sample]] = []
    count = 0
    for kept, held in rows.folds(_FOLDS):
        # The rows of one group, or of one stretch of time, err alike, so one fold of them is never enough.
        if count >= _ENOUGH_HELD_OUT and len(folds) >= (2 if rows.is_ordered or rows.is_grouped else 1):
            break
        folds.append((some(kept, _MOST_SEARCHED), some(held, _MOST_SEARCHED // (_FOLDS - 1))))
        count += len(held)
    return folds


class Judge:
    """The folds of a sample, or the sample and its validation rows. Errors are (outputs, held-out rows)."""

    def __init__(self, sample: Sample, rows: Holdout | Sample, seed: int) -> None:
        folds = _folds(sample, rows, seed)
        self.sample, self.units = sample, target_units(sample)[:, None]
        self.kept, self.held = [kept for kept, _ in folds], [held for _, held in folds]
        self.is_random = isinstance(rows, Holdout) and not (rows.is_ordered or rows.is_grouped)
        #: Whether there is one fold that trains on all the rows, as there is when validation rows judge.
        self.keeps_every_row = self.kept[0] is sample
        #: The linear model of all the rows, that of each fold's kept rows, and the held-out errors of those.
        self.line = linear_system(sample)
        self.lines = [self.line] if self.keeps_every_row else list(map(linear_system, self.kept))
        self.line_errors = self.errors(self.lines)

    def errors(self, systems: Iterable[FIS]) -> Array:
        """The held-out errors of these systems, of which there is one for each fold."""
        return np.hstack([rows.errors(fis)[0] for fis, rows in zip(systems, self.held, strict=True)])

    def losses(self, errors: Array) -> Array:
        """Each held-out row's squared error, with the outputs counting alike."""
        return np.square(errors / self.units).mean(axis=0)

    def trust(self, errors: Array, doubt: float) -> Array:
        """For each output, how far to go from the linear model toward the one that made these errors, from 0 to 1.

        It is `doubt` standard errors short of what is best on the held-out rows. So it is small where the gain rests
        on a few rows, as in a heavy tail, where new rows can make rules err wildly.
        """
        gains = self.line_errors - errors
        sizes = np.square(gains).sum(axis=1)
        best = (self.line_errors * gains).sum(axis=1) / sizes
        spread = np.linalg.norm(gains / sizes[:, None] * (self.line_errors - best[:, None] * gains), axis=1)
        return np.nan_to_num(best - doubt * spread).clip(0, 1)

    def blended(self, errors: Array, trust: Array) -> Array:
        """The errors of the model that goes only `trust` of the way from the line to the one that made `errors`."""
        return self.line_errors + trust[:, None] * (errors - self.line_errors)
