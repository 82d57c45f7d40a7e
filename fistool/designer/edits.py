"""Changes to a system, each as one call of the public API, so that the script can repeat it.

Positions count from 0, with the inputs first. An edit that does more than was asked says so in its remark.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, Self

from fistool.checks.structure import numbered
from fistool.designer import geometry
from fistool.designer.code import call_text
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError, ModelError, counted, excerpt, listing
from fistool.model import FIS, Clause, Connective, Rule, Term, Variable
from fistool.model.conditions import CompoundRule, Statement, statements
from fistool.model.operators import MAMDANI_DEFUZZIFIERS, S_NORMS, SUGENO_DEFUZZIFIERS, T_NORMS
from fistool.model.shapes import CONSEQUENTS, SHAPES, Params
from fistool.model.system import renumber
from fistool.plot.views import all_clauses, brief, is_consequent, span


class Edit:
    """A call of one of FIS's methods."""

    remark = ""

    def __init__(self, method: str, /, *arguments: Any, **options: Any) -> None:
        self._method, self._arguments, self._options = method, arguments, options

    def saying(self, sentence: str) -> Self:
        """Add a sentence to the remark."""
        self.remark = f"{self.remark} {sentence}".strip()
        return self

    def apply(self, fis: FIS) -> FIS:
        return getattr(fis, self._method)(*self._arguments, **self._options)

    @property
    def call(self) -> str:
        return call_text(self._method, *self._arguments, **self._options)

    @property
    def sets(self) -> str:
        """What the edit overwrites. The script drops the step before it if that one overwrote the same."""
        return f"term {self._arguments} {list(self._options)}" if self._method == "with_term" else ""


class Rules(Edit):
    """An edit that replaces all the rules. The script has them as text."""

    sets = "rules"

    def __init__(self, fis: FIS, rules: Sequence[Rule]) -> None:
        self._changed = fis.with_rules(rules)
        super().__init__("with_rules", self._changed.rule_texts())

    def apply(self, fis: FIS) -> FIS:
        return self._changed


def variable_at(fis: FIS, position: int) -> Variable:
    return (fis.inputs + fis.outputs)[position]


def _free_name(stem: str, taken: Sequence[str], first: int) -> str:
    return next(name for number in count(first) if (name := f"{stem}{number}") not in taken)


def _kept(terms: Sequence[Term], why: str) -> str:
    return f"{listing(term.name for term in terms)} stayed in place: {why}." if terms else ""


def spread_terms(fis: FIS, position: int) -> Edit:
    variable = variable_at(fis, position)
    others = [term for term in variable.terms if not geometry.can_place(term)]
    edit = Edit("with_variable", position + 1, terms=geometry.spread(fis, variable))
    return edit.saying(_kept(others, "only constants and MATLAB's shapes can be spread"))


def _with_linear_terms(outputs: Sequence[Variable], change: Callable[[Params], Params]) -> list[Variable]:
    def changed(term: Term) -> Term:
        return replace(term, params=change(term.params)) if term.shape == "linear" else term

    return [replace(variable, terms=tuple(map(changed, variable.terms))) for variable in outputs]


def rescale(fis: FIS, position: int, bounds: Sequence[float]) -> Edit:
    """A new range with the terms scaled to it, as for a change of units."""
    variable = variable_at(fis, position)
    (low, high), (start, end) = variable.range, Variable(variable.name, bounds).range
    if low == high or start == end:
        raise ModelError("terms cannot scale to or from a range that has no width")
    scale = (end - start) / (high - low)
    offset = start - scale * low

    def in_new_units(params: Params) -> Params:
        slope = params[position] / scale
        return (*params[:position], slope, *params[position + 1 : -1], params[-1] - slope * offset)

    changes: dict[str, Any] = {"terms": [geometry.mapped(term, scale, offset) for term in variable.terms]}
    if isinstance(variable.default, float):
        changes["default"] = scale * variable.default + offset
    edit = Edit("with_variable", position + 1, range=(start, end), **changes)
    if position < len(fis.inputs) and (outputs := _with_linear_terms(fis.outputs, in_new_units)) != list(fis.outputs):
        edit = Edit("replace", inputs=list(edit.apply(fis).inputs), outputs=outputs)
        edit.saying("The coefficients of the linear terms have changed to match the new units.")
    unknown = [term for term in variable.terms if not geometry.roles(term) and term.shape != "linear"]
    return edit.saying(_kept(unknown, "fistool does not know what the parameters of a user's own shape mean"))


def set_range(fis: FIS, position: int, bounds: Sequence[float]) -> Edit:
    """A new range. The terms stay, unless they are still a new variable's own and no rule uses them."""
    variable = variable_at(fis, position)
    is_used = any(place == position for rule in fis.rules for place, _ in all_clauses(rule, len(fis.inputs)))
    start, end = Variable(variable.name, bounds).range
    if is_used or start == end or not _is_as_new(fis, position):
        return Edit("with_variable", position + 1, range=bounds)
    fresh = new_variable(variable.name, is_consequent(fis, position), bounds=(start, end)).terms
    terms = [replace(term, params=new.params) for term, new in zip(variable.terms, fresh, strict=True)]
    return Edit("with_variable", position + 1, range=bounds, terms=terms)


def _is_as_new(fis: FIS, position: int) -> bool:
    """Whether the variable's terms stand where those of a new variable would."""
    variable = variable_at(fis, position)
    fresh = new_variable(variable.name, is_consequent(fis, position), bounds=span(variable))
    return [(term.shape, term.params) for term in variable.terms] == [(term.shape, term.params) for term in fresh.terms]


def drag_term(fis: FIS, position: int, at: int, parameter: int | None, by: float) -> Edit:
    variable = variable_at(fis, position)
    params = geometry.dragged(variable.terms[at], parameter, by, geometry.step_along(variable))
    return Edit("with_term", position + 1, at + 1, params=params)


def new_variable(name: str, constant: bool = False, type2: bool = False, bounds: Sequence[float] = (0, 1)) -> Variable:
    made = Variable.partition(name, bounds, shape="constant" if constant else "trimf")
    if type2 and not constant:
        return replace(made, terms=tuple(replace(term, lower_scale=1) for term in made.terms))
    return made


def add_term(fis: FIS, position: int) -> Edit:
    variable = variable_at(fis, position)
    name = _free_name("term", [term.name for term in variable.terms], len(variable.terms) + 1)
    low, high = span(variable)
    if is_consequent(fis, position):
        term = Term(name, "constant", variable.midpoint)
    else:
        params = geometry.placed("trimf", variable.midpoint, (high - low) / 8)
        term = Term(name, "trimf", params, 1 if fis.is_type2 else None)
    return Edit("with_variable", position + 1, terms=[*variable.terms, term])


def reshape_term(fis: FIS, position: int, at: int, shape: str) -> Edit:
    """Another shape in about the same place."""
    variable = variable_at(fis, position)
    term, remark = variable.terms[at], ""
    if shape == term.shape:
        params = term.params
    elif fis.functions.get(term.shape, True) is None:
        low, high = span(variable)
        params = geometry.placed(shape, variable.midpoint, (high - low) / 8)
        remark = (
            f"fistool cannot evaluate the old shape of {excerpt(term.name)}, so it is now in the middle of the range."
        )
    elif not is_consequent(fis, position):
        params = geometry.reshaped(fis, variable, term, shape)
    elif shape == "linear":
        params = (0.0,) * len(fis.inputs) + term.params
    else:
        middle = (slope * each.midpoint for slope, each in zip(term.params, fis.inputs, strict=False))
        params = (sum(middle) + term.params[-1],)
        if any(term.params[:-1]):
            remark = f"{excerpt(term.name)} is now its value in the middle of the inputs."
    return Edit("with_term", position + 1, at + 1, shape=shape, params=params).saying(remark)


def _removal(fis: FIS, position: int, changes: dict[str, list[Variable]], term: int | None = None) -> Edit:
    """The edit to these inputs and outputs, which lack the variable at this position, or one term of it.

    A rule loses its statement about what is gone. The rule goes too if that would empty one of its sides, cut into a
    compound condition or, for a term, make the rule fire where it never did.
    """
    variable, is_output = variable_at(fis, position), position >= len(fis.inputs)
    column = position - len(fis.inputs) if is_output else position
    width = len(changes["outputs" if is_output else "inputs"])

    def moved(statement: Statement) -> Statement | None:
        at, clause = statement
        if term is None:
            return None if at == column else Statement(at - 1 if at > column else at, clause)
        if at != column or clause.term < term:
            return statement
        return None if clause.term == term else Statement(at, clause._replace(term=clause.term - 1))

    rules, shortened = list[Rule](), []
    for rule in fis.rules:
        conclusions = [Statement(at, clause) for at, clause in enumerate(rule.conclusions) if clause]
        side = conclusions if is_output else statements(rule)
        kept = [each for each in side if moved(each)]
        if len(kept) < len(side):
            would_widen = term is not None and not isinstance(rule, CompoundRule) and rule.connective is Connective.AND
            if not kept or (not is_output and (isinstance(rule, CompoundRule) or would_widen)):
                continue
            shortened.append(len(rules))
        rules.append(renumber(rule, moved, width, is_output))
    changes = {name: new for name, new in changes.items() if tuple(new) != getattr(fis, name)}
    edit = Edit("replace", **changes, rules=rules)
    lost = excerpt(variable.name if term is None else variable.terms[term].name)
    if len(rules) < len(fis.rules):
        edit.saying(f"{counted(len(fis.rules) - len(rules), 'rule')} that needed {lost} went with it.")
    if shortened:
        edit.saying(f"{lost} was taken out of {counted(len(shortened), 'rule')}, now {numbered(shortened)[0]}.")
    return edit


def remove_term(fis: FIS, position: int, at: int) -> Edit:
    variables, count = [*fis.inputs, *fis.outputs], len(fis.inputs)
    terms = variables[position].terms
    if is_consequent(fis, position):
        stuck = []
        for number, rule in enumerate(fis.rules):
            clause = rule.conclusions[position - count]
            if clause and clause.term == at and sum(map(bool, rule.conclusions)) > 1:
                stuck.append(number)
        if stuck:
            raise ModelError(
                f"{excerpt(terms[at].name)} is concluded by {numbered(stuck)[0]}, and a Sugeno rule that leaves an"
                " output out gives it 0",
                advice="first give them another term, in {rule_text}",
            )
    variables[position] = replace(variables[position], terms=terms[:at] + terms[at + 1 :])
    return _removal(fis, position, {"inputs": variables[:count], "outputs": variables[count:]}, at)


def add_variable(fis: FIS, is_input: bool) -> Edit:
    side = fis.inputs if is_input else fis.outputs
    name = _free_name("input" if is_input else "output", fis.input_names + fis.output_names, len(side) + 1)
    is_constant = fis.type == "sugeno" and not is_input
    variable = new_variable(name, is_constant, fis.is_type2)
    if not (is_constant and fis.rules):
        return Edit("with_input" if is_input else "with_output", variable)
    rules = [rule.replace(consequent=(*rule.conclusions, Clause(1))) for rule in fis.rules]
    edit = Edit("replace", outputs=[*fis.outputs, variable], rules=rules)
    return edit.saying(f"A Sugeno rule gives every output a term, so each now says that {name} is medium.")


def remove_variable(fis: FIS, position: int) -> Edit:
    is_input = position < len(fis.inputs)
    if len(fis.inputs if is_input else fis.outputs) == 1:
        raise ModelError(f"a system needs at least one {'input' if is_input else 'output'}")
    inputs, outputs = list(fis.inputs), list(fis.outputs)
    if not is_input:
        del outputs[position - len(inputs)]
        return _removal(fis, position, {"inputs": inputs, "outputs": outputs})
    name = excerpt(inputs.pop(position).name)
    outputs = _with_linear_terms(outputs, lambda params: params[:position] + params[position + 1 :])
    edit = _removal(fis, position, {"inputs": inputs, "outputs": outputs})
    sloped = [term for each in fis.outputs for term in each.terms if term.shape == "linear" and term.params[position]]
    if sloped:
        edit.saying(f"{counted(len(sloped), 'linear term')} lost the part in {name}.")
    return edit


# What the page's lists offer. The library is asked, so that nothing is offered that it would refuse.


def _works(fis: FIS, defuzzifier: str) -> bool:
    """Whether the engine takes the system with this defuzzifier. Its other faults do not count."""
    rules = fis.rules[:1] or [Rule((0,) * len(fis.inputs), (0,) * len(fis.outputs))]
    try:
        plan_for(fis.replace(defuzz_method=defuzzifier, rules=rules))
    except FistoolError as error:
        return getattr(error, "place", None) != ("defuzz_method",)
    return True


def methods(fis: FIS) -> dict[str, tuple[str, list[str]]]:
    """For each of the system's methods, by its field's name: the label, and the choices."""
    found = {"and_method": ("And", list(T_NORMS)), "or_method": ("Or", list(S_NORMS))}
    if fis.type == "mamdani":
        found["imp_method"] = "Implication", list(T_NORMS)
    if fis.type == "mamdani" or fis.defuzz_method == "cogs":
        found["agg_method"] = "Aggregation", list(S_NORMS)
    defuzzifiers = MAMDANI_DEFUZZIFIERS if fis.type == "mamdani" else SUGENO_DEFUZZIFIERS
    found["defuzz_method"] = "Defuzzification", [name for name in defuzzifiers if not fis.is_type2 or _works(fis, name)]
    return {field: (label, list(dict.fromkeys([*own, getattr(fis, field)]))) for field, (label, own) in found.items()}


def shapes(fis: FIS, position: int, term: Term) -> list[str]:
    if is_consequent(fis, position):
        return list(CONSEQUENTS)
    usable = (name for name, shape in SHAPES.items() if shape.lower or not fis.is_type2)
    return list(dict.fromkeys([*usable, term.shape]))


def fixed_features(fis: FIS, position: int) -> list[str]:
    """What a variable has from another program, for which there is no control."""
    variable, is_output = variable_at(fis, position), position >= len(fis.inputs)
    found = []
    if variable.clip:
        found.append("values are clipped to the range")
    if variable.default is not None:
        found.append(f"the default, {brief(variable.fallback)}, for where no rule fires")
    if is_output and fis.sampling:
        found.append(f"sampling at {fis.sampling}")
    return found
