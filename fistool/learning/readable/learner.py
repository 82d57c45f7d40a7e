"""`learn`: from a table to a few short rules. It runs the search, prunes the rules and makes a system of them.

A rule's *own rows* are those that meet each of its conditions at least halfway. The rule is *true* if its conclusion
fits at least half of them. Its *vote* on a row is its firing strength times its weight.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from fistool import limits
from fistool.display import Progress
from fistool.engine.arrays import Indices, Mask
from fistool.errors import DataError, FistoolError, excerpt, require_choice, require_count
from fistool.learning.readable.conclusions import (
    ClassConclusions,
    Conclusions,
    ConstantConclusions,
    RuleBase,
    WordConclusions,
)
from fistool.learning.readable.output_terms import centroids, constant_output, target_degrees, worded_output
from fistool.learning.readable.problem import (
    Conditions,
    LearningProblem,
    Vocabulary,
    problem_of,
)
from fistool.learning.readable.result import LearningResult, own_rows, result_of
from fistool.learning.readable.search import RuleSearch
from fistool.model import FIS, Array, Clause, Rule, Variable, mamdani, sugeno
from fistool.model.categories import categories
from fistool.model.shapes import level_names
from fistool.training.loop import Callback, Step, StopReason, run
from fistool.training.sample import Sample, serial_blas

DEFAULT_MAX_RULES, DEFAULT_MAX_CONDITIONS = 12, 3
DEFAULT_CLASS_WEIGHT = None
CONSEQUENTS = ("words", "constant")

#: The rules are chosen on a tenth of the rows, but within these bounds, and are then tuned on up to `_MOST_TUNED`.
_FEWEST_SEARCHED, _MOST_SEARCHED, _MOST_TUNED = 1_500, 10_000, 100_000
#: How many steps of tuning the finished rules get.
_LAST_STEPS = 15
#: How many terms a target of numbers has by default.
_OUTPUT_WORDS = 7
#: A rule or an input that classifies no more rows correctly must lower the cost by this many units of penalty to stay.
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
    sample_weight: Any = None,
    class_weight: Any = DEFAULT_CLASS_WEIGHT,
    missing: str = "error",
    seed: int = 0,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | str | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> LearningResult:
    """A few short rules, in plain words, for rows X and a target y of numbers or classes. Ctrl-C keeps the best so far.

    Each rule is true when it is read alone: its conclusion fits at least half of the rows that meet its conditions.
    Columns of text, Booleans or categories are taken as they are. Inputs that no rule needs are left out.

    terms: for every input, a count or a list of words; or a dict by column name of those, of lists of terms or of
        Variables; or a system, whose variables and methods are kept while its rules are learnt anew. For a column of
        categories, a list of them gives their order, as an ordered pandas category does.
    consequent: for numbers, "words" gives a Mamdani system, and "constant" a Sugeno one.
    task: "classification" or "regression". By default text, or a few whole numbers, are classes.
    sample_weight: how much each row counts.
    class_weight: "balanced" makes every class count the same, and a dict gives a weight to some classes by name.
    missing: "drop" leaves out the rows that lack a number or a target, with a warning.
    seed: chooses the rows of a large table on which the rules are sought.
    progress, callback: as for `train`. Each better rule base is an epoch.
    """
    max_rules = _require_size("max_rules", max_rules, 2, limits.MAX_LEARNT_RULES)
    max_conditions = _require_size("max_conditions", max_conditions, 1, limits.MAX_LEARNT_CONDITIONS)
    require_choice("consequent", consequent, CONSEQUENTS)
    require_count("seed", seed, 0)
    require_choice("missing", missing, ("error", "drop"))
    rows = {"sample_weight": sample_weight, "class_weight": class_weight, "missing": missing}
    problem = problem_of(X, y, terms, task, input_names, output_names, **rows)
    if problem.classes and (count := len(np.unique(problem.sample.targets))) > max_rules:
        raise FistoolError(
            f"{excerpt(problem.classes.name)} has {count} classes, and each needs a rule",
            advice=f"give at least {{max_rules:{count}}}",
        )
    longest = min(max_conditions, len(problem.sample.input_names))
    with serial_blas(), Progress(progress) as bar:
        learners = [_Learner(problem, each, max_rules, longest, consequent, seed) for each in problem.vocabularies]
        first = learners[0].step(learners[0].search.first())
        steps, most_steps = _steps(learners, first, max_rules), sum(each.search.most_steps for each in learners)
        state = run(steps, first._replace(score=np.inf), most_steps, bar=bar, callback=callback)
        learner, base = state.best.model
        try:
            fis = learner.finished(base, is_stopped=state.stop_reason in ("interrupted", "callback"))
        except KeyboardInterrupt:
            state.stop_reason = "interrupted"
            fis = learner.finished(base, is_stopped=True)
    return result_of(fis, problem, state, has_class_weights=class_weight is not None)


def _require_size(option: str, found: Any, least: int, most: int) -> int:
    if require_count(option, found, least) > most:
        raise FistoolError(f"{option}: {found:,} is past the limit of {most:,}")
    return int(found)


def _subsample(classes: Indices, most: int, seed: int) -> tuple[Indices, Array]:
    """Up to `most` rows, and their weights. `classes` gives each row's class, or 0 for a target of numbers.

    A class is drawn by the square root of its size, so that a rare one is seen, and the weights make up for that.
    """
    sizes, order = np.bincount(classes), np.random.default_rng(seed).permutation(len(classes))
    quotas = sizes if len(classes) <= most else np.minimum(sizes, np.ceil(most * sizes**0.5 / np.sum(sizes**0.5)))
    rows = np.sort(np.concatenate([order[classes[order] == at][: int(quota)] for at, quota in enumerate(quotas)]))
    return rows, (sizes / np.maximum(quotas, 1))[classes[rows]]


class _Learner:
    """Finds the rules for one vocabulary of the inputs, and makes a system of them."""

    def __init__(
        self, problem: LearningProblem, vocabulary: Vocabulary, max_rules: int, longest: int, consequent: str, seed: int
    ) -> None:
        self._problem, self._vocabulary, self._limits, self._seed = problem, vocabulary, (max_rules, longest), seed
        self._targets, name = problem.sample.targets[0], problem.sample.output_names[0]
        given = problem.classes or problem.output
        if isinstance(given, Variable) and given.terms:
            self._output, self._has_constants = given, False
        else:
            self._output = worded_output(
                name, given if isinstance(given, list) else level_names(_OUTPUT_WORDS), self._targets
            )
            self._has_constants = consequent == "constant" or bool(problem.start and problem.start.type == "sugeno")
        codes = list(categories(problem.classes).values()) if problem.classes else [np.inf]
        self._classes = np.searchsorted(codes, self._targets)
        self.search = self._search(int(np.clip(len(self._targets) // 10, _FEWEST_SEARCHED, _MOST_SEARCHED)))
        if not self.search.conditions.divisions:
            raise DataError("no input tells any rows from the others, so there is nothing to learn")

    def _search(self, most_rows: int) -> RuleSearch:
        rows, weights = _subsample(self._classes, most_rows, self._seed)
        order = np.argsort(self._targets[rows], kind="stable")
        problem, rows = self._problem, rows[order]
        weights, targets = weights[order] * problem.weights[rows], self._targets[rows]
        # Kish's effective sample size: luck on a few heavy rows is no better evidence for their being heavy.
        total = problem.weights.sum() ** 2 / np.square(problem.weights).sum()
        conclusions: Conclusions
        if problem.classes:
            conclusions = ClassConclusions(self._classes[rows], weights, total)
        else:
            levels, degrees = (
                centroids(self._output, problem.start)[0],
                target_degrees(self._output, targets, problem.start),
            )
            kind = ConstantConclusions if self._has_constants else WordConclusions
            conclusions = kind(targets, levels, degrees, weights, total)
        return RuleSearch(Conditions(self._vocabulary, problem.sample.inputs, rows), conclusions, *self._limits)

    def step(self, base: RuleBase) -> "Step[_Found]":
        return Step((self, base), self.search.conclusions.rmse(base, self.search.votes(base)), self.search.cost(base))

    def finished(self, base: RuleBase, is_stopped: bool) -> FIS:
        """The system of these rules. The slow steps are left out if the user has stopped the search."""
        base = _without_redundant_rules(self.search, _pruned(self.search, base))
        last = self.search if is_stopped else self._search(_MOST_TUNED)
        base = last.tuned(_mended(last, last.nudged(base)), _LAST_STEPS)
        variables, own = _rounded_inputs(last, base)
        output, problem, conclusions = self._output, self._problem, last.conclusions
        if isinstance(conclusions, ConstantConclusions):
            bounds = conclusions.targets[np.array(conclusions.middle_half(own))]
            values = conclusions.values(base)[0] * conclusions.unit + conclusions.mean
            output, consequents = constant_output(output.name, values, bounds, self._targets)
            base = replace(base, consequents=consequents)
        fis = _system(problem, last.conditions, base, variables, output)
        if is_stopped or problem.classes or _answers_by_votes(fis) or isinstance(conclusions, ConstantConclusions):
            return fis
        allowed = conclusions.allowed(own_rows(fis, last.conditions.columns.T))
        rows, _ = _subsample(self._classes, _FEWEST_SEARCHED, self._seed)
        return _adapted(fis, problem.sample[rows], allowed)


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


def _mended(search: RuleSearch, base: RuleBase) -> RuleBase:
    """The base after revising each rule that is not true. One that was true on a subsample may fail on all the rows."""
    for premise in base.premises[list(base.untrue)].tolist():
        base = search.revised_rule(base, base.premises.tolist().index(premise))
    return base


def _without_inputs(search: RuleSearch, base: RuleBase) -> Iterator[RuleBase]:
    """The base with the conditions on one input struck out, for each input in turn."""
    inputs = search.conditions.inputs[base.premises]
    for at in np.unique(inputs[base.premises > 0]):
        premises = np.sort(np.where(inputs == at, 0, base.premises))[:, ::-1]
        firsts = np.unique(premises, axis=0, return_index=True)[1]
        rest = replace(base, premises=premises).keeping(firsts[premises[firsts].any(axis=1)])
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
        trials = [search.nudged(each) for each in trials if search.conditions.cover(each.premises.tolist())]
        rests = [search.tuned(each, 3, None if classes else base) for each in trials]
        enough = list(filter(is_enough, rests))
        if not enough:
            return base
        base = min(enough, key=search.cost)


def _without_redundant_rules(search: RuleSearch, base: RuleBase) -> RuleBase:
    """The base after rules that came to conclude the same as another have been dropped."""
    while True:
        redundant = [rule for rule in range(len(base)) if search.is_redundant(base, rule)]
        trials = [rest for rest in map(base.without, redundant) if search.conditions.cover(rest.premises.tolist())]
        best = search.best(search.cheapest(trials))
        if best is None:
            return base
        base = best


# The system that a rule base makes.


def _rounded_inputs(search: RuleSearch, base: RuleBase) -> tuple[list[Variable], Mask]:
    """The inputs with as few digits as leave every true rule true, and each rule's own rows with those."""
    conditions = search.conditions
    for further_digits in 0, 1, 2, 12:
        peaks = conditions.rounded_peaks(base.ranks, further_digits)
        own = conditions.degrees(peaks)[base.premises].min(axis=1) >= 0.5
        if len(search.conclusions.untrue(base, own)) <= len(base.untrue):
            break
    return conditions.variables(peaks), own


def _without_unnamed_runs(variable: Variable, clauses: list[Clause | None]) -> tuple[Variable, list[Clause | None]]:
    """An ordered input without the terms such as "H to J" that no clause uses, and the clauses renumbered to suit."""
    kept = sorted({*range(len(categories(variable))), *(clause.term for clause in clauses if clause)})
    variable = replace(variable, terms=tuple(variable.terms[at] for at in kept))
    return variable, [clause and clause._replace(term=kept.index(clause.term)) for clause in clauses]


def _system(
    problem: LearningProblem, conditions: Conditions, base: RuleBase, variables: list[Variable], output: Variable
) -> FIS:
    """The system of these rules, sorted by what they conclude and then by their weight."""
    weights = base.weights if problem.classes else base.weights / centroids(output, problem.start)[1][base.consequents]
    named = [{conditions.all[at].input: conditions.all[at].clause for at in row if at} for row in base.premises]
    kept = range(len(variables)) if problem.start else sorted(set().union(*named))
    clauses = [[each.get(at) for each in named] for at in range(len(variables))]
    for at in problem.ordered:
        variables[at], clauses[at] = _without_unnamed_runs(variables[at], clauses[at])
    rules = [
        Rule(
            [clauses[at][rule] for at in kept],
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
    """Whether the output is a weighted mean of the rules' conclusions, as the search assumes."""
    methods = fis.and_method, fis.imp_method, fis.agg_method
    return methods == ("prod", "prod", "sum") and fis.defuzz_method in ("wtaver", "centroid")


def _adapted(fis: FIS, sample: Sample, allowed: Mask) -> FIS:
    """A user's system with other methods, after a coordinate search on each rule's conclusion and weight.

    `allowed` is (rules, output's terms), and marks the conclusions that would be true.
    """

    def error(rules: list[Rule]) -> float:
        return float(sample.mean(np.square(sample.errors(fis.with_rules(rules))[0][0])))

    rules = min([list(fis.rules), [rule.replace(weight=1.0) for rule in fis.rules]], key=error)
    least = error(rules)
    for factor in 4, 2, 1.4:
        for at, rule in enumerate(rules):
            trials = [rule.replace(consequent=word + 1) for word in np.flatnonzero(allowed[at]).tolist()]
            trials.append(rule.replace(weight=round(rule.weight / factor, 2)))
            trials.append(rule.replace(weight=min(round(rule.weight * factor, 2), 1.0)))
            for trial in trials:
                changed = [*rules[:at], trial, *rules[at + 1 :]]
                if trial != rule and trial.weight and (found := error(changed)) < least:
                    rules, least = changed, found
    return fis.with_rules(rules)
