"""`learn`: from a table to a few short rules."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from fistool import limits
from fistool.engine.arrays import Indices
from fistool.errors import DataError, FistoolError, excerpt, require_choice, require_count
from fistool.learning.readable import outputs, tidying
from fistool.learning.readable.conclusions import Classes, Conclusions
from fistool.learning.readable.problem import Problem, problem_of
from fistool.learning.readable.quantities import Constants, Levels, Words
from fistool.learning.readable.result import LearningResult, result_of
from fistool.learning.readable.rule_base import RuleBase
from fistool.learning.readable.search import Search
from fistool.learning.readable.vocabulary import Conditions, Given, Scale
from fistool.model import FIS, Array, Variable
from fistool.model.categories import categories
from fistool.model.shapes import level_names
from fistool.training.loop import Callback, Step, StopReason, run
from fistool.training.row_sums import serial_blas

DEFAULT_MAX_RULES, DEFAULT_MAX_CONDITIONS = 12, 3
CONSEQUENTS = ("words", "constant")

#: The rules are chosen on a tenth of the rows, but within these bounds, and are then tuned on up to `_MOST_TUNED`.
_FEWEST_SEARCHED, _MOST_SEARCHED, _MOST_TUNED = 1_500, 10_000, 100_000
#: The output has the fewest of these counts of words whose deviance is within `_WORD_PRICE` a word of the best.
_WORD_COUNTS, _WORD_PRICE = (3, 5, 7), 8.0
_LAST_STEPS = 15


def _drawn(groups: Indices, most: int, seed: int) -> tuple[Indices, Array]:
    """Up to `most` rows, and how much each counts. `groups` gives each row's class, or 0 for a target of numbers.

    A class counts by the square root of its size and is drawn in that proportion, so that a rare one is not ignored.
    """
    sizes, order = np.bincount(groups), np.random.default_rng(seed).permutation(len(groups))
    quotas = sizes if len(groups) <= most else np.minimum(sizes, np.ceil(most * sizes**0.5 / np.sum(sizes**0.5)))
    rows = np.sort(np.concatenate([order[groups[order] == at][: int(quota)] for at, quota in enumerate(quotas)]))
    return rows, (sizes**0.5 / np.maximum(quotas, 1))[groups[rows]]


class _Learner:
    """Finds the rules for one wording of the inputs, and makes a system of them."""

    def __init__(
        self, problem: Problem, wording: list[Scale | Given], most_rules: int, longest: int, has_words: bool, seed: int
    ) -> None:
        self._problem, self._wording, self._limits, self._seed = problem, wording, (most_rules, longest), seed
        self._targets, self._name = problem.sample.targets[0], problem.sample.output_names[0]
        wish = problem.classes or problem.output
        #: The output variable, or None if its terms are to be learnt from one of the lists in `_output_words`.
        self._output = wish if isinstance(wish, Variable) and wish.terms else None
        self._output_words = [wish] if isinstance(wish, list) else [level_names(each) for each in _WORD_COUNTS]
        self._has_words = has_words and not (problem.start and problem.start.type == "sugeno")
        codes = list(categories(problem.classes).values()) if problem.classes else [np.inf]
        self._groups = np.searchsorted(codes, self._targets)
        searched = int(np.clip(len(self._targets) // 10, _FEWEST_SEARCHED, _MOST_SEARCHED))
        self.search = self._search(searched, self._output)
        if not any(self.search.conditions.opposites):
            raise DataError("no input tells any rows from the others, so there is nothing to learn")

    def _search(self, most: int, output: Variable | None) -> Search:
        rows, counts = _drawn(self._groups, most, self._seed)
        problem, total, targets = self._problem, len(self._targets), self._targets[rows]
        conclusions: Conclusions
        if problem.classes:
            conclusions = Classes(self._groups[rows], counts, total)
        elif output:
            conclusions = Levels(targets, counts, total, outputs.centroids(output, problem.start)[0])
        else:
            conclusions = Constants(targets, counts, total)
        return Search(Conditions(self._wording, problem.sample.inputs, rows), conclusions, *self._limits)

    def step(self, base: RuleBase) -> "Step[_Found]":
        conclusions = self.search.conclusions
        return Step((self, base), conclusions.rmse(base, self.search.votes(base)), self.search.cost(base))

    def _worded(self, base: RuleBase, numbers: Constants, is_hurried: bool) -> tuple[Search, RuleBase, list[str]]:
        """The rules with words in place of their numbers, taken from the shortest list that serves."""
        values, table, found = numbers.values(base)[0], outputs.output_table(self._targets), []
        for words in self._output_words:
            conclusions = Words(numbers.given, numbers.counts, len(self._targets), table, len(words))
            search = Search(self.search.conditions, conclusions, *self._limits)
            worded = search.tuned(replace(base, verdicts=conclusions.nearest(values), settings=conclusions.start()))
            found.append((search, worded, words))
        search, base, words = min(found, key=lambda each: each[1].misfit + _WORD_PRICE * len(each[2]))
        return search, base if is_hurried else search.revision(tidying.reworded(search, base)), words

    def finished(self, base: RuleBase, is_hurried: bool) -> tuple[FIS, Array]:
        """The system, and the values of its output's terms. Unless hurried, its numbers are tuned on all the rows."""
        search, output, problem = self.search, self._output, self._problem
        if output is None and self._has_words and isinstance(search.conclusions, Constants):
            search, base, words = self._worded(base, search.conclusions, is_hurried)
        base = tidying.without_echoes(search, tidying.without_idlers(search, base))
        if isinstance(search.conclusions, Words):
            peaks = search.conclusions.peaks.values(base.settings)[0]
            output = outputs.worded_output(self._name, words, peaks, self._targets)
            base = replace(base, settings=np.zeros(0))
        last = self._search(search.conditions.columns.shape[1] if is_hurried else _MOST_TUNED, output)
        base = last.tuned(base, _LAST_STEPS)
        if problem.classes:
            output, values = problem.classes, np.array(list(categories(problem.classes).values()))
            areas = np.ones(len(values))
        else:
            if output is None and isinstance(numbers := last.conclusions, Constants):
                constants = numbers.values(base)[0] * numbers.unit + numbers.mean
                output, verdicts = outputs.constant_output(self._name, constants, self._targets)
                base = replace(base, verdicts=verdicts)
            assert output is not None
            values, areas = outputs.centroids(output, problem.start)
        fis = outputs.system_of(problem, last.conditions, base, output, areas)
        if not (problem.classes or is_hurried or outputs.votes_plainly(fis)):
            rows, _ = _drawn(self._groups, _FEWEST_SEARCHED, self._seed)
            fis = outputs.adapted(fis, problem.sample.inputs[:, rows].T, self._targets[rows])
        return fis, values


_Found = tuple[_Learner, RuleBase]


def _steps(learners: list[_Learner], first: Step[_Found], most_rules: int) -> Generator[Step[_Found], None, StopReason]:
    """Ever better rule bases, from one learner after another. `first` has the first rules of the first learner."""
    yield (best := first)
    for learner in learners:
        start = first.model[1] if learner is learners[0] else learner.search.first()
        for base in chain([start], learner.search.steps(start)):
            if learner.search.cost(base) < best.score:
                yield (best := learner.step(base))
    return "max_rules" if len(best.model[1]) == most_rules else "overfitting"


def _require_size(option: str, found: Any, least: int, most: int) -> int:
    if require_count(option, found, least) > most:
        raise FistoolError(f"{option}: {found:,} is past the limit of {most:,}")
    return int(found)


def learn(
    X: Any,
    y: Any,
    *,
    max_rules: int = DEFAULT_MAX_RULES,
    max_conditions: int = DEFAULT_MAX_CONDITIONS,
    terms: Any = None,
    consequent: str = "words",
    task: str | None = None,
    seed: int = 0,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | str | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> LearningResult:
    """A few short rules, in plain words, for rows X and a target y of numbers or classes. Ctrl-C keeps the best so far.

    Columns of text, Booleans or categories are taken as they are. Inputs that no rule needs are left out.

    terms: for every input, a count or a list of words; or a dict by column name of those, of lists of terms or of
        Variables; or a system, whose variables and methods are kept while its rules are learnt anew.
    consequent: for numbers, "words" gives a Mamdani system, and "constant" a Sugeno one.
    task: "classification" or "regression". By default text, or a few whole numbers, are classes.
    seed: chooses the rows of a large table on which the rules are sought.
    progress, callback: as for `train`. Each better rule base is an epoch.
    """
    max_rules = _require_size("max_rules", max_rules, 2, limits.MAX_LEARNT_RULES)
    max_conditions = _require_size("max_conditions", max_conditions, 1, limits.MAX_LEARNT_CONDITIONS)
    require_choice("consequent", consequent, CONSEQUENTS)
    require_count("seed", seed, 0)
    problem = problem_of(X, y, terms, task, input_names, output_names)
    sample = problem.sample
    if problem.classes and (count := len(np.unique(sample.targets))) > max_rules:
        raise FistoolError(
            f"{excerpt(problem.classes.name)} has {count} classes, and each needs a rule",
            advice=f"give at least {{max_rules:{count}}}",
        )
    with serial_blas():
        longest = min(max_conditions, len(sample.input_names))
        has_words = consequent == "words"
        learners = [_Learner(problem, each, max_rules, longest, has_words, seed) for each in problem.wordings]
        first = learners[0].step(learners[0].search.first())
        steps, most_steps = _steps(learners, first, max_rules), sum(each.search.most_steps for each in learners)
        state = run(steps, first._replace(score=np.inf), most_steps, progress=progress, callback=callback)
        learner, base = state.best.model
        try:
            fis, values = learner.finished(base, is_hurried=state.stop_reason in ("interrupted", "callback"))
        except KeyboardInterrupt:
            (fis, values), state.stop_reason = learner.finished(base, is_hurried=True), "interrupted"
    return result_of(fis, problem, state, values)
