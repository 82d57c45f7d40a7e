"""The rule blocks of an FLL file that is being written."""

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial

from fistool.errors import ModelError, excerpt
from fistool.formats.foreign.rules import HEDGES
from fistool.formats.foreign.sheet import Line, Sheet, operations_in
from fistool.formats.foreign.spelling import numbers_text
from fistool.formats.foreign.vocabulary import FLL_CONORMS, FLL_NORMS, word_for
from fistool.formats.written import Loss
from fistool.model import FIS
from fistool.model.conditions import Compound, Condition, Statement
from fistool.model.operators import MODIFIERS, S_NORMS, T_NORMS, usual_name
from fistool.model.rule_edits import with_not_inward
from fistool.model.shapes import EVERY_SHAPE

#: The powers that fuzzylite's hedges can spell.
POWERS = {1.0: [], 0.5: ["somewhat"], 2.0: ["very"], 4.0: ["very"] * 2, 8.0: ["very"] * 3}
_HEDGE_WORDS = {own: word for word, own in HEDGES.items()}

#: The shapes that never reach 0, so that a rule may fire very faintly.
_TAILED = {name for name, shape in EVERY_SHAPE.items() if shape.log_formula} | {"dsigposmf"}
_LIFT = 1e280

#: Each input and then each output as the file calls it, with its terms.
Words = list[tuple[str, list[str]]]


def rule_blocks(fis: FIS, sheet: Sheet, words: Words, aggregation: str, losses: list[Loss]) -> Iterator[str]:
    """One block for each pair of operators that the rules need, which is nearly always the system's own pair."""
    own, lift = (usual_name(fis.and_method), usual_name(fis.or_method)), _lift(fis, sheet, aggregation, losses)
    statement, outcome = cache(partial(_statement, words)), cache(partial(_outcome, words[len(fis.inputs) :], lift))
    blocks: dict[tuple[str, ...], list[str]] = {own: []}
    for line in sheet.lines:
        condition, hedges, operations = _apart(line)
        try:
            pair, text = _operators(operations, own), _text(condition, statement, "{}")
        except ModelError as error:
            raise ModelError(f"{error} in rule {line.number}") from None
        blocks.setdefault(pair, []).append(f"  rule: if {text} then {outcome(line.conclusions, hedges, line.weight)}")
    implication = word_for(usual_name(fis.imp_method), FLL_NORMS, "implication") if fis.type == "mamdani" else "none"
    for (conjunction, disjunction), rules in blocks.items():
        if rules or len(blocks) == 1:
            yield from ("RuleBlock: rules", "  enabled: true")
            if lift != 1:
                yield f"  # Weights times {lift:g} keep the mean, and no rule is too faint for fuzzylite."
            yield f"  conjunction: {word_for(conjunction, FLL_NORMS, 'AND operator')}"
            yield f"  disjunction: {word_for(disjunction, FLL_CONORMS, 'OR operator')}"
            yield from (f"  implication: {implication}", "  activation: General", *rules)


def _lift(fis: FIS, sheet: Sheet, aggregation: str, losses: list[Loss]) -> float:
    """A factor for every weight. fuzzylite 6 ignores strengths under 1e-6, which may be all that there are."""
    if not any(term.shape in _TAILED for variable in fis.inputs for term in variable.terms):
        return 1.0
    is_mean = fis.defuzz_method in ("wtaver", "cogs") and aggregation == "none"
    if is_mean and not any(_apart(line)[1] for line in sheet.lines):
        return _LIFT
    losses.append(Loss("faint", "rules that fire under 1e-6, which fuzzylite 6 ignores"))
    return 1.0


@lru_cache(maxsize=256)
def _operators(operations: frozenset[str], own: tuple[str, str]) -> tuple[str, ...]:
    """The AND and the OR among a rule's operations, or the system's own where it has none."""
    norms, conorms = operations.intersection(T_NORMS), operations.intersection(S_NORMS)
    if len(norms) > 1 or len(conorms) > 1:
        raise ModelError("it has no place for two different operators for AND, or for OR,")
    return *(norms or own[:1]), *(conorms or own[1:])


def _peeled(condition: Condition) -> tuple[Condition, tuple[str, ...]]:
    """What lies within the hedges around a condition, and fuzzylite's words for those hedges."""
    hedges: tuple[str, ...] = ()
    while isinstance(condition, Compound) and condition.operation in MODIFIERS:
        hedges += (_HEDGE_WORDS[condition.operation],)
        (condition,) = condition.parts
    return condition, hedges


def _apart(line: Line) -> tuple[Condition, tuple[str, ...], frozenset[str]]:
    """The condition, the hedges around all of it, which fuzzylite writes on the conclusion, and its operations."""
    if _HEDGE_WORDS.keys().isdisjoint(used := operations_in(line.condition)):
        return line.condition, (), used
    condition = with_not_inward(line.condition)
    inner, hedges = _peeled(condition)
    # A rule of strength 0 never reaches a "not" on its conclusion.
    can_move = "not" not in hedges and (line.weight == 1 or {"very", "somewhat"}.issuperset(hedges))
    if not (can_move and isinstance(inner, Compound)):
        inner, hedges = condition, ()
    return inner, hedges, operations_in(inner)


def _statement(words: Words, part: Condition) -> str:
    inner, hedges = _peeled(part)
    if not isinstance(inner, Statement):
        raise ModelError(f"it has no place for the {excerpt(hedges[0])} around brackets")
    (name, labels), (term, negated, power) = words[inner.input], inner.clause
    return " ".join([name, "is", *hedges, *["not"] * negated, *POWERS[power], labels[term]])


def _text(condition: Condition, statement: Callable[[Condition], str], layout: str = "({})") -> str:
    if not isinstance(condition, Compound) or condition.operation in MODIFIERS:
        return statement(condition)
    parts = [_text(part, statement) if type(part) is Compound else statement(part) for part in condition.parts]
    return layout.format((" and " if condition.operation in T_NORMS else " or ").join(parts))


def _outcome(
    outputs: Words, lift: float, conclusions: tuple[tuple[int, int], ...], hedges: tuple[str, ...], weight: float
) -> str:
    """What follows "then". A hedge on the first conclusion also holds for those after it, and for the weight."""
    results = " and ".join(
        " ".join([outputs[at][0], "is", *hedges * (not position), outputs[at][1][term]])
        for position, (at, term) in enumerate(conclusions)
    )
    weight = lift * weight ** (1 / math.prod(2 if each == "very" else 0.5 for each in hedges))
    return results if weight == 1 else f"{results} with {numbers_text([weight])}"
