"""From a system to the text of an FLL file, which fuzzylite 6 to 8 read."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import lark
import numpy as np

from fistool.errors import FormatError, ModelError, excerpt, listing, suggestion
from fistool.formats.foreign_rules import HEDGES, Operators, RuleReader
from fistool.formats.importing import Draft, Signal, at_line, require_few, system_of
from fistool.formats.lowering import Line, Sheet, by_place, degrees, operations_in, stays_in_range, through_points
from fistool.formats.text_files import Loss, Written, plain_lines
from fistool.formats.vocabulary import (
    FLL_CONORMS,
    FLL_DEFUZZIFIERS,
    FLL_NORMS,
    FUZZYLITE,
    fuzzylite_term,
    listed_points,
    meaning,
    numbers_text,
    outputs_comment,
    reach,
    spelled,
    stated_outputs,
    usable_names,
    variable_names,
    word_for,
)
from fistool.model import FIS, Array, System, Term, Variable
from fistool.model.conditions import Compound, Condition, Statement, with_not_inward
from fistool.model.operators import MODIFIERS, S_NORMS, T_NORMS, usual_name
from fistool.model.parsing import Parser
from fistool.model.sampling import DEFAULT_SAMPLES, Sampling, checked_sampling
from fistool.model.shapes import EVERY_SHAPE, POLYLINE
from fistool.model.trees import port_variable

# From the text of one of fuzzylite's FLL files to a system, by grammars/fll.lark.


_VARIABLE_KEYS = ("description", "enabled", "range", "lock-range", "term")
_KEYS = {
    "engine": ("description",),
    "inputvariable": _VARIABLE_KEYS,
    "outputvariable": (*_VARIABLE_KEYS, "aggregation", "defuzzifier", "default", "lock-previous"),
    "ruleblock": ("description", "enabled", "conjunction", "disjunction", "implication", "activation", "rule"),
}
_OLD_KEYS = {"accumulation": "aggregation", "lock-valid": "lock-previous"}

#: Versions 5 and 6 always write the resolution. Later ones leave out their default.
_RESOLUTION, _RESOLUTION_IN_VERSION_5 = 1000, 200

_WORDING = {
    "HEAD": "'Engine:', 'InputVariable:', 'OutputVariable:' or 'RuleBlock:'",
    **dict.fromkeys(["KEY", "_TERM", "PLAIN_RULES", "PLAIN_LINES"], "a line 'key: value'"),
    "WORD": "a term's name and its shape",
    "TEXT": "a value",
    "_NL": "the end of the line",
}


class _Entry(NamedTuple):
    line: int
    key: str
    #: A run of rules is one entry, with a line for each.
    text: str


class _ToSections(lark.Transformer):
    start = list

    def section(self, parts: list[Any]) -> tuple[_Entry, list[_Entry]]:
        runs = (part if isinstance(part, list) else [part] for part in parts[2:])
        return self.setting(parts[:2]), list(chain.from_iterable(runs))

    def plain_rules(self, parts: list[Any]) -> _Entry:
        return _Entry(parts[0].line, "rule", re.sub(r"(?m)^ *rule: ", "", parts[0]))

    def plain_lines(self, parts: list[Any]) -> list[_Entry]:
        pairs = enumerate((text.split(":", 1) for text in parts[0].split("\n")), parts[0].line)
        return [_Entry(line, key.strip(), text.strip()) for line, (key, text) in pairs]

    def setting(self, parts: list[Any]) -> _Entry:
        key, text = parts
        return _Entry(key.line, key.lower(), (text or "").strip())

    def term(self, parts: list[Any]) -> _Entry:
        return _Entry(parts[0].line, "term", " ".join(filter(None, parts)))


@cache
def _parser() -> Parser:
    return Parser("fll.lark", _ToSections(), _WORDING)


def loads(text: str, source: str | None = None) -> System:
    sections = _parser().parse(plain_lines(text, source), source)
    rules = sum(entry.text.count("\n") + 1 for _, entries in sections for entry in entries if entry.key == "rule")
    require_few(sum(head.key.endswith("variable") for head, _ in sections), rules, source)
    return _Reader(sections, source).system(stated_outputs(text))


def _numbers(text: str, count: int | None = None) -> list[float]:
    try:
        numbers = list(map(float, text.split()))
        if count in (None, len(numbers)):
            return numbers
    except ValueError:
        pass
    expected = "a number" if count == 1 else f"{count or 'only'} numbers"
    raise ModelError(f"expected {expected}, found {excerpt(text)}")


def _is_true(entry: _Entry) -> bool:
    if entry.text.lower() not in ("true", "false"):
        raise ModelError(f"{entry.key}: expected true or false, found {excerpt(entry.text)}")
    return entry.text.lower() == "true"


def _operator(entry: _Entry, names: dict[str, str]) -> str | None:
    return None if entry.text.lower() in ("", "none") else meaning(entry.text, names, entry.key)


class _Reader:
    def __init__(self, sections: list[tuple[_Entry, list[_Entry]]], source: str | None) -> None:
        self._draft = Draft("Untitled", source)
        self._is_version_5 = any(entry.key in _OLD_KEYS for _, entries in sections for entry in entries)
        self._sections = [(head, [self._checked(head, each) for each in entries]) for head, entries in sections]
        self._input_count = sum(head.key == "inputvariable" for head, _ in sections)

    def _checked(self, head: _Entry, entry: _Entry) -> _Entry:
        key, known = _OLD_KEYS.get(entry.key, entry.key), _KEYS[head.key]
        if key not in known:
            cause = f"the key {excerpt(key)} is not known here{suggestion(key, known)}; expected {listing(known)}"
            raise FormatError(cause, self._draft.source, entry.line)
        return _Entry(entry.line, key, entry.text)

    def system(self, outputs: list[str] | None) -> System:
        draft = self._draft
        engines = [head for head, _ in self._sections if head.key == "engine"]
        if len(engines) > 1:
            raise FormatError("expected one Engine, found another", draft.source, engines[1].line)
        draft.name = (engines and engines[0].text) or draft.name
        for head, entries in self._sections:
            if head.key.endswith("variable"):
                draft.signals.append(signal := Signal(head.text, head.line, head.key == "outputvariable"))
                signal.default = "nan" if signal.is_output else None
                for entry in entries:
                    with at_line(draft.source, entry.line):
                        self._set(signal, entry)
        _with_matlabs_ranges([each for each in draft.signals if each.sampling == (DEFAULT_SAMPLES, "middles")])
        rules = RuleReader(draft, "fuzzylite")
        for head, entries in self._sections:
            if head.key == "ruleblock":
                self._read_block(entries, rules)
        for signal in draft.signals:
            self._finish(signal)
        with at_line(draft.source, None):
            return system_of(draft, outputs)

    def _set(self, signal: Signal, entry: _Entry) -> None:
        match entry.key:
            case "term":
                name, shape, *rest = entry.text.split(maxsplit=2)
                numbers = [] if shape == "Function" else _numbers("".join(rest))
                signal.terms.append(fuzzylite_term(name, shape, numbers, self._input_count))
                signal.reach += reach(signal.terms[-1])
            case "range":
                low, high = _numbers(entry.text, 2)
                signal.range = low, high
            case "lock-range":
                signal.clip = _is_true(entry)
            case "enabled":
                signal.is_enabled = _is_true(entry)
                if signal.is_output and not signal.is_enabled:
                    raise ModelError(f"the output {excerpt(signal.name)} is not enabled: enable it, or delete it")
            case "lock-previous" if _is_true(entry):
                raise ModelError(
                    f"the output {excerpt(signal.name)} keeps its previous value, which fistool never does"
                )
            case "default":
                (signal.default,) = _numbers(entry.text, 1)
            case "aggregation":
                signal.aggregation = _operator(entry, FLL_CONORMS)
            case "defuzzifier" if entry.text.lower() not in ("", "none"):
                self._set_defuzzifier(signal, *entry.text.split(maxsplit=1))

    def _set_defuzzifier(self, signal: Signal, word: str, detail: str = "") -> None:
        signal.method = meaning(word, FLL_DEFUZZIFIERS, "defuzzifier")
        if signal.method in ("cogs", "wtsum"):
            if detail.lower() not in ("", "automatic", "takagisugeno"):
                raise ModelError(f"{excerpt(detail)} inference is not supported; expected TakagiSugeno or Automatic")
            return
        if signal.method == "mom_first" and not detail and not self._is_version_5:
            signal.method = "mom"  # as in version 8
        count = _numbers(detail, 1)[0] if detail else _RESOLUTION_IN_VERSION_5 if self._is_version_5 else _RESOLUTION
        signal.sampling = checked_sampling((int(count) if float(count).is_integer() else count, "middles"))

    def _read_block(self, entries: list[_Entry], rules: RuleReader) -> None:
        operators, is_enabled = Operators(), True
        for entry in entries:
            with at_line(self._draft.source, entry.line):
                if entry.key == "enabled":
                    is_enabled = _is_true(entry)
                elif entry.key in ("conjunction", "disjunction", "implication"):
                    names = FLL_CONORMS if entry.key == "disjunction" else FLL_NORMS
                    setattr(operators, entry.key, _operator(entry, names))
                elif entry.key == "activation" and entry.text in FLL_NORMS:  # version 5's name for the implication
                    operators.implication = FLL_NORMS[entry.text]
                elif entry.key == "activation" and entry.text.lower() not in ("", "none", "general"):
                    raise ModelError(f"the activation method {excerpt(entry.text)} is not supported; expected General")
        self._draft.declared += filter(None, [operators.conjunction, operators.disjunction])
        for entry in (each for each in entries if each.key == "rule" and is_enabled):
            for line, text in enumerate(entry.text.split("\n"), entry.line):
                rules.read(text, line, operators)

    def _finish(self, signal: Signal) -> None:
        source, name = self._draft.source, excerpt(signal.name)
        if signal.sampling and not all(map(math.isfinite, signal.range)):
            raise FormatError(f"the output {name} needs a finite range to be defuzzified on", source, signal.line)
        samples = signal.sampling.points(*signal.range) if signal.sampling else ()
        for term in (term for term in signal.terms if term.shape == POLYLINE):
            uprights = [a for a, b in pairwise(term.corners) if a == b]
            if np.isin(uprights, samples).any():
                cause = (
                    f"term {excerpt(term.name)} of {name} has an upright edge on a sample point, where fuzzylite's"
                    " degree hangs on rounding and fistool's is the top of the edge: change the resolution by one"
                )
                self._draft.warn(cause, signal.line)
                break
        if signal.method in ("cogs", "wtsum"):
            terms = [each.clause for each in self._draft.conclusions if each.output is signal]
            if signal.aggregation not in (None, "sum") and len(set(terms)) < len(terms) and not self._is_version_5:
                cause = (
                    f"every rule for {name} is weighed, as in fuzzylite 6; versions 7 and 8 first aggregate the rules"
                    f" of each term, as the defuzzifier 'cogs' does with the aggregation {signal.aggregation!r}"
                )
                self._draft.warn(cause, signal.line)
            signal.aggregation = "sum"


def _digits(ranges: list[tuple[float, float]]) -> int:
    """How many significant digits these take."""
    return sum(len(f"{abs(end):.14e}"[:16].replace(".", "").rstrip("0")) for ends in ranges for end in ends)


def _with_matlabs_ranges(outputs: list[Signal]) -> None:
    """The middles of 101 cells are MATLAB's points on a narrower range. If that is the rounder one, it was meant."""
    narrowed = []
    for output in outputs:
        first, last = Sampling(DEFAULT_SAMPLES, "middles").span(*output.range)
        if not 0 < last - first < math.inf:
            return
        digits = 13 - math.ceil(math.log10(max(abs(first), abs(last))))
        narrowed.append((round(first, digits) + 0.0, round(last, digits) + 0.0))
    if _digits(narrowed) < _digits([output.range for output in outputs]):
        for output, ends in zip(outputs, narrowed, strict=True):
            output.range, output.sampling = ends, None


# The rule blocks of an FLL file that is being written.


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


#: fuzzylite takes these for its keywords and functions wherever they stand in a rule.
_FUNCTIONS = "abs acos asin atan ceil cos cosh exp fabs floor log log10 log1p round sin sinh sqrt tan tanh acosh asinh"
_MORE_FUNCTIONS = "atanh atan2 fmod pow min max gt ge eq neq le lt pi"
_RESERVED = {*HEDGES, *f"if is then and or with any {_FUNCTIONS} {_MORE_FUNCTIONS}".split()}

#: The defuzzifiers that fuzzylite computes otherwise.
_DIFFERENT = {
    "mom": "MATLAB's mom, since fuzzylite 6 takes the mean of only the first stretch of maxima",
    "bisector": "MATLAB's bisector, since fuzzylite's lies up to one sample's step from it",
}


def write(system: System) -> Written:
    """A tree fits if its members only share inputs: each becomes some outputs with their own rule blocks."""
    wiring, members, losses = system.wiring, system.systems, list[Loss]()
    count = wiring.input_count
    if max(map(max, wiring.sources)) >= count or len(wiring.outputs) < len(wiring.ports) - count:
        raise ModelError("it has no place for a tree's inner outputs: write .fcl or .fistree, or each member")
    variables = [port_variable(members, port) for port in wiring.ports]
    names = variable_names([each.name for each in variables], _RESERVED)
    sheets = [Sheet(fis, lambda term: _spelling(term) is not None, POWERS, losses) for fis in members]
    input_terms = _input_terms(system, sheets, variables)
    lines = [f"Engine: {system.name.replace('#', '').strip()}"]
    labels = {at: usable_names([term.name for term in own], "t", _RESERVED) for at, own in input_terms.items()}
    for at in range(count):
        lines += [f"InputVariable: {names[at]}", *_variable_lines(variables[at].range, variables[at].clip)]
        lines += map(_term_line, labels[at], input_terms[at])
    outputs: dict[int, list[str]] = {}
    blocks: list[str] = []
    for member, (fis, sheet, sources) in enumerate(zip(members, sheets, wiring.sources, strict=True)):
        words = []
        for at, terms in zip(sources, sheet.terms, strict=False):
            shared = input_terms[at]
            words.append((names[at], labels[at] if terms == shared else [labels[at][shared.index(t)] for t in terms]))
        aggregation = _aggregation(fis, sheet, losses)
        for output, signal in enumerate(wiring.results(member)):
            terms = [_widened(term, sources, count) for term in sheet.terms[len(sources) + output]]
            words.append((names[signal], usable_names([term.name for term in terms], "t", _RESERVED)))
            ends = fis.outputs[output].range
            if fis.type == "mamdani":
                ends, terms = _sampled_alike(ends, terms, fis.sampling or Sampling())
            settings = _output_lines(fis, output, ends, aggregation, losses)
            outputs[signal] = [f"OutputVariable: {names[signal]}", *settings, *map(_term_line, words[-1][1], terms)]
        blocks += rule_blocks(fis, sheet, words, aggregation, losses)
    shown = [names[signal] for signal in (*range(count), *wiring.outputs)]
    lines += (line for signal in wiring.outputs for line in outputs[signal])
    if len(members) > 1:
        blocks.append(f"# {outputs_comment(shown[count:])}")
    return Written("\n".join([*lines, *blocks, ""]), losses, shown)


def _input_terms(system: System, sheets: list[Sheet], variables: list[Variable]) -> dict[int, list[Term]]:
    """For each input, the terms of all the members that read it."""
    input_terms: dict[int, list[Term]] = {}
    for fis, sheet, sources in zip(system.systems, sheets, system.wiring.sources, strict=True):
        for variable, terms, signal in zip(fis.inputs, sheet.terms, sources, strict=False):
            if replace(variable, name=variables[signal].name, terms=()) != replace(variables[signal], terms=()):
                raise ModelError(f"the members give the input {excerpt(variable.name)} different ranges or clipping")
            known = input_terms.setdefault(signal, [])
            known += [term for term in terms if term not in known] if known else terms
    return input_terms


def _spelling(term: Term) -> tuple[str, list[float]] | None:
    """fuzzylite's name and parameters for a term, or None if it has no such shape."""
    shape, p = term.shape, list(term.params)
    if shape in ("constant", "linear"):
        return shape.capitalize(), p
    if shape == POLYLINE:
        return "Discrete", [number for point in listed_points(replace(term, height=1.0)) for number in point]
    if shape in ("smf", "zmf", "linsmf", "linzmf") and p[0] >= p[1]:
        edge = math.nextafter(p[0], -math.inf) if shape == "linzmf" else (p[0] + p[1]) / 2
        return "Binary", [edge, math.inf if "s" in shape else -math.inf]
    if shape in ("linsmf", "linzmf"):
        return "Ramp", p if shape == "linsmf" else p[::-1]
    if (shape == "trapmf" and p[1] > p[2]) or (shape == "pimf" and (p[0] > p[1] or p[2] > p[3])):
        return None
    return spelled(term, FUZZYLITE)


def _term_line(label: str, term: Term) -> str:
    kind, numbers = _spelling(term) or ("", [])
    return f"  term: {label} {kind} {numbers_text(numbers + [term.height] * (term.height != 1))}"


def _widened(term: Term, sources: tuple[int, ...], count: int) -> Term:
    """A linear term, with a slope for each input of the whole tree."""
    if term.shape != "linear" or sources == tuple(range(count)):
        return term
    slopes = [0.0] * count
    for signal, slope in zip(sources, term.params, strict=False):
        slopes[signal] += slope
    return replace(term, params=(*slopes, term.params[-1]))


def _variable_lines(ends: tuple[float, float], is_locked: bool) -> list[str]:
    return ["  enabled: true", f"  range: {numbers_text(ends)}", f"  lock-range: {str(is_locked).lower()}"]


def _aggregation(fis: FIS, sheet: Sheet, losses: list[Loss]) -> str:
    """The word for an output's aggregation. For cogs, the rules of each term are merged so that none is needed."""
    name = usual_name(fis.agg_method)
    word = word_for(name, FLL_CONORMS, "aggregation")
    if fis.type == "mamdani":
        return word
    if name == "sum" or sheet.merge_by_term(name):
        return "none"
    losses.append(Loss("other", "cogs with weighted rules, which only fuzzylite 7 and later aggregate by term"))
    return word


def _middles(low: float, high: float, count: int) -> Array:
    """fuzzylite's samples, to the last bit."""
    return low + (np.arange(count) + 0.5) * ((high - low) / count)


def _sampled_alike(
    ends: tuple[float, float], terms: list[Term], sampling: Sampling
) -> tuple[tuple[float, float], list[Term]]:
    """An output's range and terms such that fuzzylite, which samples the middles of cells, finds the same degrees.

    Its samples are ours but for rounding. That matters on a vertical edge, since pyfuzzylite compares exactly.
    """
    (low, high), ours = ends, sampling.points(*ends)

    def differs(term: Term) -> bool:
        return not np.allclose(degrees(term, _middles(low, high, len(ours))), degrees(term, ours), rtol=0, atol=1e-6)

    if sampling.at != "middles":
        first, last = sampling.span(low, high)
        half = (last - first) / (sampling.samples - 1) / 2
        low, high = (float(f"{end:.15g}") for end in (first - half, last + half))
        if any(map(differs, terms)):  # mostly a shoulder at an end of the range, so those samples move inward
            margin = 2 * math.ulp(max(abs(low), abs(high)))
            low, high = first - half + margin, last + half - margin
    return (low, high), [through_points(t.name, ours, degrees(t, ours)) if differs(t) else t for t in terms]


def _output_lines(
    fis: FIS, output: int, ends: tuple[float, float], aggregation: str, losses: list[Loss]
) -> Iterator[str]:
    variable = fis.outputs[output]
    (low, high), is_locked = ends, variable.clip and not stays_in_range(fis, output)
    if fis.type == "sugeno":
        defuzzifier = f"Weighted{'Sum' if fis.defuzz_method == 'wtsum' else 'Average'} TakagiSugeno"
    else:
        sampling = fis.sampling or Sampling()
        points = sampling.points(*variable.range)
        for term in (term for term in variable.terms if not degrees(term, points).any()):
            what = (
                f"term {excerpt(term.name)} of {excerpt(variable.name)}, which misses every sample and gives NaN there"
            )
            losses.append(Loss("default", what))
        method = by_place(fis, variable, losses)
        if method in _DIFFERENT:
            losses.append(Loss("other", _DIFFERENT[method]))
        word = word_for("mom_first" if method == "mom" else method, FLL_DEFUZZIFIERS, "defuzzifier")
        defuzzifier = f"{word} {sampling.samples}"
    if is_locked and (variable.fallback < low or variable.fallback > high):
        losses.append(Loss("default", f"the default of {excerpt(variable.name)}, which is outside its clipped range"))
    yield from _variable_lines((low, high), is_locked)
    yield from (f"  aggregation: {aggregation}", f"  defuzzifier: {defuzzifier}")
    yield from (f"  default: {numbers_text([variable.fallback])}", "  lock-previous: false")
