"""`learn`: from a table to a few short rules."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from fistool import limits
from fistool.engine.arrays import Indices
from fistool.engine.evaluation import evaluate
from fistool.errors import DataError, FistoolError, ModelError, excerpt, require_choice, require_count
from fistool.learning.readable.conclusions import WEIGHTS, Classes, Conclusions, Constants, Levels, RuleBase, Words
from fistool.learning.readable.problem import (
    Conditions,
    Given,
    Problem,
    Scale,
    partition,
    problem_of,
    rank_table,
    rounded,
    term_degrees,
)
from fistool.learning.readable.result import LearningResult, result_of
from fistool.learning.readable.search import Search
from fistool.model import FIS, Array, Clause, Rule, Term, Variable, mamdani, sugeno
from fistool.model.categories import categories
from fistool.model.sampling import DEFAULT_SAMPLES
from fistool.model.shapes import level_names
from fistool.model.values import number_text
from fistool.training.loop import Callback, Step, StopReason, run
from fistool.training.sample import serial_blas

# The output's terms, and the system that a learnt rule base makes with them.


#: With these, a Mamdani system gives the mean of its terms' centroids, by each rule's vote times its term's area.
_VOTING = {"and_method": "prod", "or_method": "probor", "imp_method": "prod", "agg_method": "sum"}
#: The output is sampled at 101 points, so each step of its ranks takes up at least this part of the range.
_NARROWEST = 0.025


def output_table(targets: Array) -> Array:
    """Where the output's peaks may lie: a little past the targets, for an outer term's centroid to reach them."""
    table = rank_table(targets)
    steps = np.maximum(np.diff(table), _NARROWEST * np.ptp(table))
    table = table[0] + np.append(0, np.cumsum(steps)) * (np.ptp(table) / steps.sum())
    low, high = table[0] - (table[2] - table[0]) / 2, table[-1] + (table[-1] - table[-3]) / 2
    table[0], table[-1] = max(low, 0) if table[0] >= 0 else low, min(high, 0) if table[-1] <= 0 else high
    return table


def worded_output(name: str, words: list[str], peaks: Array, targets: Array) -> Variable:
    """Its range runs from the first peak to the last, and holds every target."""
    places = rounded(peaks)
    places[0], places[-1] = min(places[0], float(targets.min())), max(places[-1], float(targets.max()))
    return partition(name, (places[0], places[-1]), words, places)


def constant_output(name: str, values: Array, targets: Array) -> tuple[Variable, np.ndarray]:
    """Constants, each named by its value, and which of them each value became."""
    digits = int(np.ceil(-np.log10(targets.std() / 100)))
    constants, positions = np.unique([round(each, digits) + 0.0 for each in values.tolist()], return_inverse=True)
    span = min(targets.min(), constants[0]), max(targets.max(), constants[-1])
    return Variable(name, span, [Term(number_text(each), "constant", each) for each in constants]), positions


def is_constant(output: Variable) -> bool:
    return output.terms[0].shape in ("constant", "linear")


def centroids(output: Variable, start: FIS | None = None) -> tuple[Array, Array]:
    """The value that each term stands for, and how much a vote for it weighs, both as the engine finds them."""
    if any(term.shape == "linear" for term in output.terms):
        raise ModelError(f"{excerpt(output.name)} has linear terms, which no rule can say in words: give it constants")
    if is_constant(output):
        return np.array([term.params[0] for term in output.terms]), np.ones(len(output.terms))
    points = np.linspace(*output.range, DEFAULT_SAMPLES)
    degrees = term_degrees(output, points, start.functions if start else {})
    areas = degrees.sum(axis=1)
    if not areas.all():
        name = output.terms[int(areas.argmin())].name
        raise ModelError(f"the term {excerpt(name)} of {excerpt(output.name)} is 0 at every sample of the range")
    return degrees @ points / areas, areas


def system_of(problem: Problem, conditions: Conditions, base: RuleBase, output: Variable, areas: Array) -> FIS:
    """The rules are sorted by what they conclude, and then by their weight."""
    weights, variables = base.weights / areas[base.verdicts], conditions.variables(base.ranks)
    named = [{each.input: each.clause for each in (conditions.all[at] for at in row if at)} for row in base.premises]
    kept = range(len(variables)) if problem.start else sorted(set().union(*named))
    rules = [
        Rule(
            [named[rule].get(at) for at in kept],
            Clause(int(base.verdicts[rule])),
            float(f"{weights[rule] / weights.max():.2g}"),
        )
        for rule in np.lexsort([-weights, base.verdicts])
    ]
    if problem.start and problem.start.outputs[0] == output:
        return problem.start.with_rules(rules)
    inputs = [variables[at] for at in kept]
    fields = {"name": problem.start.name, "functions": problem.start.functions} if problem.start else {}
    if is_constant(output):
        return sugeno(inputs, [output], rules, **fields)
    return mamdani(inputs, [output], rules, defuzz_method="som" if problem.classes else "centroid", **_VOTING, **fields)


def votes_plainly(fis: FIS) -> bool:
    """Whether the system answers as the search assumes."""
    methods = fis.and_method, fis.imp_method, fis.agg_method, fis.defuzz_method
    return methods in [("prod", "prod", "sum", last) for last in ("wtaver", "centroid")]


def adapted(fis: FIS, rows: Array, targets: Array) -> FIS:
    """For a user's system with other methods: each rule's conclusion and weight, chosen by the system's own answers."""

    def error(rules: list[Rule]) -> float:
        answers = evaluate(fis.with_rules(rules), rows, out_of_range="ignore")[:, 0]
        return float(np.square(answers - targets).sum())

    order = np.argsort(centroids(fis.outputs[0], fis)[0]).tolist()
    rules = min([list(fis.rules), [rule.replace(weight=1.0) for rule in fis.rules]], key=error)
    least = error(rules)
    for factor in 4, 2, 1.4:
        for at in range(len(rules)):
            rule = rules[at]
            place = order.index(int(rule.consequent[0]) - 1)
            trials = [rule.replace(consequent=word + 1) for word in order[max(place - 1, 0) : place + 2]]
            trials.append(rule.replace(weight=round(rule.weight / factor, 2)))
            trials.append(rule.replace(weight=min(round(rule.weight * factor, 2), 1.0)))
            for trial in trials:
                changed = [*rules[:at], trial, *rules[at + 1 :]]
                if trial != rule and trial.weight and (found := error(changed)) < least:
                    rules, least = changed, found
    return fis.with_rules(rules)


# The last changes to a rule base, for its reader's sake.


def _rewordings(search: Search, base: RuleBase, rule: int) -> Iterator[RuleBase]:
    """The base with this rule concluding the next word up, or the next down."""
    order = np.argsort(search.conclusions.options()[:, 0]).tolist()
    place = order.index(base.verdicts[rule])
    for word in order[max(place - 1, 0) : place] + order[place + 1 : place + 2]:
        trial = replace(base, verdicts=np.where(np.arange(len(base)) == rule, word, base.verdicts))
        if not search.echoes(trial, rule):
            yield trial


def reworded(search: Search, base: RuleBase) -> RuleBase:
    for rule in range(len(base)):
        base = search.best(search.likeliest(_rewordings(search, base, rule), 1), base) or base
    return base


def _is_whole(search: Search, base: RuleBase) -> bool:
    """Whether every class has a rule, and some rule fires everywhere."""
    return not search.ignored(base) and search.conditions.cover(base.premises.tolist())


def without_echoes(search: Search, base: RuleBase) -> RuleBase:
    """Rules that came to say the same while they were tuned are dropped, or given another word."""
    while echoing := [rule for rule in range(len(base)) if search.echoes(base, rule)]:
        trials = [rest for rest in map(base.without, echoing) if _is_whole(search, rest)]
        if isinstance(search.conclusions, Levels):
            trials += [trial for rule in echoing for trial in _rewordings(search, base, rule)]
        if not trials:
            break
        base = search.best(search.likeliest(trials, 3)) or base
    return base


def _without_input(search: Search, base: RuleBase, at: int) -> Iterator[RuleBase]:
    """The base with the conditions on one input struck out. Rules on another input close any gap that this leaves."""
    conditions = search.conditions
    premises = np.sort(np.where(conditions.inputs[base.premises] == at, 0, base.premises))[:, ::-1]
    rest = replace(base, premises=premises).keeping(np.flatnonzero(premises.any(axis=1)))
    trials = [rest]
    if not conditions.cover(rest.premises.tolist()):
        degrees, singles = conditions.degrees(base.ranks), rest.lone_conditions
        staying = np.flatnonzero(np.isin(conditions.inputs, conditions.inputs[premises[premises > 0]])).tolist()
        pairs = [(each, conditions.opposites[each]) for each in staying if each < conditions.opposites[each]]
        trials = [search.with_truest(rest, np.setdiff1d(pair, singles), 5 * WEIGHTS[0], degrees) for pair in pairs]
    for trial in trials:
        if len(trial) <= len(base) and not any(search.echoes(trial, rule) for rule in range(len(trial))):
            yield trial


def _wrong(search: Search, base: RuleBase, classes: Classes) -> float:
    """How many rows the base puts in a wrong class, with each row weighted as in the search."""
    return float(classes.counts @ (classes.totals(base, search.votes(base)).argmax(axis=0) != classes.classes))


def without_idlers(search: Search, base: RuleBase) -> RuleBase:
    """The base without the inputs, and for classes the rules, that do not earn their price.

    The price is higher for one that only makes the votes surer, and puts no more rows in their class.
    """
    classes = search.conclusions
    while True:
        trials = list(map(base.without, range(len(base)))) if isinstance(classes, Classes) else []
        for at in np.unique(search.conditions.inputs[base.premises[base.premises > 0]]).tolist():
            trials += search.likeliest(_without_input(search, base, at), 1)
        rests = [
            search.tuned(each, 3, None if isinstance(classes, Classes) else base)
            for each in trials
            if _is_whole(search, each)
        ]
        idle = [rest for rest in rests if search.cost(rest) < search.cost(base)]
        if isinstance(classes, Classes):
            cheap = [rest for rest in rests if search.cost(rest) < search.cost(base) + search.prices.idler]
            idle += [rest for rest in cheap if _wrong(search, rest, classes) <= _wrong(search, base, classes) + 1e-9]
        if not idle:
            return base
        base = min(idle, key=search.cost)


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
            conclusions = Levels(targets, counts, total, centroids(output, problem.start)[0])
        else:
            conclusions = Constants(targets, counts, total)
        return Search(Conditions(self._wording, problem.sample.inputs, rows), conclusions, *self._limits)

    def step(self, base: RuleBase) -> "Step[_Found]":
        conclusions = self.search.conclusions
        return Step((self, base), conclusions.rmse(base, self.search.votes(base)), self.search.cost(base))

    def _worded(self, base: RuleBase, numbers: Constants, is_hurried: bool) -> tuple[Search, RuleBase, list[str]]:
        """The rules with words in place of their numbers, taken from the shortest list that serves."""
        values, table, found = numbers.values(base)[0], output_table(self._targets), []
        for words in self._output_words:
            conclusions = Words(numbers.given, numbers.counts, len(self._targets), table, len(words))
            search = Search(self.search.conditions, conclusions, *self._limits)
            worded = search.tuned(replace(base, verdicts=conclusions.nearest(values), settings=conclusions.start()))
            found.append((search, worded, words))
        search, base, words = min(found, key=lambda each: each[1].misfit + _WORD_PRICE * len(each[2]))
        return search, base if is_hurried else search.revision(reworded(search, base)), words

    def finished(self, base: RuleBase, is_hurried: bool) -> tuple[FIS, Array]:
        """The system, and the values of its output's terms. Unless hurried, its numbers are tuned on all the rows."""
        search, output, problem = self.search, self._output, self._problem
        if output is None and self._has_words and isinstance(search.conclusions, Constants):
            search, base, words = self._worded(base, search.conclusions, is_hurried)
        base = without_echoes(search, without_idlers(search, base))
        if isinstance(search.conclusions, Words):
            peaks = search.conclusions.peaks.values(base.settings)[0]
            output = worded_output(self._name, words, peaks, self._targets)
            base = replace(base, settings=np.zeros(0))
        last = self._search(search.conditions.columns.shape[1] if is_hurried else _MOST_TUNED, output)
        base = last.tuned(base, _LAST_STEPS)
        if problem.classes:
            output, values = problem.classes, np.array(list(categories(problem.classes).values()))
            areas = np.ones(len(values))
        else:
            if output is None and isinstance(numbers := last.conclusions, Constants):
                constants = numbers.values(base)[0] * numbers.unit + numbers.mean
                output, verdicts = constant_output(self._name, constants, self._targets)
                base = replace(base, verdicts=verdicts)
            assert output is not None
            values, areas = centroids(output, problem.start)
        fis = system_of(problem, last.conditions, base, output, areas)
        if not (problem.classes or is_hurried or votes_plainly(fis)):
            rows, _ = _drawn(self._groups, _FEWEST_SEARCHED, self._seed)
            fis = adapted(fis, problem.sample.inputs[:, rows].T, self._targets[rows])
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
