"""The fields of a system, and their validation. `FIS` adds the methods."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fistool.errors import ModelError, counted, excerpt, listing, suggestion
from fistool.model.category_layout import are_apart, code_in, leading_codes
from fistool.model.clauses import POWERS, Clause, Clauses
from fistool.model.conditions import CompoundRule, statements
from fistool.model.operators import (
    MAMDANI_DEFUZZIFIERS,
    OPERATORS,
    S_NORMS,
    SUGENO_DEFUZZIFIERS,
    T_NORMS,
    TYPE_REDUCERS,
)
from fistool.model.parts import Rule, Term, Variable
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS, EVERY_SHAPE, POLYLINE
from fistool.model.values import Immutable, vector_text


class HasVariables(Immutable):
    """The base of a system and a tree. A system has its inputs and outputs as fields, and a tree derives them."""

    if TYPE_CHECKING:

        @property
        def inputs(self) -> tuple[Variable, ...]: ...
        @property
        def outputs(self) -> tuple[Variable, ...]: ...

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.inputs)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.outputs)


@dataclass(frozen=True)
class Definition(HasVariables):
    name: str
    type: str
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    rules: tuple[Rule, ...]
    and_method: str
    or_method: str
    imp_method: str
    agg_method: str
    defuzz_method: str
    #: Set for an interval type-2 system, and for no other.
    type_reduction: str | None = None
    #: The user-defined functions that the system names; None where one is still to be supplied.
    functions: Mapping[str, Callable[..., Any] | None] = dataclasses.field(default_factory=dict, hash=False, repr=False)
    #: Where Mamdani outputs are sampled; None for MATLAB's 101 points.
    sampling: Sampling | None = None

    @property
    def is_type2(self) -> bool:
        return self.type_reduction is not None


_MEMBERSHIPS = dict.fromkeys([*EVERY_SHAPE, POLYLINE])
BUILT_IN_NAMES = frozenset(
    [*_MEMBERSHIPS, *CONSEQUENTS, *OPERATORS, *MAMDANI_DEFUZZIFIERS, *SUGENO_DEFUZZIFIERS, *TYPE_REDUCERS]
)
FUNCTION_NAME = re.compile(r"[A-Za-z]\w{0,62}", re.ASCII)


def validate(fis: Definition) -> None:
    """Check what needs the whole system: the methods, the shapes in their places, and the rules' clauses."""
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
            if variable.categorical:
                _validate_categories(variable, side, at)
            if side == "inputs" and variable.default is not None:
                raise ModelError(f"input {excerpt(variable.name)} has a default, which is for outputs", (side, at))
            if side == "outputs" and variable.clip and fis.is_type2:
                raise ModelError(f"output {excerpt(variable.name)} is type-2, and cannot be clipped", (side, at))
    blank = (None,) * len(fis.inputs)
    rows = [blank if type(rule) is CompoundRule else rule.conditions for rule in fis.rules]
    _validate_clauses(fis, rows, fis.inputs, "input")
    for at, row in enumerate(rows):
        if row is blank:
            _validate_compound_rule(fis, at)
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
    known, custom = (CONSEQUENTS, ()) if consequents else (_MEMBERSHIPS, fis.functions)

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


def _validate_categories(variable: Variable, side: str, at: int) -> None:
    """The categories come first, in the order of their codes. Only an input may have other terms after them."""
    codes = leading_codes(variable.terms)
    others = variable.terms[len(codes) :]
    if others and (not codes or side == "outputs" or any(code_in(term) is not None for term in others)):
        fault = f"its term {excerpt(others[0].name)} must be a trapmf whose top reaches 0.001 to either side of a code"
    elif not codes or not are_apart(codes):
        fault = "it must have a term for each category, in the order of their codes"
    else:
        return
    raise ModelError(
        f"{side[:-1]} {excerpt(variable.name)} is categorical, so {fault}",
        (side, at),
        advice="to treat it as plain numbers, set {categorical=False}",
    )


def _validate_clauses(fis: Definition, rows: Sequence[Clauses], variables: Sequence[Variable], side: str) -> None:
    for at, row in enumerate(rows):
        if len(row) != len(variables):
            expected = counted(len(variables), f"{side} term number")
            raise ModelError(f"rule {at + 1}: expected {expected}, found {len(row)}", ("rules", at))
    for variable, column in zip(variables, zip(*rows, strict=True), strict=False):
        for clause in filter(None, dict.fromkeys(column)):
            if fault := _clause_fault(fis, variable, side, clause):
                at = column.index(clause)
                raise ModelError(f"rule {at + 1} {fault}", ("rules", at))


def _validate_compound_rule(fis: Definition, at: int) -> None:
    for position, clause in statements(fis.rules[at]):
        if not 0 <= position < len(fis.inputs):
            raise ModelError(f"rule {at + 1} names an unknown input", ("rules", at))
        if fault := _clause_fault(fis, fis.inputs[position], "input", clause):
            raise ModelError(f"rule {at + 1} {fault}", ("rules", at))


def _clause_fault(fis: Definition, variable: Variable, side: str, clause: Clause) -> str | None:
    if not 0 <= clause.term < len(variable.terms):
        owner = f"{side} {excerpt(variable.name)}, which has {counted(len(variable.terms), 'term')}"
        return f"names term {clause.term + 1} of {owner}"
    if clause.negated and side == "output" and fis.type == "sugeno":
        return f"negates Sugeno output {excerpt(variable.name)}, which has no meaning"
    if clause.power not in POWERS:
        return f"has the power {clause.power}, and a hedge goes from 0.1 to 9.9 in tenths"
    if clause.power != 1 and side == "output" and fis.defuzz_method == "cogs":
        return f"has a hedge on output {excerpt(variable.name)}, which has no meaning under cogs"
    return None
