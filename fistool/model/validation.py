"""The checks that need a whole system: methods, shapes in their places, and rules against variables."""

import re
from collections.abc import Collection, Iterator, Sequence

from fistool.errors import ModelError, counted, excerpt, listing, suggestion
from fistool.model.clauses import POWERS, Clauses
from fistool.model.definition import Definition
from fistool.model.operators import (
    MAMDANI_DEFUZZIFIERS,
    OPERATORS,
    S_NORMS,
    SUGENO_DEFUZZIFIERS,
    T_NORMS,
    TYPE_REDUCERS,
)
from fistool.model.parts import Term, Variable, vector_text
from fistool.model.shapes import CONSEQUENTS, SHAPES

BUILT_IN_NAMES = frozenset(
    [*SHAPES, *CONSEQUENTS, *OPERATORS, *MAMDANI_DEFUZZIFIERS, *SUGENO_DEFUZZIFIERS, *TYPE_REDUCERS]
)
FUNCTION_NAME = re.compile(r"[A-Za-z]\w{0,62}", re.ASCII)


def validate(fis: Definition) -> None:
    for name, function in fis.functions.items():
        if not isinstance(name, str) or not FUNCTION_NAME.fullmatch(name) or name in BUILT_IN_NAMES:
            raise ModelError(f"functions: expected a MATLAB name that is not built in, found {excerpt(name)}")
        if function is not None and not callable(function):
            raise ModelError(f"functions: expected a function for {name!r}, found {excerpt(function)}")
    for field, known, custom in _methods(fis):
        _require_known(getattr(fis, field), known, custom, field, (field,))
    for side in ("inputs", "outputs"):
        for at, variable in enumerate(getattr(fis, side)):
            _validate_terms(fis, variable, side, at)
    _validate_clauses(fis, [rule.conditions for rule in fis.rules], fis.inputs, "input")
    _validate_clauses(fis, [rule.conclusions for rule in fis.rules], fis.outputs, "output")


def _methods(fis: Definition) -> Iterator[tuple[str, Collection[str], Collection[str]]]:
    """Each method's field, its built-in choices, and the user's functions that may stand in."""
    yield "type", ("mamdani", "sugeno"), ()
    yield "and_method", T_NORMS, fis.functions
    yield "or_method", S_NORMS, fis.functions
    yield "imp_method", T_NORMS, fis.functions
    yield "agg_method", S_NORMS, fis.functions
    if fis.type_reduction is not None:
        yield "type_reduction", TYPE_REDUCERS, fis.functions
    if fis.type == "sugeno":
        yield "defuzz_method", SUGENO_DEFUZZIFIERS, ()
    else:
        yield "defuzz_method", MAMDANI_DEFUZZIFIERS, fis.functions


def _require_known(
    name: object, known: Collection[str], custom: Collection[str], what: str, place: tuple[str | int, ...]
) -> None:
    if not isinstance(name, str) or (name not in known and name not in custom):
        hint = suggestion(name, known)
        raise ModelError(f"{what}: expected one of {listing(known)}, found {excerpt(name)}{hint}", place)


def _validate_terms(fis: Definition, variable: Variable, side: str, at: int) -> None:
    consequents = side == "outputs" and fis.type == "sugeno"
    known, custom = (CONSEQUENTS, ()) if consequents else (SHAPES, fis.functions)

    def label(term: Term) -> str:
        return f"term {excerpt(term.name)} of {fis.type} {side[:-1]} {excerpt(variable.name)}"

    for position, term in enumerate(variable.terms):
        place = (side, at, position)
        if term.shape not in known:
            _require_known(term.shape, known, custom, label(term), place)
        if term.shape == "linear" and len(term.params) != len(fis.inputs) + 1:
            raise ModelError(
                f"{label(term)}: linear expects {len(fis.inputs) + 1} parameters (one per input, then the constant),"
                f" found {vector_text(term.params[:20])}",
                place,
            )
        needs_lower = fis.type_reduction is not None and not consequents
        if needs_lower and term.lower_lag is None:
            raise ModelError(f"{label(term)}: a type-2 system needs a lower scale and lower lags here", place)
        if term.lower_lag is not None and not needs_lower:
            raise ModelError(
                f"{label(term)}: a lower scale and lags belong to the membership functions of a type-2 system,"
                " which names a type reduction method",
                place,
            )


def _validate_clauses(fis: Definition, rows: Sequence[Clauses], variables: Sequence[Variable], side: str) -> None:
    for at, row in enumerate(rows):
        if len(row) != len(variables):
            expected = counted(len(variables), f"{side} term number")
            raise ModelError(f"rule {at + 1}: expected {expected}, found {len(row)}", ("rules", at))
    for variable, column in zip(variables, zip(*rows, strict=True), strict=False):
        count, negates = len(variable.terms), side == "input" or fis.type == "mamdani"
        for meaning in filter(None, dict.fromkeys(column)):
            if not 0 <= meaning.term < count:
                owner = f"{side} {excerpt(variable.name)}, which has {counted(count, 'term')}"
                fault = f"names term {meaning.term + 1} of {owner}"
            elif meaning.negated and not negates:
                fault = f"negates Sugeno output {excerpt(variable.name)}, which has no meaning"
            elif meaning.power not in POWERS:
                fault = f"has the power {meaning.power}, and a hedge goes from 0.1 to 9.9 in tenths"
            else:
                continue
            at = column.index(meaning)
            raise ModelError(f"rule {at + 1} {fault}", ("rules", at))
