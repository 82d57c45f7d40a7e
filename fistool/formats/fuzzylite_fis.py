"""A .fis file that fuzzylite wrote. It has MATLAB's layout, but its rules mean what they do in an FLL file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fistool.errors import FormatError, ModelError, counted, excerpt
from fistool.formats.fis_syntax import RuleLine
from fistool.formats.foreign_rules import ForeignRuleReader, Operators, WrittenStatement
from fistool.formats.importing import ParsedSystem, ParsedVariable, at_line, system_of
from fistool.formats.vocabulary import model_name
from fistool.model import System, Variable
from fistool.model.operators import S_NORMS, T_NORMS
from fistool.model.sampling import Sampling
from fistool.model.values import finite_numbers

#: A hedge is the fraction of a term's index, so 3.2 is "very" term 3. Octave reads 0.01 and 0.3 as powers.
_HEDGES = {0: (), 0.01: ("seldom",), 0.05: ("somewhat",), 0.2: ("very",), 0.3: ("extremely",), 0.4: ("very", "very")}
#: The index for "is any", which always holds.
_ANY = 0.99
#: The fractions that mean the same hedge in both programs.
_SHARED_HEDGES = {0, 0.05, 0.2, 0.4}

_NORMS = {name: name for name in T_NORMS}
_CONORMS = {name: name for name in S_NORMS} | {"normalized_sum": "bounded_sum"}
_DEFUZZIFIERS = {
    "mamdani": {
        "centroid": "centroid",
        "bisector": "bisector",
        "mom": "mom_first",
        "som": "leftmost",
        "lom": "rightmost",
    },
    "sugeno": {"wtaver": "cogs", "wtsum": "wtsum"},
}


def fuzzylite_system(
    fields: Mapping[str, str],
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    rules: Sequence[RuleLine],
    sampling: Sampling | None,
    lines: Mapping[Any, int],
    source: str | None,
) -> System:
    """The system as fuzzylite means it.

    `fields` are the [System] settings by FIS's names. `lines` gives each part's line, by a key such as ("inputs", 0).
    """

    def chosen(field: str, names: Mapping[str, str], usual: str) -> Any:
        word = fields.get(field, usual).strip()  # fuzzylite leaves an operator that no rule needs empty
        with at_line(source, lines.get((field,))):
            return model_name(word, names, field) if word else None

    kind = chosen("type", {name: name for name in _DEFUZZIFIERS}, "mamdani") or "mamdani"
    method = chosen("defuzz_method", _DEFUZZIFIERS[kind], next(iter(_DEFUZZIFIERS[kind])))
    if all(output.range[0] >= 0 for output in outputs):  # where MATLAB's choice by magnitude is the same
        method = {"leftmost": "som", "rightmost": "lom"}.get(method, method)
    operators = Operators(chosen("and_method", _NORMS, "min"), chosen("or_method", _CONORMS, "max"))
    aggregation = "sum"
    if kind == "mamdani":
        operators.implication, aggregation = chosen("imp_method", _NORMS, "min"), chosen("agg_method", _CONORMS, "max")
    parsed = ParsedSystem(fields.get("name", "Untitled"), source)
    parsed.declared += filter(None, [operators.conjunction, operators.disjunction])
    for side, variables in (("inputs", inputs), ("outputs", outputs)):
        for at, each in enumerate(variables):
            variable = ParsedVariable(each.name, lines[side, at], side == "outputs", list(each.terms), each.range)
            variable.clip, variable.default = each.clip, each.default
            if variable.is_output:
                variable.method, variable.aggregation, variable.sampling = method, aggregation, sampling
            parsed.variables.append(variable)
    reader = ForeignRuleReader(parsed, "fuzzylite")
    for line, antecedent, consequent, weight, connective in rules:
        with at_line(source, line):
            if connective not in (1, 2):
                raise ModelError(f"rule connective: expected 1 (and) or 2 (or), found {connective:g}")
            if not (conditions := list(_statements(antecedent, inputs, "input"))):
                raise ModelError(
                    "the rule has no condition. fuzzylite writes that for a rule that reads an output, which a .fis"
                    " file cannot hold: read the .fll file instead"
                )
            conclusions = list(_statements(consequent, outputs, "output"))
            reader.add(conditions, "and" if connective == 1 else "or", conclusions, weight, line, operators)
    return system_of(parsed)


def require_one_reading(
    fields: Mapping[str, str],
    outputs: Sequence[Variable],
    rules: Sequence[RuleLine],
    lines: Mapping[Any, int],
    source: str | None,
) -> None:
    """Refuse a file that fuzzylite may or may not have written, if its answers depend on that."""

    def ambiguous(what: str, line: int | None) -> FormatError:
        cause = f"the rules are laid out as fuzzylite writes them, and it reads {what} otherwise than MATLAB and Octave"
        advice = (
            "if fuzzylite wrote the file, start it with the line '#Code automatically generated with fuzzylite',"
            " and else delete the space before the comma in the first rule"
        )
        return FormatError(cause, source, line, advice=advice)

    is_sugeno = fields.get("type", "").strip().lower() == "sugeno"
    method = fields.get("defuzz_method", "wtaver" if is_sugeno else "centroid").strip().lower()
    if method == "mom" or (method in ("som", "lom") and any(output.range[0] < 0 for output in outputs)):
        raise ambiguous(method, lines["defuzz_method",])
    for line, antecedent, consequent, *_ in rules:
        with at_line(source, line):
            conditions, conclusions = finite_numbers(antecedent, "rule"), finite_numbers(consequent, "rule")
        if not any(conditions):
            raise ambiguous("a rule with no condition", line)
        if not _SHARED_HEDGES.issuperset(map(_fraction, conditions)):
            raise ambiguous("this rule's hedge", line)
        if any(index < 0 or _fraction(index) for index in conclusions):
            raise ambiguous("a hedge or NOT on a conclusion", line)
        if method == "wtaver" and not all(conclusions):
            raise ambiguous("a rule that leaves an output out", line)


def _fraction(index: float) -> float:
    return round(abs(index) % 1, 6)


def _statements(indices: Sequence[str], variables: Sequence[Variable], side: str) -> Iterator[WrittenStatement]:
    if len(indices) != len(variables):
        raise ModelError(f"expected {counted(len(variables), f'{side} term number')}, found {len(indices)}")
    for index, variable in zip(finite_numbers(indices, "rule"), variables, strict=True):
        negation = ("not",) if index < 0 else ()
        number, hedge = int(abs(index)), _fraction(index)
        if abs(index) == _ANY:
            yield WrittenStatement(variable.name, (*negation, "any"))
        elif index:
            if hedge not in _HEDGES:
                raise ModelError(f"fuzzylite has no hedge for the index {index:g}: read the .fll file instead")
            if not 1 <= number <= len(variable.terms):
                owner = f"{side} {excerpt(variable.name)}, which has {counted(len(variable.terms), 'term')}"
                raise ModelError(f"the rule names term {number:g} of {owner}")
            yield WrittenStatement(variable.name, (*negation, *_HEDGES[hedge], variable.terms[number - 1].name))
