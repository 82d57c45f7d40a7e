"""From the sections of an FCL file to a system. The standard, jFuzzyLogic and fuzzylite differ in a few things."""

import re
from collections import Counter

from fistool.errors import FormatError, ModelError, excerpt, listing
from fistool.formats.foreign import fcl_syntax, shapes
from fistool.formats.foreign.assembly import members_of, wired
from fistool.formats.foreign.draft import Draft, Signal, at_line, require_few
from fistool.formats.foreign.fcl_syntax import Declaration, RuleLine, Section, Setting, TermLine
from fistool.formats.foreign.rules import Operators, RuleReader
from fistool.formats.foreign.vocabulary import EVERY_FCL_CONORM, EVERY_FCL_NORM, FCL_DEFUZZIFIERS, meaning
from fistool.model import FIS, System, Term
from fistool.model.names import find
from fistool.model.operators import DUALS
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS

#: jFuzzyLogic's sampling, which also serves for the standard's integrals.
SAMPLING = Sampling(1000, "starts")
_FUZZYLITE_SAMPLING = Sampling(100, "middles")

_KEYS = {
    "FUZZIFY": ("RANGE", "LOCK", "ENABLED"),
    "DEFUZZIFY": ("METHOD", "DEFAULT", "RANGE", "ACCU", "LOCK"),
    "RULEBLOCK": ("AND", "OR", "ACT", "ACCU", "ENABLED"),
}
#: Any comment. The group is the start of one of jFuzzyLogic's.
_COMMENT = re.compile(r"\(\*.*?\*\)|#[^\r\n]*+|(//|/\*)", re.DOTALL)
#: A rule as fuzzylite writes it: in lower case, with no semicolon.
_BARE_RULE = re.compile(r"(?m)^[^\S\n]*+RULE [^:\n]*+: if [^;\n]*+\n\s*+(RULE|END_RULEBLOCK)")


def loads(text: str, source: str | None = None) -> System:
    blocks = fcl_syntax.parse(text, source)
    entries = [entry for block in blocks for section in block.entries for entry in section.entries]
    counts = Counter(map(type, entries))
    require_few(counts[Declaration], counts[RuleLine], source)
    dialect, members, names = _dialect(text, entries), [], Counter[str]()
    for block in blocks:
        names[name := block.name or "Untitled"] += 1
        draft = Draft(name if names[name] == 1 else f"{name}_{names[name]}", source)
        with at_line(source, block.line):
            members += _Reader(draft, dialect).members(block.entries)
            if len(blocks) > 1 and not (members[-1].inputs and members[-1].outputs):
                raise ModelError(
                    f"the function block {excerpt(name)} needs an input and an output to be part of a tree"
                )
    with at_line(source, None):
        return wired(members, blocks[0].name or "Untitled")


def _dialect(text: str, entries: list[object]) -> str:
    """The program that the file was written for, told by signs that only that program reads."""
    used = {entry.shape for entry in entries if isinstance(entry, TermLine)}
    if used.intersection(shapes.FUZZYLITE_NAMES) or _BARE_RULE.search(text.replace("\r", "")):
        return "fuzzylite"
    if any(each.upper() in shapes.JFUZZYLOGIC for each in used) or any(m[1] for m in _COMMENT.finditer(text)):
        return "jFuzzyLogic"
    return "standard"


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ModelError(f"expected a number, found {excerpt(text)}") from None


class _Reader:
    def __init__(self, draft: Draft, dialect: str) -> None:
        self._draft, self._dialect = draft, dialect

    def members(self, sections: list[Section]) -> list[FIS]:
        draft, declared = self._draft, set()
        for section in sections:
            for line, name, ends in section.entries if section.kind in ("VAR_INPUT", "VAR_OUTPUT") else ():
                if name in declared:
                    raise FormatError(f"the variable {excerpt(name)} is declared twice", draft.source, line)
                declared.add(name)
                draft.signals.append(signal := Signal(name, line, section.kind == "VAR_OUTPUT"))
                signal.range = ends if ends and not signal.is_output else signal.range
                signal.default = "nan" if signal.is_output else None
        described: set[Signal] = set()
        for section in sections:
            if section.kind in ("FUZZIFY", "DEFUZZIFY"):
                with at_line(draft.source, section.line):
                    self._describe(section, described)
        rules = RuleReader(draft, self._dialect)
        for section in sections:
            if section.kind == "RULEBLOCK":
                self._read_block(section, rules)
        for signal in draft.signals:
            if self._dialect == "fuzzylite" and signal.method in ("cogs", "wtsum"):
                signal.aggregation = "sum"  # it weighs every rule
        return members_of(draft)

    def _settings(self, section: Section) -> list[Setting]:
        settings, known = [each for each in section.entries if isinstance(each, Setting)], _KEYS[section.kind]
        for line, key, values in settings:
            if key not in known:
                cause = f"{section.kind} has no setting {excerpt(key)}; expected {listing(known)}"
                raise FormatError(cause, self._draft.source, line)
            if "NC" in values or "PREVIOUS" in values:
                cause = f"the output {excerpt(section.name)} keeps its previous value, which fistool never does"
                raise FormatError(cause, self._draft.source, line)
            if len(values) != (2 if key == "RANGE" else 1):
                cause = f"{key}: expected {'(low .. high)' if key == 'RANGE' else 'one value'}"
                raise FormatError(cause, self._draft.source, line)
        return settings

    def _describe(self, section: Section, described: set[Signal]) -> None:
        side = "output" if section.kind == "DEFUZZIFY" else "input"
        own = [each for each in self._draft.signals if each.is_output == (side == "output")]
        signal = own[find(section.name, [each.name for each in own], f"declared {side}")]
        if signal in described:
            raise ModelError(f"expected one {section.kind} for {excerpt(signal.name)}, found another")
        described.add(signal)
        signal.line = section.line
        self._settings(section)  # only to refuse a wrong one
        named: dict[str, Term] = {}
        for entry in section.entries:
            with at_line(self._draft.source, entry.line):
                if isinstance(entry, TermLine):
                    signal.terms.append(term := self._term(entry, signal))
                    # fuzzylite takes the first of two, and the standard does not say.
                    if named.setdefault(term.name, term) != term and self._dialect != "fuzzylite":
                        raise ModelError(f"{excerpt(signal.name)} has two different terms called {excerpt(term.name)}")
                    is_listed = entry.shape == "(points)"
                    signal.reach += entry.numbers[::2] if is_listed else shapes.reach(term)
                else:
                    self._set(signal, entry)
        if signal.method == "centroid" and signal.terms and all(term.shape == "constant" for term in signal.terms):
            signal.method = "cogs"  # the centre of gravity of singletons
        if signal.is_output and signal.method not in ("cogs", "wtsum"):
            signal.sampling = _FUZZYLITE_SAMPLING if self._dialect == "fuzzylite" else SAMPLING
            if names := [term.name for term in signal.terms if term.shape in CONSEQUENTS]:
                raise ModelError(f"the singleton {listing(names, 3)} needs METHOD : COGS, and no other kind of term")

    def _term(self, written: TermLine, signal: Signal) -> Term:
        _, name, shape, numbers = written
        if shape == "(points)":
            return shapes.point_list(name, numbers)
        if shape == "(singleton)":
            return Term(name, "constant", numbers) if signal.is_output else Term(name, "trimf", numbers * 3)
        if shape in shapes.FUZZYLITE_NAMES:
            return shapes.fuzzylite_term(name, shape, numbers, sum(not each.is_output for each in self._draft.signals))
        if shape.upper() in shapes.JFUZZYLOGIC:
            return shapes.jfuzzylogic_term(name, shape.upper(), numbers)
        if not numbers and shape in (each.name for each in self._draft.signals):
            raise ModelError(f"term {excerpt(name)} is the variable {excerpt(shape)}: terms cannot move")
        known = f"points, a number or one of {listing(shapes.JFUZZYLOGIC)}"
        raise ModelError(f"term {excerpt(name)}: the shape {excerpt(shape)} is not supported; expected {known}")

    def _set(self, signal: Signal, setting: Setting) -> None:
        _, key, values = setting
        match key:
            case "RANGE":
                signal.range = _number(values[0]), _number(values[1])
            case "METHOD":
                signal.method = meaning(values[0], FCL_DEFUZZIFIERS | {"COGSS": "wtsum", "MOM": "mom"}, "METHOD")
                if signal.method == "mom" and self._dialect == "fuzzylite":
                    signal.method = "mom_first"
            case "DEFAULT":
                signal.default = _number(values[0])
            case "ACCU":
                signal.aggregation = self._accumulation(setting)
            case "LOCK":
                signal.clip = bool(meaning(values[0], {"RANGE": "clip"}, "LOCK"))
            case "ENABLED":
                signal.is_enabled = _is_true(setting)

    def _accumulation(self, setting: Setting) -> str:
        if setting.values == ["NSUM"] and self._dialect != "fuzzylite":
            # The standard scales the sum down to a peak of 1, which moves no defuzzifier.
            readings = ["a plain sum, as the standard does", "BSUM, as jFuzzyLogic does"]
            taken, other = readings if self._dialect == "standard" else readings[::-1]
            self._draft.warn(f"read NSUM as {taken}, and not as {other}: SUM or BSUM would settle it", setting.line)
            if self._dialect == "standard":
                return "sum"
        return meaning(setting.values[0], EVERY_FCL_CONORM, "ACCU")

    def _read_block(self, section: Section, rules: RuleReader) -> None:
        draft, is_fuzzylite = self._draft, self._dialect == "fuzzylite"
        chosen: dict[str, str] = {}
        for setting in self._settings(section):
            with at_line(draft.source, setting.line):
                if setting.key == "ENABLED":
                    if not _is_true(setting):
                        return
                elif setting.key == "ACCU":
                    chosen["ACCU"] = self._accumulation(setting)
                elif setting.values != ["NONE"]:
                    names = EVERY_FCL_CONORM if setting.key == "OR" else EVERY_FCL_NORM
                    chosen[setting.key] = meaning(setting.values[0], names, setting.key)
        if not is_fuzzylite:
            self._pair(chosen, section.line)
        operators = Operators(chosen.get("AND"), chosen.get("OR"), chosen.get("ACT", None if is_fuzzylite else "min"))
        draft.declared += filter(None, [operators.conjunction, operators.disjunction])
        start = len(draft.conclusions)
        for entry in section.entries:
            if isinstance(entry, RuleLine):
                rules.read(entry.text, entry.line, operators)
        for output in dict.fromkeys(each.output for each in draft.conclusions[start:]):
            accumulation = chosen.get("ACCU", output.aggregation or "sum")
            if output.aggregation not in (None, accumulation):
                cause = f"the output {excerpt(output.name)} is given two different ACCU methods"
                raise FormatError(cause, draft.source, section.line)
            output.aggregation = accumulation

    def _pair(self, chosen: dict[str, str], line: int) -> None:
        """AND and OR come as a pair, which the later of the two sets."""
        keys = [key for key in chosen if key in ("AND", "OR")]
        last = keys[-1] if keys else "AND"
        other, own = "OR" if last == "AND" else "AND", chosen.setdefault(last, "min")
        if own in DUALS and chosen.setdefault(other, DUALS[own]) != DUALS[own]:
            self._draft.warn(
                f"AND and OR are not a pair, so the later sets both, as in jFuzzyLogic: {other} is {DUALS[own]}", line
            )
            chosen[other] = DUALS[own]


def _is_true(setting: Setting) -> bool:
    return bool(meaning(setting.values[0], {"TRUE": "yes", "FALSE": ""}, setting.key))
