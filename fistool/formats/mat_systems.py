"""A system or a tree from the plain fields that `mat_fields` takes out of a MAT-file."""

from collections.abc import Callable
from typing import Any, TypeVar

from fistool.errors import ModelError, excerpt
from fistool.formats.saved_values import saved_system, saved_term
from fistool.model import FIS, Rule, Term, Tree, Variable, tree
from fistool.model.categories import as_laid_out
from fistool.model.wiring import Port

T = TypeVar("T")
Fields = dict[str, Any]

_TEXT_FIELDS = {
    "name": "name",
    "type": "type",
    "andmethod": "and_method",
    "ormethod": "or_method",
    "impmethod": "imp_method",
    "aggmethod": "agg_method",
    "defuzzmethod": "defuzz_method",
    "typereductionmethod": "type_reduction",
}


def _need(fields: Fields, key: str, kind: type) -> Any:
    value = fields.get(key)
    if kind is str and value == []:  # MATLAB's empty value
        return ""
    if not isinstance(value, kind):
        raise ModelError(
            f"expected {'text' if kind is str else 'numbers'} in the field {key!r}, found {excerpt(value)}"
        )
    return value


def _each(fields: Fields, key: str, build: Callable[..., T], *arguments: int) -> list[T]:
    """The parts in a field, with their place in any error."""
    parts = []
    for number, part in enumerate(fields.get(key, []), 1):
        try:
            parts.append(build(part, *arguments))
        except ModelError as error:
            raise ModelError(f"{key} {number}, {error}") from None
    return parts


def _term(fields: Fields, input_count: int) -> Term:
    is_type2 = "type2" in fields["class"] or fields.get("lowerscale") or fields.get("lowerlag")
    lower = [_need(fields, key, list) for key in ("lowerscale", "lowerlag") if is_type2]
    name, shape = _need(fields, "name", str), _need(fields, "type", str)
    return saved_term(name, shape, _need(fields, "params", list), input_count, *lower)


def _variable(fields: Fields, input_count: int) -> Variable:
    return Variable(_need(fields, "name", str), _need(fields, "range", list), _each(fields, "mf", _term, input_count))


def _rule(fields: Fields) -> Rule:
    *values, connection = (_need(fields, key, list) for key in ("antecedent", "consequent", "weight", "connection"))
    antecedent, consequent, weight = values
    return Rule(antecedent, consequent, weight, connection[0] if len(connection) == 1 else str(connection))


def _numbered(fields: Fields, key: str, width: int) -> list[tuple[int, ...]]:
    """The rows of a matrix of positions, counted from 0."""
    numbers = fields.get(key, "missing") or []  # an empty matrix may come as an empty value of any kind
    if not isinstance(numbers, list) or len(numbers) % width or not all(each.is_integer() for each in numbers):
        raise ModelError(f"expected {width} positions a row in the tree's field {key!r}, found {excerpt(numbers)}")
    return [tuple(int(each) - 1 for each in numbers[at : at + width]) for at in range(0, len(numbers), width)]


def tree_from(fields: Fields) -> Tree:
    connections = [
        (Port(giver, is_output, given), Port(taker, False, taken))
        for key, is_output in (("oiconnectionid", True), ("iiconnectionid", False))
        for giver, given, taker, taken in _numbered(fields, key, 4)
    ]
    outputs = [Port(member, True, at) for member, at in _numbered(fields, "outputsequenceid", 2)]
    name = _need(fields, "name", str) if "name" in fields else "fistree"
    return tree(_each(fields, "members", system_from), connections, outputs or None, name=name)


def system_from(fields: Fields) -> FIS:
    if "typeredmethod" in fields:
        raise ModelError(
            "this is a type-2 system of another toolbox than MathWorks' (it has the field 'typeRedMethod'), which gives"
            " each term a lower function of its own: rebuild it with Term(..., lower_scale=, lower_lag=)"
        )
    if "type2" in fields["class"]:
        fields.setdefault("typereductionmethod", None)
    texts = {field: _need(fields, key, str) for key, field in _TEXT_FIELDS.items() if key in fields}
    count = len(fields.get("input", []))
    inputs, outputs = (
        [as_laid_out(each, side == "output") for each in _each(fields, side, _variable, count)]
        for side in ("input", "output")
    )
    return saved_system(texts, inputs, outputs, _each(fields, "rule", _rule))
