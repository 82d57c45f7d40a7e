"""`fit`: choose the rule base as well as its parameters."""

import math
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from fistool.errors import require_count
from fistool.learning.growth import blended, grown, linear_system, refitted
from fistool.model import FIS, Array
from fistool.training.blocks import serial_blas
from fistool.training.loop import Callback, Step, StopReason, run
from fistool.training.result import TrainingResult
from fistool.training.sample import Sample, new_sample, rms, target_units, validation_for

DEFAULT_MAX_RULES = 16

_FOLDS = 5
#: Folds are held out until they make this many rows.
_ENOUGH_HELD_OUT = 600
#: The rules are chosen on no more rows than this, and then tuned on them all.
_MOST_SEARCHED = 20_000
#: No rule base is tried that has more consequent parameters than this for an output.
_MOST_UNKNOWNS = 1_200
#: More rules must cut the held-out squared error by this fraction, and by so many of the cut's standard errors:
#: more to leave the linear model, which is the safest away from the data.
_WORTHWHILE = 0.01
_SURE_OF_FIRST, _SURE_OF_MORE = 1.5, 0.5
#: Rules are trusted less than would be best on the held-out rows, by so many standard errors.
_DOUBT = 2
#: The search ends after this many sizes that are no better than the best.
_PATIENCE = 3

#: A system, and the `_trust` with which it was blended.
_Candidate = tuple[FIS, Array]


def _sizes(sample: Sample, most: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12, 16, 24 and so on, as far as the data allow."""
    most = max(1, min(most, len(sample) // 5, _MOST_UNKNOWNS // len(sample.columns)))
    steps = {size << doubling for size in (1, 3) for doubling in range(most.bit_length())}
    return [*sorted(size for size in steps if size < most), most]


def _folds(sample: Sample, validation: Sample | None, seed: int) -> list[tuple[Sample, Sample]]:
    """Pairs of rows to grow on and rows to judge by."""
    order = np.random.default_rng(seed).permutation(len(sample))
    if validation is not None:
        return [(sample[order[:_MOST_SEARCHED]] if len(sample) > _MOST_SEARCHED else sample, validation)]
    order = order[: _MOST_SEARCHED * _FOLDS // (_FOLDS - 1)]
    originals = sample[order].originals
    kinds = np.unique(originals)
    parts = [order[np.isin(originals, own)] for own in np.array_split(kinds, min(_FOLDS, len(kinds)))]
    count = min(len(parts), math.ceil(_ENOUGH_HELD_OUT / len(parts[0])))
    return [(sample[np.concatenate(parts[:at] + parts[at + 1 :])], sample[parts[at]]) for at in range(count)]


def _is_better(losses: Array, best: Array, sureness: float) -> bool:
    cuts = best - losses
    # On few rows the standard error is itself unsure, and more so than Student's t allows for squared errors.
    noise = sureness * (1 + 10 / len(cuts)) * cuts.std() / math.sqrt(len(cuts))
    return bool(cuts.mean() > max(_WORTHWHILE * best.mean(), noise, 1e-18))


def _trust(linear_errors: Array, errors: Array) -> Array:
    """For each output, how far to go from the linear model toward the rules, from 0 to 1.

    Not far where their gain rests on a few rows, as in a heavy tail, where new rows can make them err wildly.
    """
    gains = linear_errors - errors
    sizes = np.square(gains).sum(axis=1)
    best = (linear_errors * gains).sum(axis=1) / sizes
    doubt = np.linalg.norm(gains / sizes[:, None] * (linear_errors - best[:, None] * gains), axis=1)
    return np.nan_to_num(best - _DOUBT * doubt).clip(0, 1)


class _Search:
    """Rule bases grown side by side on each fold, and one on all the rows unless a lone fold's can stand for it."""

    def __init__(self, sample: Sample, folds: list[tuple[Sample, Sample]]) -> None:
        self._sample, self._held_out, self._units = sample, [held for _, held in folds], target_units(sample)
        self._samples = [rows for rows, _ in folds] + ([sample] if len(folds) > 1 else [])
        self.is_on_all_rows = self._samples[-1] is sample
        self._systems = list(map(linear_system, self._samples))
        self._line, self._line_errors = self._systems[-1], self._errors()
        self.linear, self._best = self._judge(self._line_errors)

    def _errors(self) -> Array:
        return np.hstack([rows.errors(fis)[0] for fis, rows in zip(self._systems, self._held_out, strict=False)])

    def _judge(self, errors: Array) -> tuple[Step[_Candidate], Array]:
        """The systems as a step, and their loss on each held-out row when they are wholly trusted."""
        losses, trust = np.square(errors / self._units[:, None]).mean(axis=0), _trust(self._line_errors, errors)
        fis = blended(self._systems[-1], self._line, trust)
        held_out = rms(self._line_errors + trust[:, None] * (errors - self._line_errors))
        step = Step((fis, trust), rms(self._samples[-1].errors(fis)[0]), losses.mean(), validation_rmse=held_out)
        return step, losses

    def steps(self, sizes: Sequence[int]) -> Generator[Step[_Candidate], None, StopReason]:
        yield self.linear
        sureness, scores = _SURE_OF_FIRST, [self.linear.score]
        for size in sizes[1:]:
            if min(scores) < 1e-18:
                return "converged"
            if min(scores[-_PATIENCE:]) > min(scores[:-_PATIENCE], default=math.inf) * (1 - _WORTHWHILE):
                return "overfitting"
            self._systems = [grown(fis, rows, size) for fis, rows in zip(self._systems, self._samples, strict=True)]
            step, losses = self._judge(self._errors())
            scores.append(step.score)
            if _is_better(losses, self._best, sureness):
                self._best, sureness = losses, _SURE_OF_MORE
                yield step
            else:
                yield step._replace(score=math.inf)
        return "max_rules"


def fit(
    X: Any,
    y: Any,
    *,
    max_rules: int = DEFAULT_MAX_RULES,
    validation: tuple[Any, Any] | None = None,
    seed: int = 0,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | str | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> TrainingResult:
    """A small Sugeno system for rows X and targets y. Ctrl-C keeps the best so far.

    It starts from one rule, which is ridge regression, and adds rules while they predict held-out rows better. Each
    size that it tries is an epoch of the history, with the held-out error as its `validation_rmse`.

    validation: (X, y) to judge by, in place of rows held out at random by `seed`.
    progress, callback: as for `train`.
    """
    require_count("max_rules", max_rules, 1)
    require_count("seed", seed, 0)
    sample = new_sample(X, y, input_names, output_names, least=3)
    checking, sizes = validation_for(sample, validation), _sizes(sample, int(max_rules))
    with serial_blas(), np.errstate(all="ignore"):
        search = _Search(sample, _folds(sample, checking, seed))
        start = search.linear._replace(score=math.inf)
        state = run(search.steps(sizes), start, len(sizes), progress=progress, callback=callback)
        if state.stop_reason == "epochs":
            state.stop_reason = "max_rules"
        fis, trust = state.best.model
        if not search.is_on_all_rows and state.stop_reason not in ("interrupted", "callback"):
            try:
                fis = refitted(fis, sample, trust)
            except KeyboardInterrupt:
                state.stop_reason = "interrupted"
    held_out, baseline = state.best.validation_rmse, search.linear.validation_rmse
    return state.result(fis, sample, checking, held_out_rmse=held_out, baseline_rmse=baseline)
