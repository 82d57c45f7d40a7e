"""Reading the rules of an FLL or FCL file into a draft, by grammars/foreign_rules.lark."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import lark

from fistool import limits
from fistool.errors import FormatError, ModelError, excerpt
from fistool.formats.foreign.draft import Conclusion, Draft, Signal, at_line
from fistool.model import Clause
from fistool.model.conditions import Condition, Statement, joined, modified, within_limits
from fistool.model.names import find
from fistool.model.parsing import Parser

#: fuzzylite's hedges, with the model's names for them.
HEDGES = {"not": "not", "very": "very", "somewhat": "somewhat", "extremely": "intensely", "seldom": "seldom"}

_WORDING = {name: repr(name.strip("_").lower()) for name in ["_IF", "_THEN", "AND", "OR", "_NOT", "_IS", "_WITH"]}


_AND = lark.Token("AND", "and")


class _Said(NamedTuple):
    variable: str
    words: tuple[str, ...] | None


class _Negation(NamedTuple):
    part: Any


class _ToParts(lark.Transformer):
    start = chain = conclusion = list

    def words(self, tokens: list[lark.Token]) -> tuple[str, ...]:
        return tuple(map(str, tokens))

    def statement(self, parts: list[Any]) -> _Said:
        return _Said(" ".join(parts[0]), parts[1])

    def plain_rule(self, parts: list[lark.Token]) -> list[Any]:
        words = parts[0].split()
        *conditions, result = map(_Said, words[1::4], zip(words[3::4]))
        return [[part for said in conditions for part in (_AND, said)][1:], [result, None]]

    def negation(self, parts: list[Any]) -> _Negation:
        return _Negation(*parts)


@cache
def _parser() -> Parser:
    return Parser("foreign_rules.lark", _ToParts(), _WORDING | {"WORD": "a name", "PLAIN_RULE": "'if'"})


@dataclass
class Operators:
    """Those of one rule block, in the model's names."""

    conjunction: str | None = None
    disjunction: str | None = None
    implication: str | None = None


class RuleReader:
    """`dialect` is "fuzzylite", "jFuzzyLogic" or "standard"."""

    def __init__(self, draft: Draft, dialect: str) -> None:
        self._draft, self._dialect, self._count = draft, dialect, 0
        # Where a name is repeated, the first counts.
        self._terms = {each: {t.name: at for at, t in reversed(list(enumerate(each.terms)))} for each in draft.signals}
        inputs, outputs = (
            {each.name: at for at, each in reversed(list(enumerate(draft.signals))) if each.is_output == is_output}
            for is_output in (False, True)
        )
        self._in_conditions, self._in_conclusions = outputs | inputs, inputs | outputs
        self._statements: dict[_Said, Condition] = {}
        self._warned: set[str] = set()

    def read(self, text: str, line: int, operators: Operators) -> None:
        self._count, self._line, self._operators = self._count + 1, line, operators
        with at_line(self._draft.source, line):
            if len(text) > limits.MAX_RULE_TEXT:
                raise ModelError(f"this is past the limit of {limits.MAX_RULE_TEXT:,} characters in a rule")
            try:
                chain, *rest = _parser().parse(text)
            except FormatError as error:
                raise FormatError(error.cause, self._draft.source, line + (error.line or 1) - 1) from None
            self._conclude(self._condition(chain), [each for each in rest if isinstance(each, list)])

    def _conclude(self, condition: Condition, written: list[list[Any]]) -> None:
        weights = [1.0 if text is None else _weight(text) for _, text in written]
        if all(text is None for _, text in written[:-1]):  # one weight at the end is the whole rule's
            weights = weights[-1:] * len(weights)
        strength, nots = None, 0  # the rule's own, once a conclusion has hedged it
        for (said, _), weight in zip(written, weights, strict=True):
            at, term, hedges = self._resolved(said, is_output=True)
            output, negated = self._draft.signals[at], False
            if not output.is_output or term is None:
                raise ModelError(f"expected an output and one of its terms after 'then', found {excerpt(output.name)}")
            # A weighted mean takes weights of any size, which the draft scales down.
            is_free = output.method == "cogs" and self._dialect == "fuzzylite" and not hedges and weight < math.inf
            if not 0 <= weight <= (weight if is_free else 1):
                raise ModelError(f"expected a weight from 0 to 1, found {weight:g}")
            if self._dialect != "fuzzylite" and hedges == ["not"]:
                negated, hedges = True, []
            # fuzzylite hedges the rule's strength, not the set, and keeps the result for the conclusions that follow.
            if hedges and strength is None:
                strength = condition = condition if weight == 1 else joined("prod", [weight, condition])
            condition = degree = _hedged(condition, hedges)
            if strength is not None:
                weight, nots = 1.0, nots + hedges.count("not")
                degree = self._if_it_fires(strength, condition) if nots % 2 else condition
            if self._dialect != "fuzzylite" and output.method == "cogs":  # singletons at one place are one
                term = [each.params for each in output.terms].index(output.terms[term].params)
            parts = degree, output, Clause(term, negated), weight, self._operators.implication
            self._draft.conclusions.append(Conclusion(self._count, self._line, *parts))

    def _if_it_fires(self, strength: Condition, negated: Condition) -> Condition:
        """fuzzylite skips a rule of strength 0 before "not" can make that 1."""
        self._warn_once(
            "'not' in a conclusion negates the rule's strength, and not the term; a rule of strength 0 concludes"
            " nothing, as in fuzzylite 6, while version 8 gives it a strength of 1"
        )
        is_above_zero = joined("drastic_sum", [strength, strength])
        return joined("prod", [is_above_zero, negated])

    def _resolved(self, said: _Said, is_output: bool) -> tuple[int, int | None, list[str]]:
        """The signal, the term (None for "any") and the hedges."""
        if said.words is None:
            raise ModelError(
                f"expected 'is' and a term after {excerpt(said.variable)}: a bare variable is not supported"
            )
        signals = self._draft.signals
        at = (self._in_conclusions if is_output else self._in_conditions).get(said.variable)
        if at is None:
            at = find(said.variable, [each.name for each in signals], "variable")
        words, hedges, terms = said.words, list[str](), self._terms[signals[at]]
        while len(words) > 1 and words[0].lower() in HEDGES and " ".join(words) not in terms:
            if len(hedges) == limits.MAX_CONDITION_LEVELS:
                raise ModelError(f"this is past the limit of {len(hedges)} hedges on one term")
            hedges.append(HEDGES[words[0].lower()])
            words = words[1:]
        if (name := " ".join(words)) in terms or name.lower() == "any":
            return at, terms.get(name), hedges
        return at, find(name, [each.name for each in signals[at].terms], f"term of {excerpt(said.variable)}"), hedges

    def _statement(self, said: _Said) -> Condition:
        at, term, hedges = self._resolved(said, is_output=False)
        signal: Signal = self._draft.signals[at]
        if not signal.is_enabled:
            return 0.0
        if term is None:
            return 1.0 - hedges.count("not") % 2
        if signal.is_output and self._dialect == "fuzzylite":
            return _hedged(self._draft.activation(signal, term, signal.aggregation or "sum"), hedges)
        return self._statements.setdefault(said, _hedged(Statement(at, Clause(term)), hedges))

    def _condition(self, written: Any) -> Condition:
        if isinstance(written, _Said):
            return self._statements.get(written) or self._statement(written)
        if isinstance(written, _Negation):
            return modified("not", self._condition(written.part))
        first, *rest = map(self._condition, written[::2])
        words = [token.type for token in written[1::2]]
        if "OR" not in words:
            return self._joined("AND", [first, *rest])
        if self._dialect != "fuzzylite" and "AND" in words[words.index("OR") :]:
            self._warn_of_order()
        if self._dialect == "jFuzzyLogic":
            for word, run in groupby(zip(words, rest, strict=True), key=lambda pair: pair[0]):
                first = self._joined(word, [first, *(part for _, part in run)])
            return first
        runs = [[first]]
        for word, part in zip(words, rest, strict=True):
            runs += [[]] * (word == "OR")
            runs[-1].append(part)
        return self._joined("OR", [self._joined("AND", run) for run in runs])

    def _joined(self, word: str, parts: list[Condition]) -> Condition:
        if len(parts) == 1:
            return parts[0]
        operator = self._operators.conjunction if word == "AND" else self._operators.disjunction
        if operator is None:
            raise ModelError(f"the rule has {word.lower()!r}, and its block names no operator for that")
        return joined(operator, parts)

    def _warn_of_order(self) -> None:
        readings = ["a OR (b AND c), as the standard does", "(a OR b) AND c, as jFuzzyLogic does"]
        taken, other = readings[::-1] if self._dialect == "jFuzzyLogic" else readings
        self._warn_once(f"read a OR b AND c as {taken}, and not as {other}: brackets would settle it")

    def _warn_once(self, cause: str) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            self._draft.warn(cause, self._line)


def _hedged(condition: Condition, hedges: list[str]) -> Condition:
    for hedge in reversed(hedges):
        condition = within_limits(modified(hedge, condition))
    return condition


def _weight(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ModelError(
            f"the weight {excerpt(str(text))} is not a number: a variable weight is not supported"
        ) from None
