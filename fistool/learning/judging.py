"""How `fit` judges a rule base: by its errors on held-out rows, beside those of the linear model."""

import math
from collections.abc import Iterable

import numpy as np

from fistool.learning.holdout import Holdout
from fistool.learning.linear import linear_system
from fistool.model import FIS, Array
from fistool.training.training_data import Sample, target_units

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
