"""Converting Mamdani systems to and from scikit-fuzzy's control systems."""

import math
from contextlib import suppress
from functools import reduce
from operator import and_, or_
from typing import Any

import numpy as np

from fistool import limits
from fistool.data.columns import distinct
from fistool.errors import ModelError, excerpt, require_count, warn
from fistool.exchange.writing import NOTABLE, always_fires, difference
from fistool.formats.importing import Conclusion, ParsedSystem, ParsedVariable, system_of
from fistool.formats.lowering import LoweredSystem, degrees, operations_in, positional_defuzzifier
from fistool.formats.text_files import Limitation, serious
from fistool.formats.vocabulary import point_list
from fistool.model import FIS, Array, Clause, System, Term, Variable
from fistool.model.clauses import POWERS
from fistool.model.conditions import Condition, Statement, joined, modified, within_limits
from fistool.model.operators import OPERATORS, S_NORMS, T_NORMS
from fistool.model.sampling import Sampling
from fistool.model.system import require_system

#: scikit-fuzzy's methods. Its centroid is an integral, and its som and lom go by place.
DEFUZZIFIERS = {
    "centroid": "centroid_integral",
    "bisector": "bisector",
    "mom": "mom",
    "som": "leftmost",
    "lom": "rightmost",
}

#: The fewest steps: for the centroid, whose error falls with their square, and for a method that picks a sample.
_CENTROID_STEPS, _PICKING_STEPS = 200, 1000
#: Past this many, a universe's own points are not all taken as samples, as long as each term gets the second number.
_AMPLE_STEPS, _STEPS_A_TERM = 2000, 50
#: How far outside 0 to 1 scikit-fuzzy lets a degree be.
_DEGREE_TOLERANCE = 1e-5


def from_skfuzzy(control_system: Any, *, name: str = "fis") -> System:
    """A skfuzzy.control.ControlSystem, or a simulation of one, as a Mamdani system.

    The terms are the lines through their points, and the inputs are clipped to their universes, as there. An output
    that no rule reaches is NaN. Outputs with different methods make a tree.
    """
    from skfuzzy import control  # slow to import

    if isinstance(control_system, control.ControlSystemSimulation):
        control_system = control_system.ctrl
    if not isinstance(control_system, control.ControlSystem):
        raise ModelError(f"expected a skfuzzy.control.ControlSystem, found {excerpt(control_system)}")
    outputs = list(control_system.consequents)
    variables = [*control_system.antecedents, *outputs]
    if not outputs:
        raise ModelError("the control system has no rules")
    parsed = ParsedSystem(
        name, None, [_parsed_variable(each, at >= len(variables) - len(outputs)) for at, each in enumerate(variables)]
    )
    places = {
        id(term): Statement(at, Clause(position))
        for at, variable in enumerate(variables)
        for position, term in enumerate(variable.terms.values())
    }
    for variable, ours in zip(outputs, parsed.variables[-len(outputs) :], strict=True):
        ours.sampling = _sampling([each for each in outputs if each.defuzzify_method == variable.defuzzify_method])

    def condition_for(part: Any, rule: Any) -> Condition:
        if id(part) in places:
            statement, ours = places[id(part)], parsed.variables[places[id(part)].input]
            return (
                parsed.activation(ours, statement.clause.term, str(ours.aggregation)) if ours.is_output else statement
            )
        if part.kind == "not":
            return modified("not", condition_for(part.term1, rule))
        operands, waiting = [], [part]
        while waiting:  # a long run of & is as deep as it is long
            each = waiting.pop()
            if getattr(each, "kind", None) == part.kind:
                waiting += [each.term2, each.term1]
            else:
                operands.append(condition_for(each, rule))
        return joined(_operator(getattr(rule, f"{part.kind}_func"), f"{part.kind}_func"), operands)

    for number, rule in enumerate(_in_order(control_system), 1):
        condition = within_limits(condition_for(rule.antecedent, rule))
        for result in rule.consequent:
            at, clause = places[id(result.term)]
            if not parsed.variables[at].is_output:
                raise ModelError(f"rule {number} concludes the Antecedent {excerpt(parsed.variables[at].name)}")
            if not 0 <= result.weight <= 1:
                raise ModelError(f"rule {number}: expected a weight from 0 to 1, found {result.weight:g}")
            parts = condition, parsed.variables[at], clause, float(result.weight), "min"
            parsed.conclusions.append(Conclusion(number, None, *parts))
    return system_of(parsed)


def _in_order(control_system: Any) -> list[Any]:
    """Each rule after those whose conclusions it reads."""
    from skfuzzy import control

    rules = [node for node in control_system.graph.nodes if isinstance(node, control.Rule)]
    if len(rules) > limits.MAX_RULES:
        raise ModelError(f"{len(rules):,} rules is past the limit of {limits.MAX_RULES:,}")
    if not any(isinstance(term.parent, control.Consequent) for rule in rules for term in rule.antecedent_terms):
        return rules
    try:
        return list(control_system.rules)
    except RuntimeError:
        raise ModelError(
            "the rules that read a Consequent form a loop, or read a term that no rule concludes"
        ) from None


def _parsed_variable(variable: Any, is_output: bool) -> ParsedVariable:
    universe, name = np.asarray(variable.universe, dtype=float), str(variable.label)
    if universe.ndim != 1 or len(universe) < 2 or not (np.diff(universe) > 0).all():
        raise ModelError(f"variable {excerpt(name)}: expected a universe of rising numbers")
    parsed = ParsedVariable(name, None, is_output, range=(universe[0], universe[-1]), clip=not is_output)
    for label, term in variable.terms.items():
        degrees = np.where(abs(term.mf - 0.5) <= 0.5 + _DEGREE_TOLERANCE, np.clip(term.mf, 0, 1), term.mf)
        parsed.terms.append(point_list(str(label), np.column_stack([universe, degrees]).ravel().tolist()))
    if is_output:
        if (method := str(variable.defuzzify_method).lower()) not in DEFUZZIFIERS:
            raise ModelError(f"output {excerpt(name)}: there is no defuzzify_method {excerpt(method)}")
        parsed.method, parsed.default = DEFUZZIFIERS[method], "nan"
        parsed.aggregation = _operator(variable.accumulation_method, "accumulation_method")
        if parsed.aggregation != "max":
            raise ModelError(f"output {excerpt(name)}: only the accumulation_method max is supported")
    return parsed


def _sampling(outputs: list[Any]) -> Sampling:
    """The sampling for outputs that share a method: the finest universe's points, subdivided as far as needed."""
    least = _CENTROID_STEPS if outputs[0].defuzzify_method == "centroid" else _PICKING_STEPS
    steps = max(map(_steps, outputs))
    return Sampling(steps * math.ceil(least / steps) + 1)


def _steps(output: Any) -> int:
    """The steps that an output needs: its universe's finest spacing, unless its narrowest term can do with fewer."""
    gaps = np.diff(np.asarray(output.universe, dtype=float))
    widths = [gaps[(term.mf[:-1] > 0) | (term.mf[1:] > 0)].sum() for term in output.terms.values()]
    ample = max(_AMPLE_STEPS, _STEPS_A_TERM * gaps.sum() / min(filter(None, widths), default=math.inf))
    return round(min(gaps.sum() / gaps.min(), ample, limits.MAX_SAMPLES - 1))


def _operator(function: Any, what: str) -> str:
    """The operator that a function equals on a grid of degrees, since users write their own."""
    steps = [0.0, 0.13, 0.41, 0.5, 0.77, 0.96, 1.0]
    a, b = (each.ravel() for each in np.meshgrid(steps, steps))
    try:
        found = np.array([float(function(*pair)) for pair in zip(a, b, strict=True)])
    except (TypeError, ValueError):
        found = np.full(len(a), np.nan)
    with np.errstate(all="ignore"):
        for name, operator in OPERATORS.items():
            if np.allclose(operator.combine(a, b), found, rtol=0, atol=1e-12):
                return name
    raise ModelError(f"the {what} {excerpt(getattr(function, '__name__', function))} is none of fistool's operators")


#: How far from a vertical edge its foot is put, as a part of the range.
_EDGE_WIDTH = 1e-9


def to_skfuzzy(fis: FIS, *, points: int = 501, approximate: bool = False) -> Any:
    """A type-1 Mamdani system as a skfuzzy.control.ControlSystem.

    points: the even points of each universe, to which the terms' corners are added.
    approximate: accept min for the implication and max for the aggregation, which are all that scikit-fuzzy has.
    It clips inputs to their ranges and integrates the outputs, so a warning says how far that moves them.
    """
    from skfuzzy import control  # slow to import

    require_system(fis)
    if fis.type != "mamdani":
        raise ModelError("scikit-fuzzy's control systems are Mamdani systems, and this is a Sugeno one")
    limitations, count = [], len(fis.inputs)
    if fis.imp_method != "min":
        limitations.append(Limitation("other", f"the implication {excerpt(fis.imp_method)}"))
    if fis.agg_method != "max":
        limitations.append(Limitation("other", f"the aggregation {excerpt(fis.agg_method)}"))
    try:
        lowered = LoweredSystem(fis, lambda _: True, POWERS, limitations)
    except ModelError as error:
        raise ModelError(f"a control system cannot hold this system: {error}") from None
    variables, labels = [], []
    names = distinct(fis.input_names + fis.output_names)
    for at, (variable, name, terms) in enumerate(zip(fis.inputs + fis.outputs, names, lowered.terms, strict=True)):
        universe = _universe(variable, terms, require_count("points", points, 2))
        made = control.Antecedent(universe, name) if at < count else control.Consequent(universe, name)
        if at >= count:
            made.defuzzify_method = _method(fis, variable, limitations)
        labels.append(distinct(tuple(term.name for term in terms)))
        for label, term in zip(labels[-1], terms, strict=True):
            made[label] = degrees(term, universe)
        variables.append(made)
    if (refused := serious(limitations)) and not approximate:
        cause = f"a control system {_cannot_hold(refused)}"
        raise ModelError(cause, advice="{approximate:True} accepts the nearest that it can")

    def expression(condition: Condition) -> Any:
        if isinstance(condition, Statement):
            variable, (term, negated, power) = variables[condition.input], condition.clause
            plain = labels[condition.input][term]
            label = plain if power == 1 else f"{plain}^{power:g}"
            if label not in variable.terms:
                variable[label] = variable[plain].mf ** power
            return ~variable[label] if negated else variable[label]
        operation, parts = condition  # type: ignore[misc]
        if operation == "not":
            return ~expression(parts[0])
        return reduce(and_ if operation in T_NORMS else or_, map(expression, parts))

    rules: list[Any] = []
    for number, condition, conclusions, weight in lowered.rules:
        functions = _functions(condition, number)
        results = [variables[count + at][labels[count + at][term]] % weight for at, term in conclusions]
        rules.append(control.Rule(expression(condition), results, label=f"rule {len(rules) + 1}", **functions))
    if not rules:
        raise ModelError(f"the system {excerpt(fis.name)} has no rule that concludes anything")
    system = control.ControlSystem()
    _add_rules(system, rules)
    _warn_of_differences(fis, system, names, limitations)
    return system


def _add_rules(system: Any, rules: list[Any]) -> None:
    """Add all the rules at once. `addrule` sorts them again for each one, which takes seconds for a hundred."""
    views = []
    for rule in rules:
        system.graph.update(rule.graph)
        with suppress(AttributeError):  # scikit-fuzzy cannot draw every condition, and leaves those out
            views.append(rule.graph_n)
    if views:  # what `view_n` draws
        system.colors = [color for _, colors in views for color in colors]
        system.graph_n = views[0][0].to_undirected(), system.colors
        for graph, _ in views[1:]:
            system.graph_n[0].update(graph)


def _cannot_hold(limitations: list[Limitation]) -> str:
    return f"cannot hold {'; '.join(dict.fromkeys(each.what for each in limitations))}"


def _method(fis: FIS, variable: Variable, limitations: list[Limitation]) -> str:
    method = (
        "centroid_integral" if "centroid" in fis.defuzz_method else positional_defuzzifier(fis, variable, limitations)
    )
    if method == "mom_first":
        limitations.append(Limitation("other", "the defuzzifier 'mom_first'"))
    for name, own in DEFUZZIFIERS.items():
        if own == method.removesuffix("_first"):
            return name
    raise ModelError(f"a control system cannot hold the user-defined defuzzifier {excerpt(method)}")


def _universe(variable: Variable, terms: list[Term], points: int) -> Array:
    """Even points over the range, with the terms' corners, and a point on each side of a vertical edge."""
    low, high = variable.range
    if low == high:
        raise ModelError(f"variable {excerpt(variable.name)}: a universe needs a range with some width")
    step, even = _EDGE_WIDTH * (high - low), np.linspace(low, high, points)
    added = []
    for term in terms:
        beside = np.add.outer(np.array(term.corners, dtype=float), [-step, 0, step])
        jumps = np.ptp(degrees(term, beside.ravel()).reshape(beside.shape), axis=1) > 1e-3
        added += [*term.corners, *beside[jumps].ravel()]
    corners = np.unique(np.clip([low, high, *added], low, high))
    nearest = np.abs(even - corners[np.clip(np.searchsorted(corners, even - step), 0, len(corners) - 1)])
    return np.union1d(corners, even[nearest > step])


def _functions(condition: Condition, number: int) -> dict[str, Any]:
    """A rule's and_func and or_func."""
    used = operations_in(condition) - {"not"}
    if (other := used - OPERATORS.keys()) or any(len(used & table.keys()) > 1 for table in (T_NORMS, S_NORMS)):
        what = excerpt(min(other)) if other else "two operators for AND, or for OR,"
        raise ModelError(f"a control system cannot hold {what} in rule {number}")
    plain = {"min": np.fmin, "max": np.fmax}
    return {"and_func" if name in T_NORMS else "or_func": plain.get(name) or _NamedOperator(name) for name in used}


class _NamedOperator:
    """An operator that has a name, which scikit-fuzzy prints, and that can be pickled."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, a: Any, b: Any) -> Any:
        with np.errstate(all="ignore"):
            return OPERATORS[self.__name__].combine(np.asarray(a, dtype=float), np.asarray(b, dtype=float))[()]


def _warn_of_differences(fis: FIS, system: Any, names: Any, limitations: list[Limitation]) -> None:
    """Warn of each way in which the control system answers otherwise than `fis`."""
    back, count = from_skfuzzy(system), len(fis.inputs)
    notes = [_cannot_hold(limitations)] if limitations else []
    if unused := [name for name in names if name not in back.input_names + back.output_names]:
        notes.append(f"leaves out {', '.join(map(excerpt, unused))}, which no rule uses")
    if not always_fires(fis) and any(output.default != "nan" for output in fis.outputs):
        notes.append("gives no output where no rule fires")
    if not set(unused).intersection(names[count:]):
        found = difference(fis, back, names)
        if found.most > NOTABLE or limitations:
            reason = "so differs" if limitations else "integrates where this system sums samples"
            notes.append(f"{reason}: {found}")
    if notes:
        warn(f"the control system {', and '.join(notes)}")
