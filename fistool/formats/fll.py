"""Reading and writing fuzzylite's FLL files. Versions 5 to 8 are read, and what is written suits 6 to 8."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Any

import lark
import numpy as np

from fistool.errors import FormatError, ModelError, excerpt, listing, suggestion
from fistool.formats.foreign_rules import HEDGES, ForeignRuleReader, Operators
from fistool.formats.importing import ParsedSystem, ParsedVariable, at_line, require_within_limits, system_of
from fistool.formats.lowering import (
    LoweredRule,
    LoweredSystem,
    condition_text,
    degrees,
    operations_in,
    positional_defuzzifier,
    stays_in_range,
    through_points,
)
from fistool.formats.text_files import Limitation, Section, SettingLine, Written, flat_entries, plain_lines
from fistool.formats.vocabulary import (
    FLL_CONORMS,
    FLL_DEFUZZIFIERS,
    FLL_NORMS,
    FUZZYLITE,
    extent,
    foreign_shape,
    fuzzylite_term,
    is_true,
    listed_points,
    model_name,
    numbers_text,
    outputs_comment,
    parse_number,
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


class _FllTransformer(lark.Transformer):
    """Builds sections of SettingLines. A run of rules is a single one, whose value has a line for each rule."""

    start = list

    def section(self, parts: list[Any]) -> Section:
        return Section(*self.setting(parts[:2]), list(flat_entries(parts[2:])))

    def plain_rules(self, parts: list[Any]) -> SettingLine:
        return SettingLine(parts[0].line, "rule", re.sub(r"(?m)^ *rule: ", "", parts[0]))

    def plain_lines(self, parts: list[Any]) -> Iterator[SettingLine]:
        for line, text in enumerate(parts[0].split("\n"), parts[0].line):
            key, _, value = text.partition(":")
            yield SettingLine(line, key.strip(), value.strip())

    def setting(self, parts: list[Any]) -> SettingLine:
        key, text = parts
        return SettingLine(key.line, key.lower(), (text or "").strip())

    def term(self, parts: list[Any]) -> SettingLine:
        return SettingLine(parts[0].line, "term", " ".join(filter(None, parts)))


@cache
def _parser() -> Parser:
    return Parser("fll.lark", _FllTransformer(), _WORDING)


def loads(text: str, source: str | None = None) -> System:
    sections = _parser().parse(plain_lines(text, source), source)
    rules = sum(entry.value.count("\n") + 1 for each in sections for entry in each.entries if entry.key == "rule")
    require_within_limits(sum(each.kind.endswith("variable") for each in sections), rules, source)
    return _FllReader(sections, source).system(stated_outputs(text))


def _numbers(text: str, count: int | None = None) -> list[float]:
    numbers = list(map(parse_number, text.split()))
    if count not in (None, len(numbers)):
        raise ModelError(f"expected {'a number' if count == 1 else f'{count} numbers'}, found {excerpt(text)}")
    return numbers


def _operator(entry: SettingLine, names: dict[str, str]) -> str | None:
    return None if entry.value.lower() in ("", "none") else model_name(entry.value, names, entry.key)


class _FllReader:
    def __init__(self, sections: list[Section], source: str | None) -> None:
        self._parsed = ParsedSystem("Untitled", source)
        self._is_version_5 = any(entry.key in _OLD_KEYS for each in sections for entry in each.entries)
        self._sections = [each._replace(entries=list(self._checked_entries(each))) for each in sections]
        self._input_count = sum(each.kind == "inputvariable" for each in sections)

    def _checked_entries(self, section: Section) -> Iterator[SettingLine]:
        """The section's entries, with version 5's keys renamed. Refuses an unknown key."""
        known = _KEYS[section.kind]
        for line, written, value in section.entries:
            key = _OLD_KEYS.get(written, written)
            if key not in known:
                cause = f"the key {excerpt(key)} is not known here{suggestion(key, known)}; expected {listing(known)}"
                raise FormatError(cause, self._parsed.source, line)
            yield SettingLine(line, key, value)

    def system(self, outputs: list[str] | None) -> System:
        parsed = self._parsed
        engines = [each for each in self._sections if each.kind == "engine"]
        if len(engines) > 1:
            raise FormatError("expected one Engine, found another", parsed.source, engines[1].line)
        if engines and engines[0].header:
            parsed.name = engines[0].header
        for line, kind, name, entries in self._sections:
            if kind.endswith("variable"):
                is_output = kind == "outputvariable"
                variable = ParsedVariable(name, line, is_output, default="nan" if is_output else None)
                parsed.variables.append(variable)
                for entry in entries:
                    with at_line(parsed.source, entry.line):
                        self._set(variable, entry)
        _restore_matlab_ranges([each for each in parsed.variables if each.sampling == (DEFAULT_SAMPLES, "middles")])
        rules = ForeignRuleReader(parsed, "fuzzylite")
        for section in self._sections:
            if section.kind == "ruleblock":
                self._read_block(section.entries, rules)
        for variable in parsed.variables:
            if variable.sampling:
                self._check_samples(variable, variable.sampling)
            if variable.method in ("cogs", "wtsum"):
                self._weigh_every_rule(variable)
        with at_line(parsed.source, None):
            return system_of(parsed, outputs)

    def _set(self, variable: ParsedVariable, entry: SettingLine) -> None:
        match entry.key:
            case "term":
                name, shape, *rest = entry.value.split(maxsplit=2)
                numbers = [] if shape == "Function" else _numbers("".join(rest))
                variable.terms.append(fuzzylite_term(name, shape, numbers, self._input_count))
                variable.extent += extent(variable.terms[-1])
            case "range":
                low, high = _numbers(entry.value, 2)
                variable.range = low, high
            case "lock-range":
                variable.clip = is_true(entry.value, entry.key)
            case "enabled":
                variable.is_enabled = is_true(entry.value, entry.key)
                if variable.is_output and not variable.is_enabled:
                    raise ModelError(f"the output {excerpt(variable.name)} is not enabled: enable it, or delete it")
            case "lock-previous" if is_true(entry.value, entry.key):
                raise ModelError(
                    f"the output {excerpt(variable.name)} keeps its previous value, which fistool never does"
                )
            case "default":
                (variable.default,) = _numbers(entry.value, 1)
            case "aggregation":
                variable.aggregation = _operator(entry, FLL_CONORMS)
            case "defuzzifier" if entry.value.lower() not in ("", "none"):
                self._set_defuzzifier(variable, *entry.value.split(maxsplit=1))

    def _set_defuzzifier(self, variable: ParsedVariable, word: str, detail: str = "") -> None:
        variable.method = model_name(word, FLL_DEFUZZIFIERS, "defuzzifier")
        if variable.method in ("cogs", "wtsum"):
            if detail.lower() not in ("", "automatic", "takagisugeno"):
                raise ModelError(f"{excerpt(detail)} inference is not supported; expected TakagiSugeno or Automatic")
            return
        if variable.method == "mom_first" and not detail and not self._is_version_5:
            variable.method = "mom"  # as in version 8
        default = _RESOLUTION_IN_VERSION_5 if self._is_version_5 else _RESOLUTION
        count = _numbers(detail, 1)[0] if detail else default
        variable.sampling = checked_sampling((int(count) if float(count).is_integer() else count, "middles"))

    def _read_block(self, entries: list[SettingLine], rules: ForeignRuleReader) -> None:
        operators, is_enabled = Operators(), True
        for entry in entries:
            with at_line(self._parsed.source, entry.line):
                if entry.key == "enabled":
                    is_enabled = is_true(entry.value, entry.key)
                elif entry.key in ("conjunction", "disjunction", "implication"):
                    names = FLL_CONORMS if entry.key == "disjunction" else FLL_NORMS
                    setattr(operators, entry.key, _operator(entry, names))
                elif entry.key == "activation" and entry.value in FLL_NORMS:  # version 5's name for the implication
                    operators.implication = FLL_NORMS[entry.value]
                elif entry.key == "activation" and entry.value.lower() not in ("", "none", "general"):
                    raise ModelError(f"the activation method {excerpt(entry.value)} is not supported; expected General")
        self._parsed.declared += filter(None, [operators.conjunction, operators.disjunction])
        for entry in entries:
            if entry.key == "rule" and is_enabled:
                for line, text in enumerate(entry.value.split("\n"), entry.line):
                    rules.read(text, line, operators)

    def _check_samples(self, output: ParsedVariable, sampling: Sampling) -> None:
        name = excerpt(output.name)
        if not all(map(math.isfinite, output.range)):
            cause = f"the output {name} needs a finite range to be defuzzified on"
            raise FormatError(cause, self._parsed.source, output.line)
        samples = sampling.points(*output.range)
        for term in output.terms:
            if term.shape == POLYLINE and np.isin([a for a, b in pairwise(term.corners) if a == b], samples).any():
                cause = (
                    f"term {excerpt(term.name)} of {name} has a vertical edge on a sample point, where fuzzylite's"
                    " degree depends on rounding and fistool's is the top of the edge: change the resolution by one"
                )
                self._parsed.warn(cause, output.line)
                return

    def _weigh_every_rule(self, output: ParsedVariable) -> None:
        """fuzzylite 6 ignores the aggregation of a weighted output. Warn where later versions would differ."""
        terms = [each.clause for each in self._parsed.conclusions if each.output is output]
        if output.aggregation not in (None, "sum") and len(set(terms)) < len(terms) and not self._is_version_5:
            cause = (
                f"every rule for {excerpt(output.name)} is weighed, as in fuzzylite 6; versions 7 and 8 first aggregate"
                f" the rules of each term, as the defuzzifier 'cogs' does with the aggregation {output.aggregation!r}"
            )
            self._parsed.warn(cause, output.line)
        output.aggregation = "sum"


def _digits(ranges: list[tuple[float, float]]) -> int:
    """The total number of significant digits in the ends of these ranges."""
    return sum(len(f"{abs(end):.14e}"[:16].replace(".", "").rstrip("0")) for ends in ranges for end in ends)


def _restore_matlab_ranges(outputs: list[ParsedVariable]) -> None:
    """Undo the widening by which `write` makes the middles of 101 cells fall on MATLAB's sample points.

    A file is taken to be widened if the narrower ranges have rounder ends.
    """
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


# Writing

#: The powers that fuzzylite's hedges can spell.
_POWERS = {1.0: [], 0.5: ["somewhat"], 2.0: ["very"], 4.0: ["very"] * 2, 8.0: ["very"] * 3}
_HEDGE_WORDS = {own: word for word, own in HEDGES.items()}

#: The shapes that never reach 0, so that a rule may fire very faintly.
_TAILED = {name for name, shape in EVERY_SHAPE.items() if shape.log_formula} | {"dsigposmf"}
_WEIGHT_FACTOR = 1e280

#: Each input and then each output as the file calls it, with its terms.
_Labels = list[tuple[str, list[str]]]


def write(system: System) -> Written:
    """The FLL file for a system, or for a tree whose members only share inputs. Each has its own rule blocks."""
    wiring, members, limitations = system.wiring, system.systems, list[Limitation]()
    count = wiring.input_count
    if max(map(max, wiring.sources)) >= count or len(wiring.outputs) < len(wiring.ports) - count:
        raise ModelError("it has no place for a tree's inner outputs: write .fcl or .fistree, or each member")
    variables = [port_variable(members, port) for port in wiring.ports]
    names = variable_names([each.name for each in variables], _RESERVED)
    lowered_members = [
        LoweredSystem(fis, lambda term: _spelling(term) is not None, _POWERS, limitations) for fis in members
    ]
    input_terms = _input_terms(system, lowered_members, variables)
    lines = [f"Engine: {system.name.replace('#', '').strip()}"]
    labels = {at: usable_names([term.name for term in own], "t", _RESERVED) for at, own in input_terms.items()}
    for at in range(count):
        lines += [f"InputVariable: {names[at]}", *_variable_lines(variables[at].range, variables[at].clip)]
        lines += map(_term_line, labels[at], input_terms[at])
    outputs: dict[int, list[str]] = {}
    blocks: list[str] = []
    for member, (fis, lowered, sources) in enumerate(zip(members, lowered_members, wiring.sources, strict=True)):
        words = []
        for at, terms in zip(sources, lowered.terms, strict=False):
            shared = input_terms[at]
            words.append((names[at], labels[at] if terms == shared else [labels[at][shared.index(t)] for t in terms]))
        aggregation = _aggregation(fis, lowered, limitations)
        for output, signal in enumerate(wiring.results(member)):
            terms = [_widened(term, sources, count) for term in lowered.terms[len(sources) + output]]
            words.append((names[signal], usable_names([term.name for term in terms], "t", _RESERVED)))
            ends = fis.outputs[output].range
            if fis.type == "mamdani":
                ends, terms = _match_sampling(ends, terms, fis.sampling or Sampling())
            settings = _output_lines(fis, output, ends, aggregation, limitations)
            outputs[signal] = [f"OutputVariable: {names[signal]}", *settings, *map(_term_line, words[-1][1], terms)]
        blocks += _rule_blocks(fis, lowered, words, aggregation, limitations)
    shown = [names[signal] for signal in (*range(count), *wiring.outputs)]
    lines += (line for signal in wiring.outputs for line in outputs[signal])
    if len(members) > 1:
        blocks.append(f"# {outputs_comment(shown[count:])}")
    return Written("\n".join([*lines, *blocks, ""]), limitations, shown)


def _input_terms(
    system: System, lowered_members: list[LoweredSystem], variables: list[Variable]
) -> dict[int, list[Term]]:
    """For each input, the terms of all the members that read it."""
    input_terms: dict[int, list[Term]] = {}
    for fis, lowered, sources in zip(system.systems, lowered_members, system.wiring.sources, strict=True):
        for variable, terms, signal in zip(fis.inputs, lowered.terms, sources, strict=False):
            if replace(variable, name=variables[signal].name, terms=()) != replace(variables[signal], terms=()):
                raise ModelError(f"the members give the input {excerpt(variable.name)} different ranges or clipping")
            known = input_terms.setdefault(signal, [])
            known += [term for term in terms if term not in known] if known else terms
    return input_terms


def _rule_blocks(
    fis: FIS, lowered: LoweredSystem, words: _Labels, aggregation: str, limitations: list[Limitation]
) -> Iterator[str]:
    """One block for each pair of operators that the rules need, which is nearly always the system's own pair."""
    own = usual_name(fis.and_method), usual_name(fis.or_method)
    factor = _weight_factor(fis, lowered, aggregation, limitations)
    statement, outcome = cache(partial(_statement, words)), cache(partial(_outcome, words[len(fis.inputs) :], factor))
    blocks: dict[tuple[str, ...], list[str]] = {own: []}
    for rule in lowered.rules:
        condition, hedges, operations = _split_outer_hedges(rule)
        try:
            pair, text = _operators(operations, own), condition_text(condition, statement, " and ", " or ")
        except ModelError as error:
            raise ModelError(f"{error} in rule {rule.number}") from None
        blocks.setdefault(pair, []).append(f"  rule: if {text} then {outcome(rule.conclusions, hedges, rule.weight)}")
    implication = word_for(usual_name(fis.imp_method), FLL_NORMS, "implication") if fis.type == "mamdani" else "none"
    for (conjunction, disjunction), rules in blocks.items():
        if rules or len(blocks) == 1:
            yield from ("RuleBlock: rules", "  enabled: true")
            if factor != 1:
                yield f"  # Weights times {factor:g} keep the mean, and no rule is too faint for fuzzylite."
            yield f"  conjunction: {word_for(conjunction, FLL_NORMS, 'AND operator')}"
            yield f"  disjunction: {word_for(disjunction, FLL_CONORMS, 'OR operator')}"
            yield from (f"  implication: {implication}", "  activation: General", *rules)


def _weight_factor(fis: FIS, lowered: LoweredSystem, aggregation: str, limitations: list[Limitation]) -> float:
    """A factor for every weight that keeps weak rules alive, as fuzzylite 6 ignores strengths under 1e-6."""
    if not any(term.shape in _TAILED for variable in fis.inputs for term in variable.terms):
        return 1.0
    is_mean = fis.defuzz_method in ("wtaver", "cogs") and aggregation == "none"
    if is_mean and not any(_split_outer_hedges(rule)[1] for rule in lowered.rules):
        return _WEIGHT_FACTOR
    limitations.append(Limitation("faint", "rules that fire under 1e-6, which fuzzylite 6 ignores"))
    return 1.0


@lru_cache(maxsize=256)
def _operators(operations: frozenset[str], own: tuple[str, str]) -> tuple[str, ...]:
    """The AND and the OR among a rule's operations, or the system's own where it has none."""
    norms, conorms = operations.intersection(T_NORMS), operations.intersection(S_NORMS)
    if len(norms) > 1 or len(conorms) > 1:
        raise ModelError("it has no place for two different operators for AND, or for OR,")
    return *(norms or own[:1]), *(conorms or own[1:])


def _strip_hedges(condition: Condition) -> tuple[Condition, tuple[str, ...]]:
    """The condition without the hedges around it, and fuzzylite's words for those hedges."""
    hedges: tuple[str, ...] = ()
    while isinstance(condition, Compound) and condition.operation in MODIFIERS:
        hedges += (_HEDGE_WORDS[condition.operation],)
        (condition,) = condition.parts
    return condition, hedges


def _split_outer_hedges(rule: LoweredRule) -> tuple[Condition, tuple[str, ...], frozenset[str]]:
    """The condition, the hedges around it that fuzzylite writes on the conclusion, and the operations left."""
    used = operations_in(rule.condition)
    if used.isdisjoint(_HEDGE_WORDS):
        return rule.condition, (), used
    condition = with_not_inward(rule.condition)
    inner, hedges = _strip_hedges(condition)
    # A rule of strength 0 never reaches a "not" on its conclusion.
    can_move = "not" not in hedges and (rule.weight == 1 or {"very", "somewhat"}.issuperset(hedges))
    if not (can_move and isinstance(inner, Compound)):
        inner, hedges = condition, ()
    return inner, hedges, operations_in(inner)


def _statement(words: _Labels, part: Condition) -> str:
    inner, hedges = _strip_hedges(part)
    if not isinstance(inner, Statement):
        raise ModelError(f"it has no place for the {excerpt(hedges[0])} around brackets")
    (name, labels), (term, negated, power) = words[inner.input], inner.clause
    return " ".join([name, "is", *hedges, *(["not"] if negated else []), *_POWERS[power], labels[term]])


def _outcome(
    outputs: _Labels, factor: float, conclusions: tuple[tuple[int, int], ...], hedges: tuple[str, ...], weight: float
) -> str:
    """What follows "then". A hedge on the first conclusion also holds for those after it, and for the weight."""
    results = " and ".join(f"{outputs[at][0]} is {outputs[at][1][term]}" for at, term in conclusions)
    results = results.replace(" is ", " ".join([" is", *hedges, ""]), 1)
    weight = factor * weight ** (1 / math.prod(2 if each == "very" else 0.5 for each in hedges))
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
    return foreign_shape(term, FUZZYLITE)


def _term_line(label: str, term: Term) -> str:
    kind, numbers = _spelling(term) or ("", [])
    return f"  term: {label} {kind} {numbers_text(numbers if term.height == 1 else [*numbers, term.height])}"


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


def _aggregation(fis: FIS, lowered: LoweredSystem, limitations: list[Limitation]) -> str:
    """The word for an output's aggregation. For cogs, the rules of each term are merged so that none is needed."""
    name = usual_name(fis.agg_method)
    word = word_for(name, FLL_CONORMS, "aggregation")
    if fis.type == "mamdani":
        return word
    if name == "sum" or lowered.merge_by_term(name):
        return "none"
    limitations.append(
        Limitation("other", "cogs with weighted rules, which only fuzzylite 7 and later aggregate by term")
    )
    return word


def _middles(low: float, high: float, count: int) -> Array:
    """fuzzylite's samples, to the last bit."""
    return low + (np.arange(count) + 0.5) * ((high - low) / count)


def _match_sampling(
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
    fis: FIS, output: int, ends: tuple[float, float], aggregation: str, limitations: list[Limitation]
) -> Iterator[str]:
    variable = fis.outputs[output]
    (low, high), is_locked = ends, variable.clip and not stays_in_range(fis, output)
    if fis.type == "sugeno":
        defuzzifier = f"Weighted{'Sum' if fis.defuzz_method == 'wtsum' else 'Average'} TakagiSugeno"
    else:
        sampling = fis.sampling or Sampling()
        points = sampling.points(*variable.range)
        for term in variable.terms:
            if not degrees(term, points).any():
                what = f"term {excerpt(term.name)} of {excerpt(variable.name)}, which misses every sample"
                limitations.append(Limitation("default", f"{what} and gives NaN there"))
        method = positional_defuzzifier(fis, variable, limitations)
        if method in _DIFFERENT:
            limitations.append(Limitation("other", _DIFFERENT[method]))
        word = word_for("mom_first" if method == "mom" else method, FLL_DEFUZZIFIERS, "defuzzifier")
        defuzzifier = f"{word} {sampling.samples}"
    if is_locked and (variable.fallback < low or variable.fallback > high):
        limitations.append(
            Limitation("default", f"the default of {excerpt(variable.name)}, which is outside its clipped range")
        )
    yield from _variable_lines((low, high), is_locked)
    yield from (f"  aggregation: {aggregation}", f"  defuzzifier: {defuzzifier}")
    yield from (f"  default: {numbers_text([variable.fallback])}", "  lock-previous: false")
