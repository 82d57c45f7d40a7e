"""From the text of one of fuzzylite's FLL files to a system, by grammars/fll.lark."""

import math
import re
from functools import cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import lark
import numpy as np

from fistool.errors import FormatError, ModelError, excerpt, listing, suggestion
from fistool.formats.foreign.draft import Draft, Signal, at_line, require_few, system_of
from fistool.formats.foreign.rules import Operators, RuleReader
from fistool.formats.foreign.vocabulary import (
    FLL_CONORMS,
    FLL_DEFUZZIFIERS,
    FLL_NORMS,
    fuzzylite_term,
    meaning,
    reach,
    stated_outputs,
)
from fistool.formats.text_files import plain_lines
from fistool.model import System
from fistool.model.parsing import Parser
from fistool.model.sampling import DEFAULT_SAMPLES, Sampling, checked_sampling
from fistool.model.shapes import POLYLINE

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
