"""Reading the rules of an FLL or FCL file, by grammars/foreign_rules.lark."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import lark

from fistool import limits
from fistool.errors import FormatError, ModelError, excerpt
from fistool.formats.importing import Conclusion, ParsedSystem, ParsedVariable, weighted
from fistool.model import Clause
from fistool.model.conditions import Condition, Statement, joined, modified, within_limits
from fistool.model.parsing import Parser
from fistool.model.rule_reader import WORDS, PieceReader
from fistool.model.values import find

#: fuzzylite's hedges, with the model's names for them.
HEDGES = {"not": "not", "very": "very", "somewhat": "somewhat", "extremely": "intensely", "seldom": "seldom"}

_WORDING = {name: repr(name.strip("_").lower()) for name in ["_IF", "_THEN", "AND", "OR", "_NOT", "_IS", "_WITH"]}


class WrittenStatement(NamedTuple):
    """A statement as it is written."""

    variable: str
    #: What follows "is": the hedges, and then the term. None if there is no "is".
    words: tuple[str, ...] | None


class _Consequent(NamedTuple):
    """A conclusion with its names resolved."""

    output: ParsedVariable
    clause: Clause
    hedges: list[str]
    weight: float


class _Negation(NamedTuple):
    part: Any


class _RuleTransformer(lark.Transformer):
    start = chain = conclusion = list

    def outcome(self, parts: list[Any]) -> list[list[Any]]:
        return [each for each in parts if isinstance(each, list)]

    def plain_outcome(self, parts: list[lark.Token]) -> list[list[Any]]:
        variable, _, term, *weighing = parts[0].split()
        return [[WrittenStatement(variable, (term,)), weighing[1] if weighing else None]]

    def words(self, tokens: list[lark.Token]) -> tuple[str, ...]:
        return tuple(map(str, tokens))

    def statement(self, parts: list[Any]) -> WrittenStatement:
        return WrittenStatement(" ".join(parts[0]), parts[1])

    def negation(self, parts: list[Any]) -> _Negation:
        return _Negation(*parts)


@cache
def _parser() -> Parser:
    return Parser(
        "foreign_rules.lark",
        _RuleTransformer(),
        _WORDING | dict.fromkeys(["WORD", "PLAIN_OUTCOME"], "a name"),
        pieces=["part", "outcome"],
    )


@dataclass
class Operators:
    """The operators of one rule block, by the model's names."""

    conjunction: str | None = None
    disjunction: str | None = None
    implication: str | None = None
    #: FCL's ACCU, where the block states it.
    accumulation: str | None = None


class ForeignRuleReader:
    """Reads rules into a ParsedSystem as one program does. `dialect` is "fuzzylite", "jFuzzyLogic" or "standard"."""

    def __init__(self, parsed: ParsedSystem, dialect: str) -> None:
        self._parsed, self._dialect, self._count = parsed, dialect, 0
        # Where a name or a singleton's place is repeated, the first counts.
        backwards = {each: list(enumerate(each.terms))[::-1] for each in parsed.variables}
        self._terms = {each: {term.name: at for at, term in terms} for each, terms in backwards.items()}
        self._first_at = {each: {term.params: at for at, term in terms} for each, terms in backwards.items()}
        inputs, outputs = (
            {each.name: at for at, each in reversed(list(enumerate(parsed.variables))) if each.is_output == is_output}
            for is_output in (False, True)
        )
        self._in_conditions, self._in_conclusions = outputs | inputs, inputs | outputs
        self._pieces = PieceReader(
            self._input_statement, lambda text: self._consequents(_parser().parse(text, start="outcome")), WORDS
        )
        self._warned: set[str] = set()

    def read(self, text: str, line: int, operators: Operators) -> None:
        """Add the conclusions of one rule to the parsed system."""
        self._line, self._operators = line, operators
        try:
            if len(text) > limits.MAX_RULE_TEXT:
                raise ModelError(f"this is past the limit of {limits.MAX_RULE_TEXT:,} characters in a rule")
            pieces = self._pieces.read(text[3:]) if text.startswith(("if ", "IF ")) else None
            if pieces:
                connective, parts, consequents = pieces
                self._conclude(self._joined(connective, parts), consequents)
            else:
                chain, outcome = _parser().parse(text)
                self._conclude(within_limits(self._condition(chain)), self._consequents(outcome))
        except FormatError as error:
            raise FormatError(error.cause, self._parsed.source, line + (error.line or 1) - 1) from None
        except ModelError as error:
            raise FormatError(str(error), self._parsed.source, line) from None

    def add(
        self,
        conditions: list[WrittenStatement],
        word: str,
        conclusions: list[WrittenStatement],
        weight: float,
        line: int,
        operators: Operators,
    ) -> None:
        """As `read`, for a rule that is already taken apart. `word` joins its conditions."""
        self._line, self._operators = line, operators
        condition = self._joined(word, list(map(self._statement, conditions)))
        self._conclude(condition, [self._consequent(written, weight) for written in conclusions])

    def _input_statement(self, text: str) -> Condition | None:
        """The meaning of one statement, unless it is about an output, whose degree depends on the rules so far."""
        if "/" in text or "#" in text:  # a comment may run on past this piece
            return None
        written = _parser().parse(text, start="part")
        if (
            not isinstance(written, WrittenStatement)
            or self._parsed.variables[self._resolve(written, is_output=False)[0]].is_output
        ):
            return None
        return self._statement(written)

    def _consequents(self, outcome: list[list[Any]]) -> list[_Consequent]:
        weights = [1.0 if text is None else _weight(text) for _, text in outcome]
        if all(text is None for _, text in outcome[:-1]):  # one weight at the end is the whole rule's
            weights = weights[-1:] * len(weights)
        return [self._consequent(written, weight) for (written, _), weight in zip(outcome, weights, strict=True)]

    def _consequent(self, written: WrittenStatement, weight: float) -> _Consequent:
        at, term, hedges = self._resolve(written, is_output=True)
        output, is_fuzzylite = self._parsed.variables[at], self._dialect == "fuzzylite"
        if not output.is_output or term is None:
            raise ModelError(f"expected an output and one of its terms after 'then', found {excerpt(output.name)}")
        # fuzzylite's weighted mean takes weights of any size, and so does every method of jFuzzyLogic's.
        allows_any_weight = not is_fuzzylite or (output.method == "cogs" and not hedges)
        if not 0 <= weight < math.inf or (weight > 1 and not allows_any_weight):
            expected = "of 0 or more" if allows_any_weight else "from 0 to 1"
            raise ModelError(f"expected a weight {expected}, found {weight:g}")
        if output.method == "cogs" and not is_fuzzylite:  # singletons at one place are one
            term = self._first_at[output][output.terms[term].params]
        if hedges == ["not"] and not is_fuzzylite:
            return _Consequent(output, Clause(term, negated=True), [], weight)
        return _Consequent(output, Clause(term), hedges, weight)

    def _conclude(self, condition: Condition, consequents: list[_Consequent]) -> None:
        """Add a rule's conclusions.

        In fuzzylite, a hedge on a conclusion changes the rule's strength and not the term, and also applies to the
        conclusions that follow it.
        """
        self._count += 1
        strength, nots = None, 0  # the rule's own strength, once a conclusion has hedged it
        for output, clause, hedges, weight in consequents:
            if hedges and strength is None:
                condition = strength = weighted(condition, weight)
            degree = condition
            if strength is not None:
                condition, weight, nots = _hedged(condition, hedges), 1.0, nots + hedges.count("not")
                degree = self._if_it_fires(strength, condition) if nots % 2 else condition
            if weight > 1 and self._dialect != "fuzzylite":
                degree, weight = self._weight_above_one(degree, weight, output)
            self._parsed.conclusions.append(
                Conclusion(self._count, self._line, degree, output, clause, weight, self._operators.implication)
            )

    def _weight_above_one(self, condition: Condition, weight: float, output: ParsedVariable) -> tuple[Condition, float]:
        """The condition and the weight that act as a weight above 1 does in jFuzzyLogic."""
        if self._operators.implication == "min":  # no term is above 1, so the strength counts only up to 1
            if weight > limits.MAX_FCL_WEIGHT:
                raise ModelError(f"the weight {weight:g} is past the limit of {limits.MAX_FCL_WEIGHT}")
            copies = math.ceil(weight)
            share = weighted(condition, weight / copies)
            return within_limits(joined("bounded_sum", [share] * copies)), 1.0
        accumulation = self._operators.accumulation or output.aggregation or "sum"
        if self._operators.implication != "prod" or accumulation not in ("max", "sum"):
            raise ModelError(f"the weight {weight:g} is above 1, which needs ACT : MIN, or else ACCU : MAX or SUM")
        return condition, weight  # `members_of` scales it down

    def _if_it_fires(self, strength: Condition, negated: Condition) -> Condition:
        """The negated strength, but 0 where the strength is 0, as fuzzylite skips such a rule before "not" applies."""
        self._warn_once(
            "'not' in a conclusion negates the rule's strength, and not the term; a rule of strength 0 concludes"
            " nothing, as in fuzzylite 6, while version 8 gives it a strength of 1"
        )
        is_above_zero = joined("drastic_sum", [strength, strength])
        return joined("prod", [is_above_zero, negated])

    def _resolve(self, written: WrittenStatement, is_output: bool) -> tuple[int, int | None, list[str]]:
        """The position of the statement's variable, that of its term (None for "any"), and its hedges."""
        if written.words is None:
            raise ModelError(
                f"expected 'is' and a term after {excerpt(written.variable)}: a bare variable is not supported"
            )
        variables = self._parsed.variables
        at = (self._in_conclusions if is_output else self._in_conditions).get(written.variable)
        if at is None:
            at = find(written.variable, [each.name for each in variables], "variable")
        words, hedges, terms = written.words, list[str](), self._terms[variables[at]]
        while len(words) > 1 and words[0].lower() in HEDGES and " ".join(words) not in terms:
            if len(hedges) == limits.MAX_CONDITION_LEVELS:
                raise ModelError(f"this is past the limit of {len(hedges)} hedges on one term")
            hedges.append(HEDGES[words[0].lower()])
            words = words[1:]
        name = " ".join(words)
        if name in terms or name.lower() == "any":
            return at, terms.get(name), hedges
        return (
            at,
            find(name, [each.name for each in variables[at].terms], f"term of {excerpt(written.variable)}"),
            hedges,
        )

    def _statement(self, written: WrittenStatement) -> Condition:
        at, term, hedges = self._resolve(written, is_output=False)
        variable: ParsedVariable = self._parsed.variables[at]
        if not variable.is_enabled:
            return 0.0
        if term is None:
            return 1.0 - hedges.count("not") % 2
        if variable.is_output and self._dialect == "fuzzylite":
            return _hedged(self._parsed.activation(variable, term, variable.aggregation or "sum"), hedges)
        if variable.is_output:
            self._warn_once(
                f"the output {excerpt(variable.name)} is in a condition, where it stands for the value that its rules"
                " give it; jFuzzyLogic takes its DEFAULT there, or its value from the call before, so it answers"
                " otherwise"
            )
        return _hedged(Statement(at, Clause(term)), hedges)

    def _condition(self, written: Any) -> Condition:
        """From a statement, a negation, or a list in which "and" and "or" stand between such parts."""
        if isinstance(written, WrittenStatement):
            return self._statement(written)
        if isinstance(written, _Negation):
            return modified("not", self._condition(written.part))
        first, *rest = map(self._condition, written[::2])
        words = [token.lower() for token in written[1::2]]
        if "or" not in words:
            return self._joined("and", [first, *rest])
        if self._dialect != "fuzzylite" and "and" in words[words.index("or") :]:
            self._warn_of_order()
        if self._dialect == "jFuzzyLogic":
            for word, run in groupby(zip(words, rest, strict=True), key=lambda pair: pair[0]):
                first = self._joined(word, [first, *(part for _, part in run)])
            return first
        runs = [[first]]
        for word, part in zip(words, rest, strict=True):
            if word == "or":
                runs.append([])
            runs[-1].append(part)
        return self._joined("or", [self._joined("and", run) for run in runs])

    def _joined(self, word: str, parts: list[Condition]) -> Condition:
        if len(parts) == 1:
            return parts[0]
        operator = self._operators.conjunction if word == "and" else self._operators.disjunction
        if operator is None:
            raise ModelError(f"the rule has {word!r}, and its block names no operator for that")
        return joined(operator, parts)

    def _warn_of_order(self) -> None:
        readings = ["a OR (b AND c), as the standard does", "(a OR b) AND c, as jFuzzyLogic does"]
        taken, other = readings[::-1] if self._dialect == "jFuzzyLogic" else readings
        self._warn_once(f"read a OR b AND c as {taken}, and not as {other}: brackets would settle it")

    def _warn_once(self, cause: str) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            self._parsed.warn(cause, self._line)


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
