"""Changes to a system, each as one call of the public API, so that the script can repeat it.

Positions count from 0, with the inputs first. An edit that does more than was asked says so in its remark.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, Self

from fistool.checks.structure import numbered
from fistool.designer import geometry
from fistool.designer.code import call_text
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError, ModelError, counted, excerpt, listing
from fistool.model import FIS, Clause, Connective, Rule, Term, Variable
from fistool.model.conditions import CompoundRule, Statement, statements, with_statements
from fistool.model.operators import MAMDANI_DEFUZZIFIERS, S_NORMS, SUGENO_DEFUZZIFIERS, T_NORMS
from fistool.model.shapes import CONSEQUENTS, SHAPES, Params
from fistool.plot.views import all_clauses, brief, is_consequent, span


class Edit:
    """A call of one of FIS's methods."""

    remark = ""

    def __init__(self, method: str, /, *arguments: Any, **options: Any) -> None:
        self._method, self._arguments, self._options = method, arguments, options

    def saying(self, *sentences: str) -> Self:
        self.remark = " ".join(filter(None, sentences))
        return self

    def apply(self, fis: FIS) -> FIS:
        return getattr(fis, self._method)(*self._arguments, **self._options)

    @property
    def call(self) -> str:
        return call_text(self._method, *self._arguments, **self._options)

    @property
    def sets(self) -> str:
        """What the edit sets whole, so that the same edit before it is needless."""
        return f"term {self._arguments} {list(self._options)}" if self._method == "with_term" else ""


class Rules(Edit):
    """All the rules, which the script spells in words."""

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
    unknown = [term for term in variable.terms if not geometry.roles(term) and term.shape != "linear"]
    return edit.saying(_kept(unknown, "fistool does not know what the parameters of a user's own shape mean"))


def drag_term(fis: FIS, position: int, at: int, parameter: int | None, by: float) -> Edit:
    variable = variable_at(fis, position)
    params = geometry.dragged(variable.terms[at], parameter, by, geometry.step_along(variable))
    return Edit("with_term", position + 1, at + 1, params=params)


def new_variable(name: str, constant: bool = False, type2: bool = False) -> Variable:
    made = Variable.partition(name, (0, 1), shape="constant" if constant else "trimf")
    return made if constant or not type2 else replace(made, terms=tuple(replace(t, lower_scale=1) for t in made.terms))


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
        remark = f"Only its author knows where {excerpt(term.name)} stood, so it is now in the middle of the range."
    elif not is_consequent(fis, position):
        params = geometry.reshaped(fis, variable, term, shape)
    elif shape == "linear":
        params = (0.0,) * len(fis.inputs) + term.params
    else:
        middle = (slope * each.midpoint for slope, each in zip(term.params, fis.inputs, strict=False))
        params = (sum(middle) + term.params[-1],)
        remark = f"{excerpt(term.name)} is now its value in the middle of the inputs." * any(term.params[:-1])
    return Edit("with_term", position + 1, at + 1, shape=shape, params=params).saying(remark)


#: Gives what a rule says of one variable after a change: a new position and clause, or None if that is gone.
_Follow = Callable[[int, Clause], tuple[int, Clause] | None]


def _followed(fis: FIS, rule: Rule, follow: _Follow, inputs: int, width: int) -> Rule | None:
    """The rule after the change, or None if it is left with an empty side or a hole in a compound condition."""
    row: list[Clause | None] = [None] * width
    for at, meaning in filter(None, (follow(*each) for each in all_clauses(rule, len(fis.inputs)))):
        row[at] = meaning
    if (statements(rule) and not any(row[:inputs])) or (any(rule.conclusions) and not any(row[inputs:])):
        return None
    if not isinstance(rule, CompoundRule):
        return rule.replace(antecedent=tuple(row[:inputs]), consequent=tuple(row[inputs:]))
    moves = {each: follow(*each) for each in statements(rule)}
    if not all(moves.values()):
        return None
    condition = with_statements(rule.condition, lambda each: Statement(*moves[each]))  # type: ignore[misc]
    return rule.replace(condition=condition, consequent=tuple(row[inputs:]))


def _restructured(
    fis: FIS, variables: list[Variable], inputs: int, follow: _Follow, doomed: Collection[int] = (), lost: str = ""
) -> Edit:
    """The edit to these variables, of which the first `inputs` are inputs, with the rules changed to follow.

    `lost` names what is gone, for the remark, and `doomed` has the positions of the rules that go with it.
    """
    rules, gone, shortened = [], [], []
    for at, rule in enumerate(fis.rules):
        if at in doomed or (new := _followed(fis, rule, follow, inputs, len(variables))) is None:
            gone.append(at)
            continue
        rules.append(new)
        if len(all_clauses(new, inputs)) < len(all_clauses(rule, len(fis.inputs))):
            shortened.append(len(rules) - 1)
    fields: dict[str, Any] = {"inputs": variables[:inputs], "outputs": variables[inputs:]}
    fields = {name: new for name, new in fields.items() if tuple(new) != getattr(fis, name)}
    return Edit("replace", **fields, rules=rules).saying(
        f"{counted(len(gone), 'rule')} that needed {lost} went with it." * bool(gone),
        f"{lost} was taken out of {counted(len(shortened), 'rule')}, now {numbered(shortened)[0]}." * bool(shortened),
    )


def remove_term(fis: FIS, position: int, at: int) -> Edit:
    """A rule that needs the term goes with it, since without that condition it would fire where it never did."""
    variables, inputs = [*fis.inputs, *fis.outputs], len(fis.inputs)
    terms = variables[position].terms
    variables[position] = replace(variables[position], terms=terms[:at] + terms[at + 1 :])

    def follow(place: int, meaning: Clause) -> tuple[int, Clause] | None:
        if place != position or meaning.term < at:
            return place, meaning
        return None if meaning.term == at else (place, meaning._replace(term=meaning.term - 1))

    def uses_it(rule: Rule) -> bool:
        return any(place == position and clause.term == at for place, clause in all_clauses(rule, inputs))

    users = {number: rule for number, rule in enumerate(fis.rules) if uses_it(rule)}
    stuck = [number for number, rule in users.items() if sum(map(bool, rule.conclusions)) > 1]
    if stuck and is_consequent(fis, position):
        raise ModelError(
            f"{excerpt(terms[at].name)} is concluded by {numbered(stuck)[0]}, and a Sugeno rule that leaves an output"
            " out gives it 0",
            advice="first give them another term, in {rule_text}",
        )
    needing = (n for n, rule in users.items() if isinstance(rule, CompoundRule) or rule.connective is Connective.AND)
    doomed = set(needing) if position < inputs else set()
    return _restructured(fis, variables, inputs, follow, doomed, excerpt(terms[at].name))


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
    outputs = _with_linear_terms(fis.outputs, lambda params: params[:position] + params[position + is_input :])
    variables, name = [*fis.inputs, *outputs], excerpt(variable_at(fis, position).name)
    del variables[position]

    def follow(place: int, meaning: Clause) -> tuple[int, Clause] | None:
        return None if place == position else (place - (place > position), meaning)

    edit = _restructured(fis, variables, len(fis.inputs) - is_input, follow, lost=name)
    linear = [term for each in fis.outputs for term in each.terms if term.shape == "linear"]
    sloped = sum(bool(term.params[position]) for term in linear) if is_input else 0
    return edit.saying(edit.remark, f"{counted(sloped, 'linear term')} lost the part in {name}." * bool(sloped))


# What the lists offer. The library is asked, so nothing is offered that it would refuse.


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
    found = ["values are clipped to the range"] * variable.clip
    if variable.default is not None:
        found.append(f"the default, {brief(variable.fallback)}, for where no rule fires")
    return found + [f"sampling at {fis.sampling}"] * bool(is_output and fis.sampling)
