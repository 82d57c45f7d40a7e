"""Reading one rule's text by grammars/rules.lark, and finding the variables and terms that it names."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

import lark

from fistool import limits
from fistool.errors import FistoolError, FormatError, ModelError, excerpt, listing
from fistool.model.clauses import HEDGES, Clause, Clauses
from fistool.model.conditions import Compound, Condition, Statement, joined, modified, rule_with
from fistool.model.operators import MODIFIERS, OPERATORS
from fistool.model.parsing import Parser
from fistool.model.parts import Rule, Variable
from fistool.model.values import find

#: What a reader makes of the text after "then".
Outcome = TypeVar("Outcome")

#: The usual ways to write "and", "or" and "then".
WORDS = (" and ", " or ", " then "), (" AND ", " OR ", " THEN ")
SYMBOLS = ((" & ", " | ", " => "),)


def _or_none(read: Callable[[str], Any], text: str) -> Any:
    try:
        return read(text)
    except FistoolError:
        return None


class PieceReader(Generic[Outcome]):
    """A fast path that cuts a rule at "and", "or" and "then", and parses each different piece only once.

    `part` reads one operand of a condition, and `outcome` what follows "then". If a piece does not parse alone, as when
    a cut falls within brackets or quotes, `read` gives None. The caller then parses the whole rule, which also gives
    the message for any mistake.
    """

    def __init__(
        self,
        part: Callable[[str], Condition | None],
        outcome: Callable[[str], Outcome],
        spellings: Sequence[tuple[str, str, str]],
    ) -> None:
        self._part, self._outcome = cache(partial(_or_none, part)), cache(partial(_or_none, outcome))
        self._spellings = spellings

    def read(self, text: str) -> tuple[str, list[Condition], Outcome] | None:
        """Read what follows "if" as the connective ("and" or "or"), the parts that it joins, and the outcome."""
        for both, either, then in self._spellings:
            condition, found, rest = text.partition(then)
            if found:
                connective, separator = ("or", either) if either in condition else ("and", both)
                parts = list(map(self._part, condition.split(separator)))
                outcome = None if None in parts else self._outcome(rest)
                return None if outcome is None else (connective, parts, outcome)
        return None


_WORDING = {
    **dict.fromkeys(["WORD", "QUOTED", "POSITION", "_NUMBERING", "HEDGE", "ALWAYS", "NEVER"], "a name"),
    **dict.fromkeys(["NOTHING", "POWER", "OPERATION", "DEGREE"], "a name"),
    **dict.fromkeys(["IS", "IS_NOT"], "'is'"),
    **{name: repr(name.strip("_").lower()) for name in ["_IF", "_THEN", "_AND", "_OR", "NOT"]},
    "WEIGHT": "a weight such as (0.5)",
}
_BEFORE_CONDITION = re.compile(r"\s*(\d+\.\s+)?(if\s+)?", re.IGNORECASE)


class _ParsedStatement(NamedTuple):
    variable: str | int
    term: str | int
    negated: bool
    hedge: str | None
    power: float | None


class _ToStatements(lark.Transformer):
    def name(self, tokens: list[lark.Token]) -> str | int:
        first = tokens[0]
        if first.type == "QUOTED":
            return first[1:-1].replace(first[0] * 2, first[0])
        return int(first[1:]) if first.type == "POSITION" else " ".join(tokens)

    def statement(self, parts: list[Any]) -> _ParsedStatement:
        variable, verb, negation, hedge, term, power = parts
        negated = (verb.type == "IS_NOT") != (negation is not None)
        hedge = " ".join(hedge.split()) if hedge else None
        return _ParsedStatement(variable, term, negated, hedge, float(power[1:]) if power else None)

    def either(self, parts: list[Any]) -> Compound:
        return Compound("or", tuple(parts))

    def both(self, parts: list[Any]) -> Compound:
        return Compound("and", tuple(parts))

    def operation(self, parts: list[Any]) -> Compound:
        name, *operands = parts
        name = name[:-1].strip().lower()
        known = MODIFIERS if len(operands) == 1 else OPERATORS
        if name not in known:
            raise FormatError(f"expected 'is', or one of {listing(known)} before these brackets, found {excerpt(name)}")
        return Compound(name, tuple(operands))

    def degree(self, parts: list[lark.Token]) -> float:
        return float({"ALWAYS": 1, "NEVER": 0}.get(parts[0].type, parts[0]))

    start = outcome = consequent = list


@cache
def _parser() -> Parser:
    return Parser("rules.lark", _ToStatements(), _WORDING, pieces=["part", "outcome"])


class _NameIndex:
    """Finds names as `find` does, with a dictionary for exact ones, since an output may have thousands of terms."""

    def __init__(self, names: Sequence[str], what: str) -> None:
        self.all, self._what = names, what
        uses = Counter(names)
        self._unique = {name: at for at, name in enumerate(names) if uses[name] == 1}

    def find(self, key: str | int) -> int:
        return self._unique[key] if key in self._unique else find(key, self.all, self._what)


class _NameResolver:
    """Turns parsed statements about the inputs, or about the outputs, into clauses and conditions."""

    def __init__(self, variables: Sequence[Variable], side: str) -> None:
        self._variables = _NameIndex([variable.name for variable in variables], side)
        self._terms = [
            _NameIndex([term.name for term in variable.terms], f"term of {excerpt(variable.name)}")
            for variable in variables
        ]

    def clauses(self, parts: list[Any]) -> Clauses:
        clauses: list[Clause | None] = [None] * len(self._terms)
        for statement in parts:
            if isinstance(statement, _ParsedStatement):
                at = self._variables.find(statement.variable)
                if clauses[at]:
                    name = excerpt(self._variables.all[at])
                    raise ModelError(f"{name} appears twice, and a rule can give an output only one term")
                clauses[at] = _clause_of(statement, self._terms[at])
        return tuple(clauses)

    def condition(self, written: Any) -> Condition:
        if isinstance(written, _ParsedStatement):
            at = self._variables.find(written.variable)
            return Statement(at, _clause_of(written, self._terms[at]))
        if isinstance(written, Compound):
            parts = list(map(self.condition, written.parts))
            return joined(written.operation, parts) if len(parts) > 1 else modified(written.operation, parts[0])
        return written


def _clause_of(statement: _ParsedStatement, terms: _NameIndex) -> Clause:
    term, power = statement.term, statement.power
    if statement.hedge:
        # A term that is really called "very low" wins over the hedge.
        whole = f"{statement.hedge} {term}"
        if isinstance(term, str) and whole.casefold() in map(str.casefold, terms.all):
            term = whole
        elif power is None:
            power = HEDGES[statement.hedge.lower()]
        else:
            raise ModelError(f"expected {statement.hedge!r} or a power, found both")
    if power == 0:
        raise ModelError("expected a power from 0.1 to 9.9, found 0")
    return Clause(terms.find(term), statement.negated, power or 1.0)


class RuleReader:
    """Reads rules about these variables, from text or from rows of MATLAB's rule matrix."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self._inputs, self._outputs = _NameResolver(inputs, "input"), _NameResolver(outputs, "output")
        self._input_count, self._row_length = len(inputs), len(inputs) + len(outputs) + 2
        self._pieces = PieceReader(
            lambda text: self._inputs.condition(_parser().parse(text, start="part")),
            lambda text: self._outcome(*_parser().parse(text, start="outcome")),
            WORDS + SYMBOLS,
        )

    def _from_row(self, row: Any) -> Rule:
        numbers = row.tolist() if hasattr(row, "tolist") else row
        if not isinstance(numbers, list | tuple) or len(numbers) != self._row_length:
            raise ModelError(
                "expected a Rule, text such as 'if x is low then y is high', or a row of MATLAB's rule matrix:"
                f" a list of {self._row_length} numbers, for each input, each output, the weight and the connective"
            )
        return Rule(numbers[: self._input_count], numbers[self._input_count : -2], *numbers[-2:])

    def read(self, text: object) -> Rule:
        if not isinstance(text, str):
            return self._from_row(text)
        if len(text) > limits.MAX_RULE_TEXT:
            raise ModelError(f"the text is past the limit of {limits.MAX_RULE_TEXT:,} characters a rule")
        if pieces := self._pieces.read(_BEFORE_CONDITION.sub("", text, count=1)):
            connective, parts, outcome = pieces
            return rule_with(joined(connective, parts), *outcome, self._input_count)
        condition, written = _parser().parse(text)
        return rule_with(self._inputs.condition(condition), *self._outcome(*written), self._input_count)

    def _outcome(self, consequent: list[Any], weight: str | None) -> tuple[Clauses, float]:
        return self._outputs.clauses(consequent), float(weight[1:-1].replace(",", ".")) if weight else 1.0
