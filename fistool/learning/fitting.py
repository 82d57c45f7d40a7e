"""`fit`: choose the rule base as well as its parameters. docs/fit.md gives the method and its equations."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fistool.display import Progress
from fistool.errors import FistoolError, require_count
from fistool.learning import DEFAULT_MAX_RULES
from fistool.learning.assembly import blended, shrunk, with_ranges
from fistool.learning.categorical import CategoryEncoder
from fistool.learning.cross_validation import EXACT, MIN_IMPROVEMENT, CrossValidation, holdout, is_better
from fistool.learning.distillation import Teacher, can_distil
from fistool.learning.families import (
    Effort,
    bell_system,
    boosted_system,
    doublings,
    grown,
    most_bells,
    most_split,
    tuned,
)
from fistool.model import FIS, Array
from fistool.training.baseline import Baseline
from fistool.training.loop import Callback, Step, StopReason, run
from fistool.training.result import TrainingResult
from fistool.training.sample import Sample, rms, serial_blas

#: By how many standard errors a rule base must beat the best so far. The line is hardest to replace, because it is
#: safest away from the data. A distilled one comes next, because its error varies little from fold to fold.
_TO_BEAT_LINE, _TO_BEAT_RULES, _TO_BEAT_DISTILLED = 2.0, 0.5, 1.0
#: A distilled one also loses if it has this many times the best squared error. That happens at a step in the target,
#: where a few rows hold all the error, so that the standard error is too wide to decide.
_FAR_WORSE = 2
#: On a grid, rules can be exact at every level of an input and still stray between the levels, where no held-out row
#: lies. So with up to so many levels, a distilled one wins if it errs by less than this share of the target's spread.
_MOST_LEVELS, _NEAR = 12, 0.05
#: A model's weight in its blend with the line is this many standard errors below the best on the held-out rows.
_BLEND_MARGIN = 1.5
#: Splitting ends after this many sizes that are no better than the best, since one such size may be bad luck.
_PATIENCE = 2
#: With fewer rows than this for each, split rules only learn the rows by heart.
_ROWS_PER_RULE = 5
#: Bells have many parameters, so on fewer rows than this they are only distilled.
_ROWS_FOR_BELLS = 1000
#: Boosted rules are constants, and with fewer rules or rows than these they lose to linear ones.
_RULES_FOR_BOOSTING, _ROWS_FOR_BOOSTING = 32, 100
#: Rules that were tuned on most of the rows need few epochs to suit them all.
_LAST_TUNING = Effort(epochs=6)


class _Tried(NamedTuple):
    """A rule base that has been cross-validated."""

    #: The system of the first fold, or of all the rows if there is no `refit`.
    fis: FIS
    #: Its held-out errors, (outputs, rows).
    errors: Array
    #: Makes the system of all the rows.
    refit: Callable[[], FIS] | None = None


class _ModelSelection:
    """Tries the families of rule base in turn, as the steps of a training loop."""

    def __init__(self, folds: CrossValidation, max_rules: int, seed: int) -> None:
        self._folds, self._max_rules, self._seed, sample = folds, max_rules, seed, folds.sample
        self._sizes = doublings(2, min(most_split(sample, max_rules), len(sample) // _ROWS_PER_RULE))
        self._bells = most_bells(sample, max_rules) if len(sample) > _ROWS_FOR_BELLS else 0
        self._boosts = max_rules >= _RULES_FOR_BOOSTING and len(sample) >= _ROWS_FOR_BOOSTING
        self._distils = max_rules > 1 and can_distil(sample)
        self.most_steps = 1 + len(self._sizes) + sum([self._bells > 1, self._distils, self._boosts])
        #: The count of rules and the mean held-out loss of everything tried.
        self._tried: list[tuple[int, float]] = []
        #: The held-out losses of the best so far, and its count of rules.
        self._best, self._rules = folds.losses(folds.line_errors), 1
        self.linear = self._step(_Tried(folds.line, folds.line_errors), self._best, sample, wins=True)

    def steps(self) -> Generator[Step[_Tried], None, StopReason]:
        yield self.linear
        for family in self._split, self._clustered, self._distilled, self._boosted:
            if self._best.mean() > EXACT:
                yield from family()
        return self.stop_reason()

    def stop_reason(self) -> StopReason:
        if self._rules == self._max_rules:
            return "max_rules"
        worse = any(rules > self._rules and loss > self._best.mean() for rules, loss in self._tried)
        return "overfitting" if worse else "converged"

    def _step(self, tried: _Tried, losses: Array, rows: Sample, wins: bool) -> Step[_Tried]:
        """Record a rule base that was trained on these rows."""
        self._tried.append((len(tried.fis.rules), losses.mean()))
        if wins:
            self._best, self._rules = losses, len(tried.fis.rules)
        # The training loop keeps the step with the least score, which must be the latest to win.
        score = -len(self._tried) if wins else math.inf
        training, held_out = rows.weighted(rows.errors(tried.fis)[0]), np.sqrt(self._folds.mses(tried.errors))
        return Step(tried, rms(training), score, validation_rmse=rms(held_out))

    def _validated(self, systems: list[FIS], remake: Callable[[], FIS] | None = None) -> Step[_Tried]:
        """The step for a family's systems, one for each fold.

        If it wins, `remake` builds such a system on all the rows. By default, the first fold's system is tuned on them.
        """
        folds = self._folds
        errors = folds.errors(systems)
        weights, losses = folds.blend_weights(errors, _BLEND_MARGIN), folds.losses(errors)

        def refit() -> FIS:
            fis = remake() if remake else tuned(systems[0], folds.sample, _LAST_TUNING)
            return blended(fis, folds.line, weights)

        fis = blended(systems[0], folds.lines[0], weights)
        tried = _Tried(fis, folds.blended(errors, weights), None if folds.keeps_every_row else refit)
        wins = is_better(losses, self._best, _TO_BEAT_LINE if self._rules == 1 else _TO_BEAT_RULES)
        return self._step(tried, losses, folds.kept[0], wins)

    def _split(self) -> Iterator[Step[_Tried]]:
        systems = self._folds.lines
        for size in self._sizes:
            losses = [loss for _, loss in self._tried]
            recent, earlier = min(losses[-_PATIENCE:]), min(losses[:-_PATIENCE], default=math.inf)
            if recent > earlier * (1 - MIN_IMPROVEMENT) or recent < EXACT:
                return
            systems = [grown(fis, rows, size) for fis, rows in zip(systems, self._folds.kept, strict=True)]
            yield self._validated(systems)

    def _clustered(self) -> Iterator[Step[_Tried]]:
        if self._bells > 1:
            yield self._validated([bell_system(rows, self._bells, self._seed) for rows in self._folds.kept])

    def _distilled(self) -> Iterator[Step[_Tried]]:
        if not self._distils:
            return
        folds, teacher = self._folds, Teacher(self._folds, self._seed, _BLEND_MARGIN)
        is_grid = any(2 < len(np.unique(own)) <= min(_MOST_LEVELS, len(own) // 2) for own in folds.sample.inputs)

        def wins(losses: Array) -> bool:
            if self._rules == 1:
                return is_better(losses, self._best, 0)
            if is_grid and losses.mean() < _NEAR**2:
                return True
            is_far_worse = losses.mean() > _FAR_WORSE * self._best.mean()
            return not (is_far_worse or is_better(self._best, losses, _TO_BEAT_DISTILLED))

        if teacher.weights.any() and wins(folds.losses(teacher.errors)):
            fis = teacher.student(self._max_rules)
            errors = teacher.errors_of(fis)
            yield self._step(_Tried(fis, errors), folds.losses(errors), folds.sample, wins(folds.losses(errors)))

    def _boosted(self) -> Iterator[Step[_Tried]]:
        folds, boost = self._folds, partial(boosted_system, rules=self._max_rules, seed=self._seed)
        if self._boosts:
            yield self._validated(list(map(boost, folds.kept, folds.lines)), partial(boost, folds.sample, folds.line))


def fit(
    X: Any,
    y: Any,
    *,
    max_rules: int | None = None,
    groups: Any = None,
    ordered: bool | None = None,
    validation: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    seed: int = 0,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | str | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> TrainingResult[FIS]:
    """A Sugeno system for rows X and targets y. Ctrl-C keeps the best so far.

    It starts from one rule, which is ridge regression, tries several families of rule base, and keeps what predicts
    held-out rows best. Each system that it tries is an epoch of the history, with the held-out error as its
    `validation_rmse`. Columns of text, Booleans or categories are taken as they are.

    max_rules: the system has no more. By default there are up to 16, or 16 for each number in a column of categories
        that are numbers, since those need rules of their own.
    groups: a label for each row, such as its subject or specimen. Rows with one label are held out together.
    ordered: True if the rows are in time order, so that later rows are held out; False to hold them out at random, by
        `seed`. By default they count as ordered if X has an index of sorted dates, or if they overlap, as those of
        `lagged` do.
    validation: (X, y) to judge by, in place of held-out rows.
    sample_weight, progress, callback: as for `train`.
    """
    max_rules = None if max_rules is None else require_count("max_rules", max_rules, 1)
    require_count("seed", seed, 0)
    if groups is not None and validation is not None:
        raise FistoolError("groups says which rows to hold out, but with validation none are: give one of the two")
    sample = Sample.new(
        X, y, input_names, output_names, least=3, categorical=True, groups=groups, weights=sample_weight
    )
    encoder = CategoryEncoder(sample, max_rules) if sample.categories else None
    if encoder:
        sample = encoder.sample
    held = holdout(sample, ordered=ordered, seed=seed) if validation is None else Sample.validation(sample, validation)
    assert held is not None
    with serial_blas(), np.errstate(all="ignore"), Progress(progress) as bar:
        folds = CrossValidation(sample, held, seed, encoder)
        selection = _ModelSelection(folds, encoder.max_rules if encoder else max_rules or DEFAULT_MAX_RULES, seed)
        start = selection.linear._replace(score=math.inf)
        state = run(selection.steps(), start, selection.most_steps, bar=bar, callback=callback)
        fis, errors, refit = state.best.model
        if state.stop_reason not in ("interrupted", "callback"):
            try:
                fis = shrunk(refit() if refit else fis, folds.line, sample, seed)
                state.stop_reason = selection.stop_reason()
            except KeyboardInterrupt:
                state.stop_reason = "interrupted"
        pairs = zip(folds.kept, folds.held, strict=True)
        mean_errors = np.hstack([rows.targets - kept.mean(kept.targets)[:, None] for kept, rows in pairs])
        own, mean, line = (tuple(map(math.sqrt, folds.mses(each))) for each in (errors, mean_errors, folds.line_errors))
        bar.erase()
        result = state.result(
            with_ranges(fis, sample),
            sample,
            held if isinstance(held, Sample) else None,
            held_out_rmse=rms(np.array(own)),
            held_out_rmses=own,
            baseline=Baseline(mean, line, "held-out"),
            baseline_rmse=selection.linear.validation_rmse,
            held_out="the validation rows" if isinstance(held, Sample) else held.description,
            held_out_errors=tuple(map(tuple, errors.tolist())),
        )
    return replace(result, fis=encoder.finished(result.fis)) if encoder else result
