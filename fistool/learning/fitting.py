"""`fit`: choose the rule base as well as its parameters. docs/fit.md gives the method and its equations."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fistool.errors import FistoolError, require_count
from fistool.learning import DEFAULT_MAX_RULES
from fistool.learning.assembly import Effort, blended, settled, tamed, with_ranges
from fistool.learning.categorical import CategoryEncoder
from fistool.learning.cross_validation import (
    EXACT,
    MIN_IMPROVEMENT,
    CrossValidation,
    Holdout,
    holdout,
    is_better,
)
from fistool.learning.distillation import Teacher, can_teach
from fistool.learning.families import BoostedPool, bell_system, grown, most_bells, most_split, sizes_up_to
from fistool.model import FIS, Array
from fistool.training.loop import Callback, Step, StopReason, run
from fistool.training.result import TrainingResult
from fistool.training.sample import Sample, rms, serial_blas

# The search of `fit`, which tries each family of rule base in turn and keeps the best.


#: By how many standard errors a rule base must beat the best so far. The line is hardest to replace, because it is
#: safest away from the data. A teacher comes next, because its error varies little from fold to fold.
_TO_BEAT_LINE, _TO_BEAT_RULES, _TO_BEAT_TEACHER = 2.0, 0.5, 1.0
#: A teacher also loses if it has this many times the best squared error. That happens at a step in the target, where
#: a few rows hold all the error, so that the standard error is too wide to decide.
_FAR_WORSE = 2
#: The rules' share in their blend with the line is this many standard errors below the best on the held-out rows.
_DOUBT = 2
#: Splitting ends after this many sizes that are no better than the best, since one such size may be bad luck.
_PATIENCE = 3
#: With fewer rows than this for each, split rules only learn the rows by heart.
_ROWS_PER_RULE = 5
#: Bells have many parameters, so on fewer rows than this they are fitted only to a teacher's made-up rows.
_ROWS_FOR_BELLS = 1000
#: Boosted rules are constants, and with fewer rules or rows than these they lose to linear ones.
_RULES_FOR_BOOSTING, _ROWS_FOR_BOOSTING = 32, 100
#: The ridge penalties on their constants, in rows: one for a clean table and one for a noisy one.
_BOOSTING_PENALTIES = (6, 60)
#: Rules that were tuned on most of the rows need few epochs to suit them all.
_LAST_TUNING = Effort(epochs=6)
#: On a grid, rules can be exact at every level of an input and still stray between the levels, where no held-out row
#: lies. So there a teacher is preferred whenever it errs by less than this share of the target's spread.
_NEAR, _MOST_LEVELS = 0.05, 12


def _has_levels(sample: Sample) -> bool:
    """Whether some input takes a few values again and again, as in a designed experiment."""
    return any(2 < len(np.unique(own)) <= min(_MOST_LEVELS, len(own) // 2) for own in sample.inputs)


class _Candidate(NamedTuple):
    #: The system of the first fold, or of all the rows if there is no `refit`.
    fis: FIS
    #: Its held-out errors, (outputs, rows).
    errors: Array
    #: Makes the system of all the rows.
    refit: Callable[[], FIS] | None


class Search:
    """Tries the families of rule base in turn. A step that is not better than those before it has no finite score."""

    def __init__(self, judge: CrossValidation, max_rules: int, seed: int) -> None:
        self._judge, self._max_rules, self._seed = judge, max_rules, seed
        sample = judge.sample
        bells = most_bells(sample, max_rules) if len(sample) > _ROWS_FOR_BELLS else 0
        self._bells = [size for size in (bells // 4, bells) if size > 1]
        self._boosts = max_rules >= _RULES_FOR_BOOSTING and len(sample) >= _ROWS_FOR_BOOSTING
        self._teaches = max_rules > 1 and can_teach(sample)
        # A teacher is usually the winner, so beside one the sizes only double, and the search gives up sooner.
        self._patience, firsts = (_PATIENCE - 1, (2,)) if self._teaches else (_PATIENCE, (2, 3))
        most = min(most_split(sample, max_rules), len(sample) // _ROWS_PER_RULE)
        self._sizes = sizes_up_to(most, firsts)
        self.most_steps = 1 + len(self._sizes + self._bells) + self._teaches + self._boosts * len(_BOOSTING_PENALTIES)
        #: The best losses so far, by how many standard errors they must be beaten, and how often they have been.
        self._best, self._margin, self._wins = judge.losses(judge.line_errors), _TO_BEAT_LINE, 0
        #: The size and the mean loss of everything tried, and the size of the best.
        self._tried, self._rules = [(1, self._best.mean())], 1
        self.linear = self._step(_Candidate(judge.line, judge.line_errors, None), sample, wins=True)

    def steps(self) -> Generator[Step[_Candidate], None, StopReason]:
        yield self.linear
        for family in self._split, self._clustered, self._taught, self._boosted:
            if self._best.mean() > EXACT:
                yield from family()
        return self.stop_reason()

    def stop_reason(self) -> StopReason:
        if self._rules == self._max_rules:
            return "max_rules"
        worse = any(rules > self._rules and loss > self._best.mean() for rules, loss in self._tried)
        return "overfitting" if worse else "converged"

    def _step(self, candidate: _Candidate, rows: Sample, wins: bool) -> Step[_Candidate]:
        # The training loop keeps the step with the least score, which must be the latest to win.
        self._wins += wins
        score = -self._wins if wins else math.inf
        return Step(candidate, rms(rows.errors(candidate.fis)[0]), score, validation_rmse=rms(candidate.errors))

    def _note(self, fis: FIS, losses: Array, wins: bool) -> None:
        self._tried.append((len(fis.rules), losses.mean()))
        if wins:
            self._best, self._margin, self._rules = losses, _TO_BEAT_RULES, len(fis.rules)

    def _judged(self, systems: list[FIS], remake: Callable[[], FIS] | None = None) -> Step[_Candidate]:
        """The step for a family's systems, one for each fold.

        If it wins, `remake` builds such a system on all the rows. By default, the first fold's system is tuned on them.
        """
        judge = self._judge
        errors = judge.errors(systems)
        trust, losses = judge.blend_weights(errors, _DOUBT), judge.losses(errors)
        wins = is_better(losses, self._best, self._margin)
        self._note(systems[0], losses, wins)

        def refit() -> FIS:
            fis = remake() if remake else settled(systems[0], judge.sample, _LAST_TUNING)
            return blended(fis, judge.line, trust)

        fis = blended(systems[0], judge.lines[0], trust)
        candidate = _Candidate(fis, judge.blended(errors, trust), None if judge.keeps_every_row else refit)
        return self._step(candidate, judge.kept[0], wins)

    def _split(self) -> Iterator[Step[_Candidate]]:
        systems = self._judge.lines
        for size in self._sizes:
            means = [loss for _, loss in self._tried]
            stalled = min(means[-self._patience :]) > min(means[: -self._patience], default=math.inf) * (
                1 - MIN_IMPROVEMENT
            )
            if stalled or min(means) < EXACT:
                return
            systems = [grown(fis, rows, size) for fis, rows in zip(systems, self._judge.kept, strict=True)]
            yield self._judged(systems)

    def _clustered(self) -> Iterator[Step[_Candidate]]:
        for size in self._bells:
            yield self._judged([bell_system(rows, size, self._seed) for rows in self._judge.kept])

    def _taught(self) -> Iterator[Step[_Candidate]]:
        judge = self._judge

        def wins(errors: Array) -> bool:
            losses = judge.losses(errors)
            if self._rules == 1:
                return is_better(losses, self._best, 0)
            is_near = losses.mean() < _NEAR**2 and _has_levels(judge.sample)
            is_beaten = (
                is_better(self._best, losses, _TO_BEAT_TEACHER) or losses.mean() > _FAR_WORSE * self._best.mean()
            )
            return is_near or not is_beaten

        if not self._teaches:
            return
        teacher = Teacher(judge, self._seed)
        if not (teacher.trust.any() and wins(teacher.errors)):
            return
        fis = teacher.student(self._max_rules)
        errors = teacher.errors_of(fis)
        won = wins(errors)
        self._note(fis, judge.losses(errors), won)
        yield self._step(_Candidate(fis, errors, None), judge.sample, won)

    def _boosted(self) -> Iterator[Step[_Candidate]]:
        judge = self._judge
        pool = partial(BoostedPool, rules=self._max_rules, seed=self._seed)

        def remade(penalty: float) -> FIS:
            return pool(judge.sample, judge.line).system(penalty)

        if self._boosts:
            by_fold = [list(map(each.system, _BOOSTING_PENALTIES)) for each in map(pool, judge.kept, judge.lines)]
            for penalty, *systems in zip(_BOOSTING_PENALTIES, *by_fold, strict=True):
                yield self._judged(systems, partial(remade, penalty))


def fit(
    X: Any,
    y: Any,
    *,
    max_rules: int = DEFAULT_MAX_RULES,
    groups: Any = None,
    ordered: bool | None = None,
    validation: tuple[Any, Any] | None = None,
    seed: int = 0,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | str | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> TrainingResult[FIS]:
    """A Sugeno system of up to `max_rules` rules for rows X and targets y. Ctrl-C keeps the best so far.

    It starts from one rule, which is ridge regression, tries several families of rule base, and keeps what predicts
    held-out rows best. Each system that it tries is an epoch of the history, with the held-out error as its
    `validation_rmse`. Columns of text, Booleans or categories are taken as they are.

    groups: a label for each row, such as its subject or specimen. Rows with one label are held out together.
    ordered: True if the rows are in time order, so that later rows are held out; False to hold them out at random, by
        `seed`. By default they count as ordered if X has an index of sorted dates, or if they overlap, as those of
        `lagged` do.
    validation: (X, y) to judge by, in place of held-out rows.
    progress, callback: as for `train`.
    """
    require_count("max_rules", max_rules, 1)
    require_count("seed", seed, 0)
    if groups is not None and validation is not None:
        raise FistoolError("groups says which rows to hold out, but with validation none are: give one of the two")
    sample = Sample.new(X, y, input_names, output_names, least=3, categorical=True, groups=groups)
    encoder = CategoryEncoder(sample) if sample.categories else None
    if encoder:
        sample = encoder.sample
    held = holdout(sample, ordered=ordered, seed=seed) if validation is None else Sample.validation(sample, validation)
    assert held is not None
    with serial_blas(), np.errstate(all="ignore"):
        result = _searched(sample, held, int(max_rules), seed, progress, callback)
    return encoder.finished(result, held) if encoder else result


def _searched(
    sample: Sample, held: Holdout | Sample, max_rules: int, seed: int, progress: bool | None, callback: Callback | None
) -> TrainingResult[FIS]:
    judge = CrossValidation(sample, held, seed)
    search = Search(judge, max_rules, seed)
    start = search.linear._replace(score=math.inf)
    state = run(search.steps(), start, search.most_steps, progress=progress, callback=callback)
    fis, errors, refit = state.best.model
    if state.stop_reason not in ("interrupted", "callback"):
        try:
            fis = tamed(refit() if refit else fis, judge.line, sample, seed)
            state.stop_reason = search.stop_reason()
        except KeyboardInterrupt:
            state.stop_reason = "interrupted"
    return state.result(
        with_ranges(fis, sample),
        sample,
        held if isinstance(held, Sample) else None,
        held_out_rmse=rms(errors),
        baseline_rmse=search.linear.validation_rmse,
        held_out="the validation rows" if isinstance(held, Sample) else held.description,
        held_out_errors=tuple(map(tuple, errors.tolist())),
    )
