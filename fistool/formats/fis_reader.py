"""From the sections of a .fis or .fistree file to a system or a tree."""

import string
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeVar, cast

from fistool.errors import FormatError, ModelError, excerpt, listing, suggestion, warn
from fistool.formats import fis_syntax
from fistool.formats.fis_syntax import RuleLine, Section, Setting, TermLine, WireLine
from fistool.formats.saved_values import saved_system, saved_term
from fistool.model import FIS, Rule, System, Tree, Variable
from fistool.model.categories import as_laid_out
from fistool.model.clauses import clause_in
from fistool.model.parts import rule_of_clauses
from fistool.model.sampling import DEFAULT_SAMPLES, Sampling, checked_sampling
from fistool.model.values import require_name

T = TypeVar("T")

#: The text keys of [System], with the field of FIS that each sets.
SYSTEM_FIELDS = {
    "Name": "name",
    "Type": "type",
    "AndMethod": "and_method",
    "OrMethod": "or_method",
    "ImpMethod": "imp_method",
    "AggMethod": "agg_method",
    "DefuzzMethod": "defuzz_method",
    "TypeReductionMethod": "type_reduction",
}

_SYSTEM_KEYS = dict.fromkeys(SYSTEM_FIELDS, str) | {
    "Version": object,
    **dict.fromkeys(["NumInputs", "NumOutputs", "NumRules", "Samples"], float),
    "SampledAt": str,
}
_TREE_KEYS = {"Name": str, "NumSystems": float}
_VARIABLE_KEYS = {"Name": str, "Range": tuple, "NumMFs": float}
#: Keys that MATLAB lacks: two of fuzzylite's, and fistool's own.
_FOREIGN_VARIABLE_KEYS = {"Default": object, "LockRange": object, "Heights": tuple, "%Categorical": float}
_AROUND_A_NUMBER = string.ascii_letters + "[] "
_KINDS = {str: "text in quotes", float: "a number", tuple: "numbers in brackets"}

#: fuzzylite's keys, with the values at which they change nothing.
_NEUTRAL = {"enabled": "1", "lockprevious": "0", "lockvalid": "0"}


def loads(text: str, source: str | None = None) -> FIS | Any:
    """Read a system or a Tree from the text of a .fis or .fistree file.

    `source` names the text in messages.
    """
    if not isinstance(text, str):
        raise FormatError(f"expected the text of a .fis file, found {excerpt(text)}; `read` takes a file")
    sections = fis_syntax.parse(text, source)
    if sections[0].kind == "tree":
        return from_sections(sections, source)
    return _Reader(source).system(sections, fis_syntax.is_fuzzylites(text), fis_syntax.may_be_fuzzylites(text))


def from_sections(sections: list[Section], source: str | None) -> System:
    """The system or the tree in sections that fistool laid out, with or without a [FISTree] head."""
    head, *rest = sections
    if head.kind != "tree":
        return _Reader(source).system(sections)
    if not head.entries and sum(each.kind == "system" for each in rest) == 1:
        return _Reader(source, may_be_incomplete=True).system(rest)
    return _Reader(source).tree(sections)


def _with_setting(variable: Variable, key: str, value: Any) -> Variable:
    if key == "LockRange":
        return replace(variable, clip={"0": False, "1": True}.get(value, value))
    if key == "%Categorical":
        return replace(variable, categorical=value)
    if key == "Default":  # fuzzylite's bare nan is its usual setting, which keeps the midpoint
        return variable if value != value else replace(variable, default=value)
    if len(value) != len(variable.terms):
        raise ModelError(f"Heights: expected one for each of the {len(variable.terms)} terms, found {len(value)}")
    return replace(variable, terms=tuple(replace(t, height=h) for t, h in zip(variable.terms, value, strict=True)))


def _sampling(settings: Mapping[str, Setting]) -> Sampling | None:
    count: Any = settings["Samples"].value if "Samples" in settings else float(DEFAULT_SAMPLES)
    place = settings["SampledAt"].value if "SampledAt" in settings else "ends"
    return checked_sampling((int(count) if count.is_integer() else count, place))


def _divided(rule: RuleLine, input_count: int) -> RuleLine:
    """A rule that has no comma, with its indices divided between the inputs and the outputs."""
    return rule._replace(antecedent=rule.antecedent[:input_count], consequent=rule.antecedent[input_count:])


class _Reader:
    def __init__(self, source: str | None, may_be_incomplete: bool = False) -> None:
        self._source, self._may_be_incomplete = source, may_be_incomplete
        self._lines: dict[tuple[str | int, ...], int] = {}  # by ModelError.place
        self._miscounts: list[FormatError] = []
        self._misnumbered: list[FormatError] = []

    def tree(self, sections: list[Section]) -> Tree:
        head = sections[0]
        settings = self._settings([each for each in head.entries if isinstance(each, Setting)], _TREE_KEYS)
        starts = [at for at, section in enumerate(sections) if section.kind == "system"]
        self._compare(settings.get("NumSystems"), len(starts))
        for miscount in self._miscounts:
            raise miscount
        wires: dict[tuple[str, int], list[Any]] = {("connection", 2): [], ("output", 1): []}
        for line, key, ports in (each for each in head.entries if isinstance(each, WireLine)):
            if (key.lower(), len(ports)) not in wires:
                raise self._error("expected Connection= with two variables, or Output= with one", line)
            wires[key.lower(), len(ports)].append(ports if len(ports) == 2 else ports[0])
        members = [_Reader(self._source).system(sections[a:b]) for a, b in pairwise([*starts, len(sections)])]
        name = settings["Name"].value if "Name" in settings else "fistree"
        return self._built(head.line, Tree, name, members, *wires.values())

    def system(self, sections: list[Section], is_fuzzylites: bool = False, may_be_fuzzylites: bool = False) -> System:
        head, *variables, tail = sections
        settings = self._settings(head.entries, _SYSTEM_KEYS)
        self._lines |= {(SYSTEM_FIELDS.get(key, key),): setting.line for key, setting in settings.items()}
        sides = {side: [each for each in variables if each.kind == side] for side in ("input", "output")}
        self._compare(settings.get("NumInputs"), len(sides["input"]))
        self._compare(settings.get("NumOutputs"), len(sides["output"]))
        self._compare(settings.get("NumRules"), len(tail.entries))
        for side, found in sides.items():
            self._compare_numbers([(section.line, section.header) for section in found], side)
        width = len(sides["input"])
        inputs, outputs = (
            [self._variable(section, at, width) for at, section in enumerate(sides[side])] for side in sides
        )
        rules = [
            each if isinstance(each, Setting) or each.consequent else _divided(each, width) for each in tail.entries
        ]
        fields = {field: str(settings[key].value) for key, field in SYSTEM_FIELDS.items() if key in settings}
        numbered = cast(list[RuleLine], rules)
        if "type_reduction" in fields or Setting in map(type, rules):  # fuzzylite has no type-2, and no rules in words
            is_fuzzylites = may_be_fuzzylites = False
        try:
            sampling = _sampling(settings)
            if may_be_fuzzylites and not is_fuzzylites:
                from fistool.formats.foreign.fuzzylite_fis import require_one_reading  # which most runs do not need

                require_one_reading(fields, outputs, numbered, self._lines, self._source)
            if is_fuzzylites:
                from fistool.formats.foreign.fuzzylite_fis import fuzzylite_system

                fis = fuzzylite_system(fields, inputs, outputs, numbered, sampling, self._lines, self._source)
            else:
                read = list(map(self._rule, rules))
                fis = saved_system(fields, inputs, outputs, read, sampling, self._may_be_incomplete)
        except ModelError as error:
            self._lines |= {("rules", at): line.line for at, line in enumerate(tail.entries)}
            raise self._error(str(error), self._lines.get(error.place, head.line)) from None
        for miscount in self._miscounts:
            warn(f"{miscount}; read what is there")
        for misnumbered in self._misnumbered:
            warn(f"{misnumbered}: rules count by the order of the lines, so check that this order is meant")
        return fis

    def _error(self, cause: str, line: int) -> FormatError:
        # A count that is off is often the first sign of the same mistake.
        also = "".join(f" (and on line {each.line}, {each.cause})" for each in self._miscounts[:3])
        return FormatError(cause + also, self._source, line)

    def _built(self, line: int, build: Callable[..., T], *arguments: Any) -> T:
        try:
            return build(*arguments)
        except ModelError as error:
            raise self._error(str(error), line) from None

    def _compare(self, declared: Setting | None, found: int) -> None:
        if declared and declared.value != found:
            cause = f"{declared.key} says {declared.value:.15g}, but there are {found}"
            self._miscounts.append(FormatError(cause, self._source, declared.line))

    def _compare_numbers(self, labels: list[tuple[int, str]], what: str) -> None:
        """Note the first label, such as MF3 or [Input2], whose number is not its place."""
        for place, (line, label) in enumerate(labels, 1):
            number = label.strip(_AROUND_A_NUMBER)
            if number and number.lstrip("0") != str(place):
                self._misnumbered.append(FormatError(f"{label} is read as {what} {place}", self._source, line))
                return

    def _settings(self, entries: Iterable[Setting], kinds: Mapping[str, type]) -> dict[str, Setting]:
        spellings = {key.lower(): key for key in kinds}
        settings: dict[str, Setting] = {}
        for setting in entries:
            line, written, value = setting
            key = spellings.get(written.lower())
            if key is None:
                self._require_neutral(setting, kinds)
            elif key in settings:
                raise self._error(f"expected one {key}, found another after line {settings[key].line}", line)
            elif not isinstance(value, kinds[key]):
                raise self._error(f"{key}: expected {_KINDS[kinds[key]]}, found {excerpt(value)}", line)
            else:
                settings[key] = setting
        return settings

    def _require_neutral(self, setting: Setting, known: Iterable[str]) -> None:
        line, key, value = setting
        neutral = _NEUTRAL.get(key.lower())
        if neutral is None:
            hint = suggestion(key, known)
            raise self._error(f"the key {excerpt(key)} is not supported{hint}; expected {listing(known)}", line)
        if value != neutral and str(value) != str(float(neutral)):
            cause = f"fuzzylite's {key} is supported only as {key}={neutral}, found {excerpt(value)}"
            raise self._error(cause, line)

    def _variable(self, section: Section, at: int, input_count: int) -> Variable:
        entries = [each for each in section.entries if isinstance(each, Setting)]
        settings = self._settings(entries, _VARIABLE_KEYS | _FOREIGN_VARIABLE_KEYS)
        for key in ("Name", "Range"):
            if key not in settings:
                raise self._error(f"expected a {key} line for {section.kind} {at + 1}, found none", section.line)
        lines = [each for each in section.entries if isinstance(each, TermLine)]
        self._compare(settings.get("NumMFs"), len(lines))
        self._compare_numbers([(each.line, each.key) for each in lines], "term")
        self._lines[f"{section.kind}s", at] = section.line
        terms = []
        for position, (line, _, name, shape, params, *lower) in enumerate(lines):
            self._lines[f"{section.kind}s", at, position] = line
            terms.append(self._built(line, saved_term, name, shape, params, input_count, *lower))
        label, bounds = settings["Name"], settings["Range"]
        self._built(label.line, require_name, label.value, "variable")
        variable = self._built(bounds.line, Variable, label.value, bounds.value, terms)
        variable = as_laid_out(variable, section.kind == "output")
        for key in (key for key in _FOREIGN_VARIABLE_KEYS if key in settings):
            variable = self._built(settings[key].line, _with_setting, variable, key, settings[key].value)
        return variable

    def _rule(self, written: RuleLine | Setting) -> Rule | str:
        if isinstance(written, Setting):
            return str(written.value)
        line, antecedent, consequent, weight, connective = written
        try:
            conditions, conclusions = tuple(map(clause_in, antecedent)), tuple(map(clause_in, consequent))
            return rule_of_clauses(conditions, conclusions, weight, connective)
        except ModelError as error:
            raise self._error(str(error), line) from None
