"""From a system to the text of an FCL file: the standard's, with jFuzzyLogic's additions where it needs them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

from fistool.errors import ModelError, excerpt
from fistool.formats.foreign import vocabulary
from fistool.formats.foreign.fcl_reader import SAMPLING
from fistool.formats.foreign.lowering import Sheet, by_place, operations_in, without_clipping
from fistool.formats.foreign.vocabulary import (
    FCL_PARTNERS,
    listed_points,
    numbers_text,
    outputs_comment,
    usable_names,
    variable_names,
    word_for,
)
from fistool.formats.text_files import Loss, Written
from fistool.model import FIS, System, Term, Variable
from fistool.model.conditions import Statement
from fistool.model.operators import OPERATORS, T_NORMS, usual_name
from fistool.model.sampling import Sampling
from fistool.model.shapes import SHAPES, Role
from fistool.model.trees import port_variable

#: The words of the standard and of jFuzzyLogic.
_KEYWORDS = """
    function_block end_function_block var var_input var_output end_var fuzzify end_fuzzify defuzzify end_defuzzify
    ruleblock end_ruleblock rule if then is not and or with act accu method default range term real nc option function
    singletons abs cos sin tan exp ln log coa cog cogs cogf lm rm mm min max prod bdif asum bsum nsum sum probor dmin
    dmax einstein hamacher nipmin nipmax trian trape gauss gauss2 gbell sigm dsigm cosine inf nan lock enabled any
"""
_RESERVED = frozenset(_KEYWORDS.split())


def write(system: System) -> Written:
    """A tree has a function block for each member, and its connections are equal names."""
    wiring, losses = system.wiring, list[Loss]()
    names = variable_names([port_variable(system.systems, port).name for port in wiring.ports], _RESERVED)
    titles = usable_names([each.name for each in system.systems], "system", _RESERVED)
    lines: list[str] = []
    for member, (fis, title) in enumerate(zip(system.systems, titles, strict=True)):
        own = [names[signal] for signal in (*wiring.sources[member], *wiring.results(member))]
        if len(set(own)) < len(own):
            raise ModelError(f"it cannot give one value to two inputs of the member {excerpt(fis.name)}")
        lines += [f"FUNCTION_BLOCK {title}", *_block(fis, own, losses), "", "END_FUNCTION_BLOCK", ""]
    if list(wiring.outputs) != list(range(wiring.input_count, len(names))):
        lines += [f"(* {outputs_comment([names[at] for at in wiring.outputs])} *)", ""]
    return Written("\n".join(lines), losses, [names[at] for at in (*range(wiring.input_count), *wiring.outputs)])


def _is_dip(term: Term) -> bool:
    """jFuzzyLogic refuses a bell with a negative exponent. That is NOT the bell with the positive one."""
    return term.shape == "gbellmf" and term.params[1] < 0


def _spelling(term: Term, inputs: Sequence[str]) -> str | None:
    """What follows ":=" in the term's line, or None if FCL has no such shape. A dip is spelled as its bell."""
    if term.shape == "constant":
        return numbers_text(term.params)
    if term.shape == "linear":
        products = [f"({numbers_text([slope])} * {name})" for slope, name in zip(term.params, inputs, strict=False)]
        return f"FUNCTION {' + '.join(products)} + ({numbers_text(term.params[-1:])})"
    if term.shape in ("gaussmf", "gauss2mf", "gbellmf"):  # jFuzzyLogic refuses a negative width
        roles = zip(term.params, SHAPES[term.shape].params.values(), strict=True)
        term = replace(term, params=tuple(value if role is Role.POSITION else abs(value) for value, role in roles))
    points = listed_points(term)
    is_upright = len(set(term.params)) < len(term.params)
    named = vocabulary.spelled(term, vocabulary.JFUZZYLOGIC) if term.height == 1 else None
    # A list of points has no vertical edges, while TRIAN and TRAPE do.
    if points and not (is_upright and named and list(term.params) == sorted(term.params)):
        return " ".join(f"({numbers_text([x])}, {numbers_text([y])})" for x, y in points)
    if term.shape == "dsigmf" and term.height == 1 and vocabulary.never_negative(term):
        return f"DSIGM {numbers_text(term.params)}"
    if term.shape == "cosinemf" and named:
        return f"COSINE {numbers_text([abs(term.params[1]) / 2, term.params[0]])}"
    if term.shape == "gauss2mf" and term.params[1] > term.params[3]:
        return None
    return named and f"{named[0]} {numbers_text(named[1])}"


def _span(variable: Variable) -> str:
    return " .. ".join(numbers_text([end]) for end in variable.range)


def _block(fis: FIS, names: list[str], losses: list[Loss]) -> Iterator[str]:
    fis = without_clipping(fis, losses)
    first = len(fis.inputs)
    output_dips = [term for each in fis.outputs for term in each.terms if _is_dip(term)]  # a conclusion has no NOT
    sheet = Sheet(fis, lambda term: term not in output_dips and bool(_spelling(term, names[:first])), [1.0], losses)
    labels = [usable_names(["not_" * _is_dip(t) + t.name for t in terms], "t", _RESERVED) for terms in sheet.terms]
    yield from ("", "VAR_INPUT")
    yield from (f"    {name} : REAL; (* RANGE({_span(each)}) *)" for name, each in zip(names, fis.inputs, strict=False))
    yield from ("END_VAR", "", "VAR_OUTPUT", *(f"    {name} : REAL;" for name in names[first:]), "END_VAR")
    for at, (name, variable) in enumerate(zip(names, fis.inputs + fis.outputs, strict=True)):
        keyword = "FUZZIFY" if at < first else "DEFUZZIFY"
        yield from ("", f"{keyword} {name}")
        for label, term in zip(labels[at], sheet.terms[at], strict=True):
            yield f"    TERM {label} := {_spelling(term, names[:first])};"
        yield from _settings(fis, variable, losses) if at >= first else ()
        yield f"END_{keyword}"
    yield from _rule_blocks(fis, sheet, names, labels)


def _settings(fis: FIS, variable: Variable, losses: list[Loss]) -> Iterator[str]:
    method = by_place(fis, variable, losses)
    if fis.type == "mamdani" and fis.sampling != SAMPLING:
        losses.append(Loss("sampling", f"sampling at {fis.sampling or Sampling()}"))
    if method == "mom_first":
        losses.append(Loss("other", "the mean of only the first stretch of maxima (mom_first)"))
    if (
        fis.type == "sugeno"
        and fis.agg_method != "sum"
        and len({t.params for t in variable.terms}) < len(variable.terms)
    ):
        losses.append(Loss("other", f"two different singletons of {excerpt(variable.name)} at one place"))
    method = {"wtaver": "cogs", "mom_first": "mom"}.get(method, method)
    word = word_for(method, vocabulary.FCL_DEFUZZIFIERS, "defuzzifier")
    yield f"    METHOD : {'COGF' if any(term.shape == 'linear' for term in variable.terms) else word};"
    if variable.default != "nan":
        yield f"    DEFAULT := {numbers_text([variable.fallback])};"
    else:
        what = f"the default NaN of {excerpt(variable.name)}, for which jFuzzyLogic keeps the previous value"
        losses.append(Loss("nan", what))
    if variable.range[0] < variable.range[1]:  # jFuzzyLogic refuses a range with no width
        yield f"    RANGE := ({_span(variable)});"


def _text(condition: Any, statement: Callable[[Statement], str], layout: str = "({})") -> str:
    if isinstance(condition, Statement):
        return statement(condition)
    operation, parts = condition
    if operation == "not":
        return f"NOT ({_text(parts[0], statement, '{}')})"
    if operation not in OPERATORS:
        raise ModelError(f"it has no place for {excerpt(operation)}")
    texts = [statement(part) if type(part) is Statement else _text(part, statement) for part in parts]
    return layout.format((" AND " if operation in T_NORMS else " OR ").join(texts))


@cache
def _norm_for(operations: frozenset[str]) -> str | None:
    """The AND operator of the block for a rule that uses these operations; None if any will do."""
    used = operations.intersection(OPERATORS)
    for name in used:
        word_for(name, vocabulary.FCL_NORMS | vocabulary.FCL_CONORMS, "operator for AND or OR")
    norms = {name if name in T_NORMS else FCL_PARTNERS[name] for name in used}
    if len(norms) > 1:
        raise ModelError(f"its AND and OR come as a pair, so it cannot mix {' with '.join(sorted(used))}")
    return next(iter(norms), None)


def _rule_blocks(fis: FIS, sheet: Sheet, names: list[str], labels: list[list[str]]) -> Iterator[str]:
    """AND and OR come as a pair, so rules that need different pairs go in different blocks."""

    @cache
    def statement(said: Statement) -> str:
        is_negated = said.clause.negated != _is_dip(sheet.terms[said.input][said.clause.term])
        return f"{names[said.input]} IS {'NOT ' * is_negated}{labels[said.input][said.clause.term]}"

    own, first = usual_name(fis.and_method), len(fis.inputs)
    usual = own if own in vocabulary.FCL_NORMS.values() else "min"
    blocks: dict[str, list[str]] = {}
    for number, condition, conclusions, weight in sheet.lines:
        try:
            norm, text = _norm_for(operations_in(condition)) or usual, _text(condition, statement, "{}")
        except ModelError as error:
            raise ModelError(f"{error} in rule {number}") from None
        results = ", ".join([f"{names[first + at]} IS {labels[first + at][term]}" for at, term in conclusions])
        weighing = "" if weight == 1 else f" WITH {numbers_text([weight])}"
        blocks.setdefault(norm, []).append(f"IF {text} THEN {results}{weighing}")
    numbers = count(1)
    for position, (norm, rules) in enumerate(blocks.items(), 1):
        yield from ("", f"RULEBLOCK rules{position}")
        yield f"    AND : {word_for(norm, vocabulary.FCL_NORMS, 'AND operator')};"
        yield f"    OR : {word_for(FCL_PARTNERS[norm], vocabulary.FCL_CONORMS, 'OR operator')};"
        yield f"    ACT : {word_for(usual_name(fis.imp_method), {'MIN': 'min', 'PROD': 'prod'}, 'implication')};"
        yield f"    ACCU : {word_for(usual_name(fis.agg_method), vocabulary.FCL_ACCUMULATIONS, 'aggregation')};"
        yield from (f"    RULE {next(numbers)} : {rule};" for rule in rules)
        yield "END_RULEBLOCK"
