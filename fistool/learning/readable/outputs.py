"""The output's terms, and the system that a learnt rule base makes with them."""

import numpy as np

from fistool.engine.evaluation import evaluate
from fistool.errors import ModelError, excerpt
from fistool.learning.readable.problem import Problem
from fistool.learning.readable.rule_base import RuleBase
from fistool.learning.readable.vocabulary import Conditions, partition, rank_table, rounded
from fistool.learning.readable.wishes import term_degrees
from fistool.model import FIS, Array, Clause, Rule, Term, Variable, mamdani, sugeno
from fistool.model.sampling import DEFAULT_SAMPLES
from fistool.model.values import number_text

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
