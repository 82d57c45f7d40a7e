"""`learn`: from a table to a few short rules. It runs the search, prunes the rules and makes a system of them."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from fistool import limits
from fistool.engine.arrays import Indices
from fistool.engine.evaluation import evaluate
from fistool.errors import DataError, FistoolError, ModelError, excerpt, require_choice, require_count
from fistool.learning.readable.conclusions import (
    ClassConclusions,
    Conclusions,
    LevelConclusions,
    NumberConclusions,
    RuleBase,
    WordConclusions,
)
from fistool.learning.readable.problem import (
    Conditions,
    LearningProblem,
    Vocabulary,
    partition,
    problem_of,
    rank_table,
    rounded,
    term_degrees,
)
from fistool.learning.readable.result import LearningResult, result_of
from fistool.learning.readable.search import RuleSearch
from fistool.model import FIS, Array, Clause, Rule, Term, Variable, mamdani, sugeno
from fistool.model.categories import categories
from fistool.model.sampling import DEFAULT_SAMPLES
from fistool.model.shapes import level_names
from fistool.model.values import number_text
from fistool.training.loop import Callback, Step, StopReason, run
from fistool.training.sample import serial_blas

DEFAULT_MAX_RULES, DEFAULT_MAX_CONDITIONS = 12, 3
CONSEQUENTS = ("words", "constant")

#: The rules are chosen on a tenth of the rows, but within these bounds, and are then tuned on up to `_MOST_TUNED`.
_FEWEST_SEARCHED, _MOST_SEARCHED, _MOST_TUNED = 1_500, 10_000, 100_000
_LAST_STEPS = 15
#: The output has one of these counts of words, and each word adds this much to the loss.
_WORD_COUNTS, _WORD_PENALTY = (3, 5, 7), 8.0
#: The output is sampled at 101 points, so each step of its ranks takes up at least this part of the range.
_NARROWEST = 0.025
#: The further complexity penalty of a rule that makes the votes surer, but puts no more rows in their class.
_UNNEEDED_PENALTY = 0.8
#: With these, a Mamdani system gives the mean of its terms' centroids, by each rule's vote times its term's area.
_VOTING = {"and_method": "prod", "or_method": "probor", "imp_method": "prod", "agg_method": "sum"}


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
    if problem.classes and (count := len(np.unique(problem.sample.targets))) > max_rules:
        raise FistoolError(
            f"{excerpt(problem.classes.name)} has {count} classes, and each needs a rule",
            advice=f"give at least {{max_rules:{count}}}",
        )
    longest = min(max_conditions, len(problem.sample.input_names))
    with serial_blas():
        learners = [_Learner(problem, each, max_rules, longest, consequent, seed) for each in problem.vocabularies]
        first = learners[0].step(learners[0].search.first())
        steps, most_steps = _steps(learners, first, max_rules), sum(each.search.most_steps for each in learners)
        state = run(steps, first._replace(score=np.inf), most_steps, progress=progress, callback=callback)
        learner, base = state.best.model
        try:
            fis, values = learner.finished(base, is_stopped=state.stop_reason in ("interrupted", "callback"))
        except KeyboardInterrupt:
            state.stop_reason = "interrupted"
            fis, values = learner.finished(base, is_stopped=True)
    return result_of(fis, problem, state, values)


def _require_size(option: str, found: Any, least: int, most: int) -> int:
    if require_count(option, found, least) > most:
        raise FistoolError(f"{option}: {found:,} is past the limit of {most:,}")
    return int(found)


def _subsample(classes: Indices, most: int, seed: int) -> tuple[Indices, Array]:
    """Up to `most` rows, and their weights. `classes` gives each row's class, or 0 for a target of numbers.

    A class counts by the square root of its size and is drawn in that proportion, so that a rare one is not ignored.
    """
    sizes, order = np.bincount(classes), np.random.default_rng(seed).permutation(len(classes))
    quotas = sizes if len(classes) <= most else np.minimum(sizes, np.ceil(most * sizes**0.5 / np.sum(sizes**0.5)))
    rows = np.sort(np.concatenate([order[classes[order] == at][: int(quota)] for at, quota in enumerate(quotas)]))
    return rows, (sizes**0.5 / np.maximum(quotas, 1))[classes[rows]]


class _Learner:
    """Finds the rules for one vocabulary of the inputs, and makes a system of them."""

    def __init__(
        self, problem: LearningProblem, vocabulary: Vocabulary, max_rules: int, longest: int, consequent: str, seed: int
    ) -> None:
        self._problem, self._vocabulary, self._limits, self._seed = problem, vocabulary, (max_rules, longest), seed
        self._targets, self._name = problem.sample.targets[0], problem.sample.output_names[0]
        given = problem.classes or problem.output
        #: The output variable, or None if its terms are to be learnt from one of the lists in `_output_words`.
        self._output = given if isinstance(given, Variable) and given.terms else None
        self._output_words = [given] if isinstance(given, list) else [level_names(each) for each in _WORD_COUNTS]
        self._has_words = consequent == "words" and not (problem.start and problem.start.type == "sugeno")
        self._codes = np.array(list(categories(problem.classes).values()) if problem.classes else [np.inf])
        self._classes = np.searchsorted(self._codes, self._targets)
        searched = int(np.clip(len(self._targets) // 10, _FEWEST_SEARCHED, _MOST_SEARCHED))
        self.search = self._search(searched, self._output)
        if not any(self.search.conditions.opposites):
            raise DataError("no input tells any rows from the others, so there is nothing to learn")

    def _search(self, most_rows: int, output: Variable | None) -> RuleSearch:
        rows, weights = _subsample(self._classes, most_rows, self._seed)
        problem, total, targets = self._problem, len(self._targets), self._targets[rows]
        conclusions: Conclusions
        if problem.classes:
            conclusions = ClassConclusions(self._classes[rows], weights, total)
        elif output:
            conclusions = LevelConclusions(targets, weights, total, _centroids(output, problem.start)[0])
        else:
            conclusions = NumberConclusions(targets, weights, total)
        return RuleSearch(Conditions(self._vocabulary, problem.sample.inputs, rows), conclusions, *self._limits)

    def step(self, base: RuleBase) -> "Step[_Found]":
        return Step((self, base), self.search.conclusions.rmse(base, self.search.votes(base)), self.search.cost(base))

    def _worded(self, base: RuleBase, numbers: NumberConclusions) -> tuple[RuleSearch, RuleBase, list[str]]:
        """The rules with the nearest words in place of their numbers, from the list of words that does best."""
        values, table, found = numbers.values(base)[0], _output_table(self._targets), []
        for words in self._output_words:
            conclusions = WordConclusions(numbers.targets, numbers.row_weights, len(self._targets), table, len(words))
            search = RuleSearch(self.search.conditions, conclusions, *self._limits)
            nearest = np.abs(values[:, None] - conclusions.levels).argmin(axis=1)
            worded = search.tuned(replace(base, consequents=nearest, parameters=conclusions.start))
            found.append((search, worded, words))
        return min(found, key=lambda each: each[1].loss + _WORD_PENALTY * len(each[2]))

    def finished(self, base: RuleBase, is_stopped: bool) -> tuple[FIS, Array]:
        """The system, and the values of its output's terms. The slow steps are left out if the user has stopped it."""
        search, output, problem = self.search, self._output, self._problem
        if output is None and self._has_words and isinstance(search.conclusions, NumberConclusions):
            search, base, words = self._worded(base, search.conclusions)
            base = base if is_stopped else search.revised(_reworded(search, base))
        base = _without_redundant_rules(search, _pruned(search, base))
        if isinstance(search.conclusions, WordConclusions):
            peaks = search.conclusions.peaks.values(base.parameters)[0]
            output = _worded_output(self._name, words, peaks, self._targets)
            base = replace(base, parameters=np.zeros(0))
        last = self._search(search.conditions.columns.shape[1] if is_stopped else _MOST_TUNED, output)
        base = last.tuned(base, _LAST_STEPS)
        if problem.classes:
            return _system(problem, last.conditions, base, problem.classes, np.ones(len(self._codes))), self._codes
        if output is None:
            assert isinstance(last.conclusions, NumberConclusions)
            constants = last.conclusions.values(base)[0] * last.conclusions.unit + last.conclusions.mean
            output, consequents = _constant_output(self._name, constants, self._targets)
            base = replace(base, consequents=consequents)
        values, areas = _centroids(output, problem.start)
        fis = _system(problem, last.conditions, base, output, areas)
        if not (is_stopped or _answers_by_votes(fis)):
            rows, _ = _subsample(self._classes, _FEWEST_SEARCHED, self._seed)
            fis = _adapted(fis, problem.sample.inputs[:, rows].T, self._targets[rows])
        return fis, values


_Found = tuple[_Learner, RuleBase]


def _steps(learners: list[_Learner], first: Step[_Found], max_rules: int) -> Generator[Step[_Found], None, StopReason]:
    """Ever better rule bases, from one learner after another. `first` has the first rules of the first learner."""
    best = first
    yield best
    for learner in learners:
        start = first.model[1] if learner is learners[0] else learner.search.first()
        for base in chain([start], learner.search.steps(start)):
            if learner.search.cost(base) < best.score:
                best = learner.step(base)
                yield best
    return "max_rules" if len(best.model[1]) == max_rules else "overfitting"


# The last changes to a rule base.


def _rewordings(search: RuleSearch, base: RuleBase, rule: int) -> Iterator[RuleBase]:
    """The base with this rule concluding the next word down, or the next up."""
    order = np.argsort(search.conclusions.options[:, 0]).tolist()
    place = order.index(base.consequents[rule])
    for word in order[max(place - 1, 0) : place] + order[place + 1 : place + 2]:
        trial = replace(base, consequents=np.where(np.arange(len(base)) == rule, word, base.consequents))
        if not search.is_redundant(trial, rule):
            yield trial


def _reworded(search: RuleSearch, base: RuleBase) -> RuleBase:
    """The base after each rule has tried its neighbouring words, since the nearest word is not always the best."""
    for rule in range(len(base)):
        base = search.best(search.cheapest(_rewordings(search, base, rule), 1), base) or base
    return base


def _is_complete(search: RuleSearch, base: RuleBase) -> bool:
    """Whether every class has a rule, and some rule fires everywhere."""
    return not search.missing_classes(base) and search.conditions.cover(base.premises.tolist())


def _without_inputs(search: RuleSearch, base: RuleBase) -> Iterator[RuleBase]:
    """The base with the conditions on one input struck out, for each input in turn."""
    inputs = search.conditions.inputs[base.premises]
    for at in np.unique(inputs[base.premises > 0]):
        premises = np.sort(np.where(inputs == at, 0, base.premises))[:, ::-1]
        rest = replace(base, premises=premises).keeping(np.flatnonzero(premises.any(axis=1)))
        if not any(search.is_redundant(rest, rule) for rule in range(len(rest))):
            yield rest


def _pruned(search: RuleSearch, base: RuleBase) -> RuleBase:
    """The base without the inputs, and for classes the rules, that gain less than their complexity penalty."""
    classes = search.conclusions if isinstance(search.conclusions, ClassConclusions) else None

    def is_enough(rest: RuleBase) -> bool:
        increase = search.cost(rest) - search.cost(base)
        if classes is None or not 0 <= increase < _UNNEEDED_PENALTY * search.penalty.unit:
            return increase < 0
        before, after = (classes.totals(each, search.votes(each)).argmax(axis=0) for each in (base, rest))
        return classes.row_weights @ (after != classes.classes) <= classes.row_weights @ (before != classes.classes)

    while True:
        trials = list(_without_inputs(search, base))
        if classes:
            trials += map(base.without, range(len(base)))
        rests = [search.tuned(each, 3, None if classes else base) for each in trials if _is_complete(search, each)]
        enough = list(filter(is_enough, rests))
        if not enough:
            return base
        base = min(enough, key=search.cost)


def _without_redundant_rules(search: RuleSearch, base: RuleBase) -> RuleBase:
    """The base after rules that came to conclude the same as another have been dropped, or given another word."""
    while True:
        redundant = [rule for rule in range(len(base)) if search.is_redundant(base, rule)]
        trials = [rest for rest in map(base.without, redundant) if _is_complete(search, rest)]
        if isinstance(search.conclusions, LevelConclusions):
            trials += [trial for rule in redundant for trial in _rewordings(search, base, rule)]
        best = search.best(search.cheapest(trials))
        if best is None:
            return base
        base = best


# The output's terms, and the system that a rule base makes with them.


def _output_table(targets: Array) -> Array:
    """Where the output's peaks may lie: a little past the targets, for an outer term's centroid to reach them."""
    table = rank_table(targets)
    steps = np.maximum(np.diff(table), _NARROWEST * np.ptp(table))
    table = table[0] + np.append(0, np.cumsum(steps)) * (np.ptp(table) / steps.sum())
    low, high = table[0] - (table[2] - table[0]) / 2, table[-1] + (table[-1] - table[-3]) / 2
    # Targets of one sign keep a range of that sign.
    table[0] = max(low, 0) if table[0] >= 0 else low
    table[-1] = min(high, 0) if table[-1] <= 0 else high
    return table


def _worded_output(name: str, words: list[str], peaks: Array, targets: Array) -> Variable:
    """An output whose range runs from the first peak to the last, and holds every target."""
    places = rounded(peaks)
    places[0], places[-1] = min(places[0], float(targets.min())), max(places[-1], float(targets.max()))
    return partition(name, (places[0], places[-1]), words, places)


def _constant_output(name: str, values: Array, targets: Array) -> tuple[Variable, np.ndarray]:
    """An output of constants, each named by its value, and which of them each value became."""
    digits = int(np.ceil(-np.log10(targets.std() / 100)))
    constants, positions = np.unique([round(each, digits) + 0.0 for each in values.tolist()], return_inverse=True)
    span = min(targets.min(), constants[0]), max(targets.max(), constants[-1])
    return Variable(name, span, [Term(number_text(each), "constant", each) for each in constants]), positions


def _centroids(output: Variable, start: FIS | None) -> tuple[Array, Array]:
    """The value that each term stands for, and how much a vote for it weighs, both as the engine finds them."""
    if any(term.shape == "linear" for term in output.terms):
        raise ModelError(f"{excerpt(output.name)} has linear terms, which no rule can say in words: give it constants")
    if output.terms[0].shape == "constant":
        return np.array([term.params[0] for term in output.terms]), np.ones(len(output.terms))
    points = np.linspace(*output.range, DEFAULT_SAMPLES)
    degrees = term_degrees(output, points, start.functions if start else {})
    areas = degrees.sum(axis=1)
    if not areas.all():
        name = output.terms[int(areas.argmin())].name
        raise ModelError(f"the term {excerpt(name)} of {excerpt(output.name)} is 0 at every sample of the range")
    return degrees @ points / areas, areas


def _system(problem: LearningProblem, conditions: Conditions, base: RuleBase, output: Variable, areas: Array) -> FIS:
    """The system of these rules, sorted by what they conclude and then by their weight."""
    weights, variables = base.weights / areas[base.consequents], conditions.variables(base.ranks)
    named = [{conditions.all[at].input: conditions.all[at].clause for at in row if at} for row in base.premises]
    kept = range(len(variables)) if problem.start else sorted(set().union(*named))
    rules = [
        Rule(
            [named[rule].get(at) for at in kept],
            Clause(int(base.consequents[rule])),
            float(f"{weights[rule] / weights.max():.2g}"),
        )
        for rule in np.lexsort([-weights, base.consequents])
    ]
    if problem.start and problem.start.outputs[0] == output:
        return problem.start.with_rules(rules)
    inputs = [variables[at] for at in kept]
    fields = {"name": problem.start.name, "functions": problem.start.functions} if problem.start else {}
    if output.terms[0].shape == "constant":
        return sugeno(inputs, [output], rules, **fields)
    return mamdani(inputs, [output], rules, defuzz_method="som" if problem.classes else "centroid", **_VOTING, **fields)


def _answers_by_votes(fis: FIS) -> bool:
    """Whether the system answers as the search assumes."""
    methods = fis.and_method, fis.imp_method, fis.agg_method
    return methods == ("prod", "prod", "sum") and fis.defuzz_method in ("wtaver", "centroid")


def _adapted(fis: FIS, rows: Array, targets: Array) -> FIS:
    """A user's system with other methods, after a coordinate search on each rule's conclusion and weight."""

    def error(rules: list[Rule]) -> float:
        answers = evaluate(fis.with_rules(rules), rows, out_of_range="ignore")[:, 0]
        return float(np.square(answers - targets).sum())

    order = np.argsort(_centroids(fis.outputs[0], fis)[0]).tolist()
    rules = min([list(fis.rules), [rule.replace(weight=1.0) for rule in fis.rules]], key=error)
    least = error(rules)
    for factor in 4, 2, 1.4:
        for at, rule in enumerate(rules):
            place = order.index(int(rule.consequent[0]) - 1)
            trials = [rule.replace(consequent=word + 1) for word in order[max(place - 1, 0) : place + 2]]
            trials.append(rule.replace(weight=round(rule.weight / factor, 2)))
            trials.append(rule.replace(weight=min(round(rule.weight * factor, 2), 1.0)))
            for trial in trials:
                changed = [*rules[:at], trial, *rules[at + 1 :]]
                if trial != rule and trial.weight and (found := error(changed)) < least:
                    rules, least = changed, found
    return fis.with_rules(rules)
