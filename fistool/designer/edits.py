"""Changes to a system, each as one call of the public API, so that the script can repeat it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from fistool.errors import FistoolError, ModelError, excerpt
from fistool.model import FIS, Clause, Rule, Term, Variable
from fistool.model.shapes import SHAPES, Params, Role
from fistool.plot.views import is_consequent, span, term_curves


class Code(str):
    """Python text that stands in a call as it is."""

    def __repr__(self) -> str:
        return str(self)


def call_text(function: str, *arguments: Any, **options: Any) -> str:
    """A call as Python, with a line for each item of a long list."""

    def text(value: Any) -> str:
        if isinstance(value, list) and len(repr(value)) > 80:
            return "[\n" + "".join(f"    {item!r},\n" for item in value) + "]"
        return repr(value)

    return (
        f"{function}({', '.join([*map(text, arguments), *(f'{key}={text(each)}' for key, each in options.items())])})"
    )


class Edit:
    """A call of one of FIS's methods."""

    def __init__(self, method: str, /, *arguments: Any, **options: Any) -> None:
        self._method, self._arguments, self._options = method, arguments, options

    def apply(self, fis: FIS) -> FIS:
        return getattr(fis, self._method)(*self._arguments, **self._options)

    @property
    def code(self) -> str:
        return "fis = " + call_text(f"fis.{self._method}", *self._arguments, **self._options)


def numbers(text: str) -> list[float]:
    """Typed numbers: 1 2 3, [1 2 3] or 1, 2, 3."""
    values = []
    for word in text.strip().strip("[]()").split():
        try:
            values.append(float(word.removesuffix(",").replace("−", "-")))
        except ValueError:
            advice = ": write a decimal as 7.5, and put spaces between numbers" if "," in word else ""
            raise FistoolError(f"expected a number, found {excerpt(word)}{advice}") from None
    return values


def variable_at(fis: FIS, position: int) -> Variable:
    """Positions count from 0, with the inputs first."""
    return (fis.inputs + fis.outputs)[position]


def _free_name(stem: str, taken: Sequence[str], first: int) -> str:
    return next(name for number in count(first) if (name := f"{stem}{number}") not in taken)


def _placed(shape: str, centre: float, half_width: float) -> Params:
    """Round parameters for a shape that stands at this place."""
    entry, slope = SHAPES[shape], 4 / half_width
    if entry.grid:
        values = entry.grid(centre, half_width, slope)
    else:
        is_sigmoid = Role.SLOPE in entry.params.values()
        values = (slope, centre) if is_sigmoid else (centre - half_width, centre + half_width)
    decimals = 3 - int(np.floor(np.log10(half_width)))
    return tuple(
        float(f"{value:.4g}") if role is Role.SLOPE else round(float(value), max(decimals, 0)) + 0.0
        for value, role in zip(values, entry.params.values(), strict=True)
    )


def _spread(variable: Variable) -> list[Term]:
    """The terms at even steps along the range."""
    (low, high), size = span(variable), len(variable.terms)
    centres = np.linspace(low, high, size).tolist() if size != 1 else [(low + high) / 2]
    half_width = (high - low) / max(2 * (size - 1), 4)
    return [
        replace(term, params=_placed(term.shape, centre, half_width))
        if term.shape in SHAPES
        else replace(term, params=(*term.params[:-1], centre) if term.shape in ("constant", "linear") else term.params)
        for term, centre in zip(variable.terms, centres, strict=True)
    ]


def spread_terms(fis: FIS, position: int) -> Edit:
    return Edit("with_variable", position + 1, terms=_spread(variable_at(fis, position)))


def _new_term(name: str, variable: Variable, constant: bool, type2: bool) -> Term:
    if constant:
        return Term(name, "constant", variable.midpoint)
    low, high = span(variable)
    return Term(name, "trimf", _placed("trimf", variable.midpoint, (high - low) / 8), 1 if type2 else None)


def new_variable(name: str, constant: bool = False, type2: bool = False) -> Variable:
    empty = Variable(name, (0, 1))
    terms = [_new_term(each, empty, constant, type2) for each in ("low", "medium", "high")]
    return replace(empty, terms=_spread(replace(empty, terms=tuple(terms))))  # type: ignore[arg-type]


def add_term(fis: FIS, position: int) -> Edit:
    variable = variable_at(fis, position)
    name = _free_name("term", [term.name for term in variable.terms], len(variable.terms) + 1)
    term = _new_term(name, variable, is_consequent(fis, position), fis.is_type2)
    return Edit("with_variable", position + 1, terms=[*variable.terms, term])


def reshape_term(fis: FIS, position: int, at: int, shape: str) -> Edit:
    """Another shape in about the same place."""
    variable = variable_at(fis, position)
    term = variable.terms[at]
    if is_consequent(fis, position):
        params = (0.0,) * (len(fis.inputs) if shape == "linear" else 0) + term.params[-1:]
    else:
        (curve,) = term_curves(fis, replace(variable, terms=(replace(term, lower_scale=None, lower_lag=None),)))
        core = curve.x[curve.upper >= curve.upper.max() / 2]
        reach = max(core[-1] - curve.peak, curve.peak - core[0], np.ptp(curve.x) / 100)
        params = _placed(shape, curve.peak, reach)
    return Edit("with_term", position + 1, at + 1, shape=shape, params=params)


def _restructured(
    fis: FIS, variables: list[Variable], inputs: int, rows: list[tuple[Rule, list[Clause | None]]]
) -> Edit:
    """New variables, and each rule with new clauses. A rule that is left with nothing on one side goes."""
    rules = [
        rule.replace(antecedent=tuple(row[:inputs]), consequent=tuple(row[inputs:]))
        for rule, row in rows
        if (any(row[:inputs]) or not any(rule.conditions)) and (any(row[inputs:]) or not any(rule.conclusions))
    ]
    fields = {"inputs": variables[:inputs], "outputs": variables[inputs:], "rules": rules}
    return Edit("replace", **{name: new for name, new in fields.items() if tuple(new) != getattr(fis, name)})  # type: ignore[arg-type]


def _rows(fis: FIS) -> list[tuple[Rule, list[Clause | None]]]:
    return [(rule, [*rule.conditions, *rule.conclusions]) for rule in fis.rules]


def remove_term(fis: FIS, position: int, at: int) -> Edit:
    """A rule that depends on the term goes with it: without the condition, it would fire where it never did."""
    variables, rows = [*fis.inputs, *fis.outputs], []
    terms = variables[position].terms
    variables[position] = replace(variables[position], terms=terms[:at] + terms[at + 1 :])
    for rule, row in _rows(fis):
        meaning = row[position]
        if meaning and meaning.term > at:
            row[position] = meaning._replace(term=meaning.term - 1)
        elif meaning and meaning.term == at:
            if position < len(fis.inputs) and rule.connective.name == "AND":
                continue
            row[position] = None
        rows.append((rule, row))
    return _restructured(fis, variables, len(fis.inputs), rows)


def _with_coefficients(outputs: Sequence[Variable], where: slice, new: Params) -> list[Variable]:
    """The outputs, with `new` in place of a slice of every linear term's coefficients."""

    def changed(term: Term) -> Term:
        params = term.params[: where.start] + new + term.params[where.stop :]
        return replace(term, params=params) if term.shape == "linear" else term

    return [replace(variable, terms=tuple(map(changed, variable.terms))) for variable in outputs]


def add_variable(fis: FIS, is_input: bool) -> Edit:
    inputs, side = len(fis.inputs), fis.inputs if is_input else fis.outputs
    position = inputs if is_input else inputs + len(fis.outputs)
    name = _free_name("input" if is_input else "output", fis.input_names + fis.output_names, len(side) + 1)
    variables = [*fis.inputs, *_with_coefficients(fis.outputs, slice(inputs, inputs), (0.0,) * is_input)]
    variables.insert(position, new_variable(name, fis.type == "sugeno" and not is_input, fis.is_type2))
    rows = [(rule, [*row[:position], None, *row[position:]]) for rule, row in _rows(fis)]
    return _restructured(fis, variables, inputs + is_input, rows)


def remove_variable(fis: FIS, position: int) -> Edit:
    is_input = position < len(fis.inputs)
    if len(fis.inputs if is_input else fis.outputs) == 1:
        raise ModelError(f"a system needs at least one {'input' if is_input else 'output'}")
    variables = [*fis.inputs, *_with_coefficients(fis.outputs, slice(position, position + is_input), ())]
    del variables[position]
    rows = [(rule, row[:position] + row[position + 1 :]) for rule, row in _rows(fis)]
    return _restructured(fis, variables, len(fis.inputs) - is_input, rows)


class RuleText(Edit):
    """All the rules as typed. Only lines that are new are parsed, so that typing stays quick in a long list."""

    def __init__(self, fis: FIS, text: str) -> None:
        known = dict(zip(fis.rule_texts(), fis.rules, strict=True))
        lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
        super().__init__("with_rules", list(lines.values()))
        self._rules: list[Rule] = []
        #: What is wrong, by line from 1.
        self.mistakes: dict[int, str] = {}
        for number, line in lines.items():
            try:
                self._rules += [known[line]] if line in known else fis.with_rules(line).rules
            except ModelError as error:
                cause = str(error).removeprefix(f"rule 1, {excerpt(line, 90)}: ")
                self.mistakes[number] = cause.replace("rule 1 ", "this rule ", 1)

    def apply(self, fis: FIS) -> FIS:
        for number, cause in self.mistakes.items():
            raise ModelError(f"line {number}: {cause}")
        return fis.with_rules(self._rules)
