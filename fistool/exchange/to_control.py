"""`to_skfuzzy`: a Mamdani system as one of scikit-fuzzy's control systems."""

from contextlib import suppress
from functools import reduce
from operator import and_, or_
from typing import Any

import numpy as np

from fistool.data.columns import distinct
from fistool.errors import ModelError, excerpt, require_count, warn
from fistool.exchange.comparison import always_fires, difference
from fistool.exchange.from_control import DEFUZZIFIERS, from_skfuzzy
from fistool.formats.foreign.lowering import Sheet, by_place, degrees, operations_in
from fistool.formats.text_files import Loss, serious
from fistool.model import FIS, Array, Term, Variable
from fistool.model.clauses import POWERS
from fistool.model.conditions import Condition, Statement
from fistool.model.operators import OPERATORS, S_NORMS, T_NORMS
from fistool.model.system import require_system

#: How far from an upright edge its foot is put, as a part of the range.
_BESIDE = 1e-9
#: A difference that is worth a warning, as a part of an output's range.
_NOTABLE = 1e-3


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
    losses, count = _losses(fis), len(fis.inputs)
    try:
        sheet = Sheet(fis, lambda _: True, POWERS, losses)
    except ModelError as error:
        raise ModelError(f"a control system cannot hold this system: {error}") from None
    variables, labels = [], []
    names = distinct(fis.input_names + fis.output_names)
    for at, (variable, name, terms) in enumerate(zip(fis.inputs + fis.outputs, names, sheet.terms, strict=True)):
        universe = _universe(variable, terms, require_count("points", points, 2))
        made = control.Antecedent(universe, name) if at < count else control.Consequent(universe, name)
        if at >= count:
            made.defuzzify_method = _method(fis, variable, losses)
        labels.append(distinct(tuple(term.name for term in terms)))
        for label, term in zip(labels[-1], terms, strict=True):
            made[label] = degrees(term, universe)
        variables.append(made)
    if (refused := serious(losses)) and not approximate:
        cause = f"a control system cannot hold {'; '.join(dict.fromkeys(loss.what for loss in refused))}"
        raise ModelError(cause, advice="{approximate:True} accepts the nearest that it can")

    def expression(condition: Condition) -> Any:
        if isinstance(condition, Statement):
            variable, (term, negated, power) = variables[condition.input], condition.clause
            label = plain = labels[condition.input][term]
            if power != 1 and (label := f"{plain}^{power:g}") not in variable.terms:
                variable[label] = variable[plain].mf ** power
            return ~variable[label] if negated else variable[label]
        operation, parts = condition  # type: ignore[misc]
        if operation == "not":
            return ~expression(parts[0])
        return reduce(and_ if operation in T_NORMS else or_, map(expression, parts))

    rules: list[Any] = []
    for number, condition, conclusions, weight in sheet.lines:
        functions = _functions(condition, number)
        results = [variables[count + at][labels[count + at][term]] % weight for at, term in conclusions]
        rules.append(control.Rule(expression(condition), results, label=f"rule {len(rules) + 1}", **functions))
    if not rules:
        raise ModelError(f"the system {excerpt(fis.name)} has no rule that concludes anything")
    system = control.ControlSystem()
    _add_rules(system, rules)
    _report(fis, system, names, losses)
    return system


def _add_rules(system: Any, rules: list[Any]) -> None:
    """As `addrule` does for each. That orders all the rules anew every time, which takes seconds for a hundred."""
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


def _losses(fis: FIS) -> list[Loss]:
    methods = {"implication": (fis.imp_method, "min"), "aggregation": (fis.agg_method, "max")}
    return [Loss("other", f"the {what} {excerpt(own)}") for what, (own, only) in methods.items() if own != only]


def _method(fis: FIS, variable: Variable, losses: list[Loss]) -> str:
    method = "centroid_integral" if "centroid" in fis.defuzz_method else by_place(fis, variable, losses)
    if method == "mom_first":
        losses.append(Loss("other", "the defuzzifier 'mom_first'"))
    for name, own in DEFUZZIFIERS.items():
        if own == method.removesuffix("_first"):
            return name
    raise ModelError(f"a control system cannot hold the user-defined defuzzifier {excerpt(method)}")


def _universe(variable: Variable, terms: list[Term], points: int) -> Array:
    low, high = variable.range
    if low == high:
        raise ModelError(f"variable {excerpt(variable.name)}: a universe needs a range with some width")
    step, even = _BESIDE * (high - low), np.linspace(low, high, points)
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
    return {"and_func" if name in T_NORMS else "or_func": plain.get(name) or _Function(name) for name in used}


class _Function:
    """An operator that has a name, which scikit-fuzzy prints, and that can be pickled."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, a: Any, b: Any) -> Any:
        with np.errstate(all="ignore"):
            return OPERATORS[self.__name__].combine(np.asarray(a, dtype=float), np.asarray(b, dtype=float))[()]


def _report(fis: FIS, system: Any, names: Any, losses: list[Loss]) -> None:
    """Warn of each way in which the control system answers otherwise than `fis`."""
    back, count = from_skfuzzy(system), len(fis.inputs)
    notes = [f"cannot hold {'; '.join(dict.fromkeys(loss.what for loss in losses))}"] * bool(losses)
    if unused := [name for name in names if name not in back.input_names + back.output_names]:
        notes.append(f"leaves out {', '.join(map(excerpt, unused))}, which no rule uses")
    if not always_fires(fis) and any(output.default != "nan" for output in fis.outputs):
        notes.append("gives no output where no rule fires")
    if not set(unused).intersection(names[count:]):
        found = difference(fis, back, names)
        if found.most > _NOTABLE or losses:
            notes.append(
                f"integrates where this system sums samples: {found}" if not losses else f"so differs: {found}"
            )
    if notes:
        warn(f"the control system {', and '.join(notes)}")
