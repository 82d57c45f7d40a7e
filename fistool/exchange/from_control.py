"""`from_skfuzzy`: one of scikit-fuzzy's control systems as a system of ours."""

import math
from typing import Any

import numpy as np

from fistool import limits
from fistool.errors import ModelError, excerpt
from fistool.formats.foreign.draft import Conclusion, Draft, Signal, system_of
from fistool.formats.foreign.vocabulary import point_list
from fistool.model import Clause, System
from fistool.model.conditions import Condition, Statement, joined, modified, within_limits
from fistool.model.operators import OPERATORS
from fistool.model.sampling import Sampling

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
_SLACK = 1e-5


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
    draft = Draft(name, None, [_signal(each, at >= len(variables) - len(outputs)) for at, each in enumerate(variables)])
    places = {
        id(term): Statement(at, Clause(position))
        for at, variable in enumerate(variables)
        for position, term in enumerate(variable.terms.values())
    }
    for variable, signal in zip(outputs, draft.signals[-len(outputs) :], strict=True):
        signal.sampling = _sampling([each for each in outputs if each.defuzzify_method == variable.defuzzify_method])

    def condition_for(part: Any, rule: Any) -> Condition:
        if id(part) in places:
            said, signal = places[id(part)], draft.signals[places[id(part)].input]
            return draft.activation(signal, said.clause.term, str(signal.aggregation)) if signal.is_output else said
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
            if not draft.signals[at].is_output:
                raise ModelError(f"rule {number} concludes the Antecedent {excerpt(draft.signals[at].name)}")
            if not 0 <= result.weight <= 1:
                raise ModelError(f"rule {number}: expected a weight from 0 to 1, found {result.weight:g}")
            parts = condition, draft.signals[at], clause, float(result.weight), "min"
            draft.conclusions.append(Conclusion(number, None, *parts))
    return system_of(draft)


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


def _signal(variable: Any, is_output: bool) -> Signal:
    universe, name = np.asarray(variable.universe, dtype=float), str(variable.label)
    if universe.ndim != 1 or len(universe) < 2 or not (np.diff(universe) > 0).all():
        raise ModelError(f"variable {excerpt(name)}: expected a universe of rising numbers")
    signal = Signal(name, None, is_output, range=(universe[0], universe[-1]), clip=not is_output)
    for label, term in variable.terms.items():
        degrees = np.where(abs(term.mf - 0.5) <= 0.5 + _SLACK, np.clip(term.mf, 0, 1), term.mf)
        signal.terms.append(point_list(str(label), np.column_stack([universe, degrees]).ravel().tolist()))
    if is_output:
        if (method := str(variable.defuzzify_method).lower()) not in DEFUZZIFIERS:
            raise ModelError(f"output {excerpt(name)}: there is no defuzzify_method {excerpt(method)}")
        signal.method, signal.default = DEFUZZIFIERS[method], "nan"
        signal.aggregation = _operator(variable.accumulation_method, "accumulation_method")
        if signal.aggregation != "max":
            raise ModelError(f"output {excerpt(name)}: only the accumulation_method max is supported")
    return signal


def _sampling(outputs: list[Any]) -> Sampling:
    """For outputs with one method: the points of the longest universe, with as many between each two as are needed."""
    least = _CENTROID_STEPS if outputs[0].defuzzify_method == "centroid" else _PICKING_STEPS
    steps = max(map(_steps, outputs))
    return Sampling(steps * math.ceil(least / steps) + 1)


def _steps(output: Any) -> int:
    """As fine as the universe is where it is finest, unless its narrowest term can do with fewer."""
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
