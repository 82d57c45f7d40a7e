"""Reading and writing MATLAB's .fis files, and fistool's .fistree files, which hold a tree or any system."""

import string
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain, compress, pairwise
from typing import Any, TypeVar, cast

from fistool.errors import FistoolError, FormatError, ModelError, excerpt, listing, suggestion, warn
from fistool.formats import fis_syntax
from fistool.formats.fis_syntax import RuleLine, TermLine, WireLine
from fistool.formats.matlab_conventions import (
    SYSTEM_FIELDS,
    foreign_features,
    function_name,
    quoted,
    saved_system,
    saved_term,
    unreadable_in_matlab,
)
from fistool.formats.text_files import Limitation, Section, SettingLine, Written, require_at_most
from fistool.formats.vocabulary import FIS_NAMES
from fistool.limits import MAX_RULE_TEXT
from fistool.model import FIS, Rule, System, Term, Tree, Variable
from fistool.model.categories import as_laid_out
from fistool.model.clauses import Clauses, clause_in, index_text
from fistool.model.conditions import CompoundRule
from fistool.model.controller import FuzzyPID, Gains, ScheduledGains
from fistool.model.display import rule_texts
from fistool.model.parts import rule_of_clauses
from fistool.model.sampling import DEFAULT_SAMPLES, Sampling, checked_sampling
from fistool.model.system import require_complete, require_system
from fistool.model.values import number_text, require_name, vector_text

T = TypeVar("T")


_SYSTEM_KEYS = dict.fromkeys(SYSTEM_FIELDS, str) | {
    "Version": object,
    **dict.fromkeys(["NumInputs", "NumOutputs", "NumRules", "Samples"], float),
    "SampledAt": str,
}
_TREE_KEYS = {"Name": str, "NumSystems": float}
#: The keys of [FuzzyPID], and the key of each gain, such as ErrorGain or KpChange.
_CONTROLLER_KEYS = {"Structure": str, "SampleTime": float, "Limits": tuple}
_GAIN_KEYS = {name: name.title().replace("_", "") for name in ScheduledGains._fields}
_GAIN_KEYS |= {name: f"{name.title()}Gain" for name in Gains._fields if name != "filter"}
_VARIABLE_KEYS = {"Name": str, "Range": tuple, "NumMFs": float}
#: Keys that MATLAB lacks: two of fuzzylite's, and fistool's own.
_FOREIGN_VARIABLE_KEYS = {"Default": object, "LockRange": object, "Heights": tuple, "%Categorical": float}
_AROUND_A_NUMBER = string.ascii_letters + "[] "
_KINDS = {str: "text in quotes", float: "a number", tuple: "numbers in brackets"}

#: fuzzylite's keys, with the values at which they change nothing.
_NEUTRAL = {"enabled": "1", "lockprevious": "0", "lockvalid": "0"}


def loads(text: str, source: str | None = None) -> FIS | Any:
    """Read a system, a Tree or a controller from the text of a .fis, .fistree or .fispid file.

    `source` names the text in messages.
    """
    if not isinstance(text, str):
        raise FormatError(f"expected the text of a .fis file, found {excerpt(text)}; `read` takes a file")
    sections = fis_syntax.parse(text, source)
    if sections[0].kind == "controller":
        return _FisReader(source).controller(sections)
    if sections[0].kind == "tree":
        return from_sections(sections, source)
    return _FisReader(source).system(sections, fis_syntax.is_fuzzylites(text), fis_syntax.may_be_fuzzylites(text))


def from_sections(sections: list[Section], source: str | None) -> System:
    """The system or the tree in sections that fistool laid out, with or without a [FISTree] head."""
    head, *rest = sections
    if head.kind != "tree":
        return _FisReader(source).system(sections)
    if not head.entries and sum(each.kind == "system" for each in rest) == 1:
        return _FisReader(source, may_be_incomplete=True).system(rest)
    return _FisReader(source).tree(sections)


def _with_setting(variable: Variable, key: str, value: Any) -> Variable:
    """The variable with one of _FOREIGN_VARIABLE_KEYS applied."""
    if key == "LockRange":
        return replace(variable, clip={"0": False, "1": True}.get(value, value))
    if key == "%Categorical":
        return replace(variable, categorical=value)
    if key == "Default":  # fuzzylite's bare nan is its usual setting, which keeps the midpoint
        return variable if value != value else replace(variable, default=value)
    if len(value) != len(variable.terms):
        raise ModelError(f"Heights: expected one for each of the {len(variable.terms)} terms, found {len(value)}")
    return replace(variable, terms=tuple(replace(t, height=h) for t, h in zip(variable.terms, value, strict=True)))


def _sampling(settings: Mapping[str, SettingLine]) -> Sampling | None:
    count: Any = settings["Samples"].value if "Samples" in settings else float(DEFAULT_SAMPLES)
    place = settings["SampledAt"].value if "SampledAt" in settings else "ends"
    return checked_sampling((int(count) if count.is_integer() else count, place))


def _split_indices(rule: RuleLine, input_count: int) -> RuleLine:
    """A rule that has no comma, with its indices divided between the inputs and the outputs."""
    return rule._replace(antecedent=rule.antecedent[:input_count], consequent=rule.antecedent[input_count:])


class _FisReader:
    """Builds a system or a tree from parsed sections, and names the line of any mistake."""

    def __init__(self, source: str | None, may_be_incomplete: bool = False) -> None:
        self._source, self._may_be_incomplete = source, may_be_incomplete
        self._lines: dict[tuple[str | int, ...], int] = {}  # by ModelError.place
        self._miscounts: list[FormatError] = []
        self._misnumbered: list[FormatError] = []

    def controller(self, sections: list[Section]) -> FuzzyPID:
        head, *rest = sections
        settings = self._settings(head.entries, _CONTROLLER_KEYS | dict.fromkeys(_GAIN_KEYS.values(), float))
        fis: Any = _FisReader(self._source).system(rest)
        values: dict[str, Any] = {key: setting.value for key, setting in settings.items()}
        gains = {name: values[key] for name, key in _GAIN_KEYS.items() if key in values}
        self._require_keys(head, settings, _CONTROLLER_KEYS)
        try:
            made = FuzzyPID(fis, values["Structure"], dt=values["SampleTime"], limits=values["Limits"], gains=gains)
        except FistoolError as error:
            raise self._error(error.message, head.line) from None
        self._require_keys(head, settings, [_GAIN_KEYS[name] for name in made.gain_names])
        return made

    def _require_keys(self, section: Section, settings: Mapping[str, SettingLine], keys: Iterable[str]) -> None:
        if missing := [key for key in keys if key not in settings]:
            raise self._error(f"{section.header} has no line for {listing(missing)}", section.line)

    def tree(self, sections: list[Section]) -> Tree:
        head = sections[0]
        settings = self._settings([each for each in head.entries if isinstance(each, SettingLine)], _TREE_KEYS)
        starts = [at for at, section in enumerate(sections) if section.kind == "system"]
        self._check_count(settings.get("NumSystems"), len(starts))
        if self._miscounts:
            raise self._miscounts[0]
        wires: dict[tuple[str, int], list[Any]] = {("connection", 2): [], ("output", 1): []}
        for line, key, ports in (each for each in head.entries if isinstance(each, WireLine)):
            if (key.lower(), len(ports)) not in wires:
                raise self._error("expected Connection= with two variables, or Output= with one", line)
            wires[key.lower(), len(ports)].append(ports if len(ports) == 2 else ports[0])
        members = [_FisReader(self._source).system(sections[a:b]) for a, b in pairwise([*starts, len(sections)])]
        name = settings["Name"].value if "Name" in settings else "fistree"
        return self._build_at(head.line, Tree, name, members, *wires.values())

    def system(self, sections: list[Section], is_fuzzylites: bool = False, may_be_fuzzylites: bool = False) -> System:
        head, *variables, tail = sections
        settings = self._settings(head.entries, _SYSTEM_KEYS)
        self._lines |= {(SYSTEM_FIELDS.get(key, key),): setting.line for key, setting in settings.items()}
        sides = {side: [each for each in variables if each.kind == side] for side in ("input", "output")}
        self._check_count(settings.get("NumInputs"), len(sides["input"]))
        self._check_count(settings.get("NumOutputs"), len(sides["output"]))
        self._check_count(settings.get("NumRules"), len(tail.entries))
        for side, found in sides.items():
            self._check_numbering([(section.line, section.header) for section in found], side)
        width = len(sides["input"])
        inputs = [self._variable(section, at, width) for at, section in enumerate(sides["input"])]
        outputs = [self._variable(section, at, width) for at, section in enumerate(sides["output"])]
        rules = [
            each if isinstance(each, SettingLine) or each.consequent else _split_indices(each, width)
            for each in tail.entries
        ]
        fields = {field: str(settings[key].value) for key, field in SYSTEM_FIELDS.items() if key in settings}
        numbered = cast(list[RuleLine], rules)
        if "type_reduction" in fields or SettingLine in map(type, rules):  # fuzzylite lacks type-2 and rules in words
            is_fuzzylites = may_be_fuzzylites = False
        try:
            sampling = _sampling(settings)
            if may_be_fuzzylites and not is_fuzzylites:
                from fistool.formats.fuzzylite_fis import require_one_reading  # which most runs do not need

                require_one_reading(fields, outputs, numbered, self._lines, self._source)
            if is_fuzzylites:
                from fistool.formats.fuzzylite_fis import fuzzylite_system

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

    def _build_at(self, line: int, build: Callable[..., T], *arguments: Any) -> T:
        try:
            return build(*arguments)
        except ModelError as error:
            raise self._error(str(error), line) from None

    def _check_count(self, declared: SettingLine | None, found: int) -> None:
        """Note a count such as NumRules that differs from what the file holds."""
        if declared and declared.value != found:
            cause = f"{declared.key} says {declared.value:.15g}, but there are {found}"
            self._miscounts.append(FormatError(cause, self._source, declared.line))

    def _check_numbering(self, labels: list[tuple[int, str]], what: str) -> None:
        """Note the first label, such as MF3 or [Input2], whose number is not its place."""
        for place, (line, label) in enumerate(labels, 1):
            number = label.strip(_AROUND_A_NUMBER)
            if number and number.lstrip("0") != str(place):
                self._misnumbered.append(FormatError(f"{label} is read as {what} {place}", self._source, line))
                return

    def _settings(self, entries: Iterable[SettingLine], kinds: Mapping[str, type]) -> dict[str, SettingLine]:
        spellings = {key.lower(): key for key in kinds}
        settings: dict[str, SettingLine] = {}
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

    def _require_neutral(self, setting: SettingLine, known: Iterable[str]) -> None:
        """Refuse an unknown key, unless it is one of fuzzylite's with a value that changes nothing."""
        line, key, value = setting
        neutral = _NEUTRAL.get(key.lower())
        if neutral is None:
            hint = suggestion(key, known)
            raise self._error(f"the key {excerpt(key)} is not supported{hint}; expected {listing(known)}", line)
        if value != neutral and str(value) != str(float(neutral)):
            cause = f"fuzzylite's {key} is supported only as {key}={neutral}, found {excerpt(value)}"
            raise self._error(cause, line)

    def _variable(self, section: Section, at: int, input_count: int) -> Variable:
        entries = [each for each in section.entries if isinstance(each, SettingLine)]
        settings = self._settings(entries, _VARIABLE_KEYS | _FOREIGN_VARIABLE_KEYS)
        for key in ("Name", "Range"):
            if key not in settings:
                raise self._error(f"expected a {key} line for {section.kind} {at + 1}, found none", section.line)
        lines = [each for each in section.entries if isinstance(each, TermLine)]
        self._check_count(settings.get("NumMFs"), len(lines))
        self._check_numbering([(each.line, each.key) for each in lines], "term")
        self._lines[f"{section.kind}s", at] = section.line
        terms = []
        for position, (line, _, name, shape, params, *lower) in enumerate(lines):
            self._lines[f"{section.kind}s", at, position] = line
            terms.append(self._build_at(line, saved_term, name, shape, params, input_count, *lower))
        label, bounds = settings["Name"], settings["Range"]
        self._build_at(label.line, require_name, label.value, "variable")
        variable = self._build_at(bounds.line, Variable, label.value, bounds.value, terms)
        variable = as_laid_out(variable, section.kind == "output")
        for key in _FOREIGN_VARIABLE_KEYS:
            if key in settings:
                variable = self._build_at(settings[key].line, _with_setting, variable, key, settings[key].value)
        return variable

    def _rule(self, written: RuleLine | SettingLine) -> Rule | str:
        if isinstance(written, SettingLine):
            return str(written.value)
        line, antecedent, consequent, weight, connective = written
        try:
            conditions, conclusions = tuple(map(clause_in, antecedent)), tuple(map(clause_in, consequent))
            return rule_of_clauses(conditions, conclusions, weight, connective)
        except ModelError as error:
            raise self._error(str(error), line) from None


def dumps(fis: System | FuzzyPID) -> str:
    """Text that reads back as an equal value: a system's .fis file, a tree's .fistree or a controller's .fispid."""
    if isinstance(fis, FuzzyPID):
        return write_controller(fis).text
    if not isinstance(fis, Tree):
        require_system(fis)
        require_complete(fis)
    text = checked_text(sections(fis))
    if isinstance(fis, FIS) and (reasons := list(unreadable_in_matlab(fis))):
        warn(f"MATLAB will not read this system: {'; '.join(reasons)}")
    return text


def write(fis: FIS) -> Written:
    """A .fis file, which is for MATLAB."""
    limitations: list[Limitation] = []
    return Written(dumps(within_matlab(fis, limitations)), limitations)


def within_matlab(fis: FIS, limitations: list[Limitation]) -> FIS:
    """The nearest system with no feature of another program. What that loses is added to `limitations`."""
    if not foreign_features(fis):
        return fis
    from fistool.formats.lowering import for_matlab  # which most runs do not need

    require_complete(fis)
    return for_matlab(fis, limitations)


def write_exact(system: System) -> Written:
    """A .fistree file, which holds every feature, and a system that is still being built."""
    head = [] if isinstance(system, Tree) else ["[FISTree]", f"FormatVersion={fis_syntax.NEWEST_VERSION}", ""]
    return Written(checked_text(chain(head, sections(system))))


def write_controller(controller: FuzzyPID) -> Written:
    """A .fispid file: the settings, and then the system with every feature."""
    head = [
        "[FuzzyPID]",
        f"FormatVersion={fis_syntax.NEWEST_VERSION}",
        f"Structure={controller.structure!r}",
        f"SampleTime={number_text(controller.dt)}",
        f"Limits={vector_text(controller.limits)}",
        *(f"{_GAIN_KEYS[name]}={number_text(getattr(controller.gains, name))}" for name in controller.gain_names),
    ]
    return Written(checked_text([*head, "", *_lines(controller.fis)]))


def sections(system: System) -> Iterator[str]:
    """The lines that `from_sections` reads back as an equal system or tree."""
    return _tree_lines(system) if isinstance(system, Tree) else _lines(system)


def checked_text(lines: Iterable[str]) -> str:
    """The lines as one text, which is refused if it is past the limits for reading."""
    text = "\n".join(lines) + "\n"
    fis_syntax.parse_lazily(text, "the text to be written")
    return text


def _tree_lines(tree: Tree) -> Iterator[str]:
    """Variables are given by position, since names may repeat; a comment names them."""
    yield from ("[FISTree]", f"FormatVersion={fis_syntax.TREE_VERSION}")
    yield from (f"Name={quoted(tree.name)}", f"NumSystems={len(tree.systems)}")
    for source, target in tree.connections:
        yield f"Connection={source},{target}  % {tree.label(source)} -> {tree.label(target)}"
    yield from (f"Output={port}  % {tree.label(port)}" for port in tree.exposed)
    for member in tree.systems:
        yield from ("", *_lines(member))


def _lines(fis: FIS) -> Iterator[str]:
    if taken := [name for name in fis.functions if function_name(name) != name or name in FIS_NAMES]:
        raise ModelError(f"the function {listing(taken)} would be read as a built-in one: rename it", ("functions",))
    values = {key: getattr(fis, field) for key, field in SYSTEM_FIELDS.items()}
    name, kind, *methods = (f"{key}={quoted(value)}" for key, value in values.items() if value is not None)
    yield from ("[System]", name, kind, f"Version={3.0 if fis.is_type2 else 2.0}")
    yield from (f"NumInputs={len(fis.inputs)}", f"NumOutputs={len(fis.outputs)}", f"NumRules={len(fis.rules)}")
    yield from methods
    if fis.sampling:
        yield from (f"Samples={fis.sampling.samples}", f"SampledAt={quoted(fis.sampling.at)}")
    for side, variables in (("Input", fis.inputs), ("Output", fis.outputs)):
        for number, variable in enumerate(variables, 1):
            yield from ("", f"[{side}{number}]", *_variable_lines(variable, side == "Output"))
    yield from ("", "[Rules]")
    yield from _rule_lines(fis)


def _rule_lines(fis: FIS) -> Iterator[str]:
    """A line for each rule: in numbers if they can hold it, and otherwise in words."""
    has_both_sides = fis.inputs and fis.outputs
    in_words = [type(rule) is CompoundRule or not has_both_sides for rule in fis.rules]
    texts = rule_texts(compress(fis.rules, in_words), fis.inputs, fis.outputs) if any(in_words) else []
    require_at_most("characters a rule", max(map(len, texts), default=0), MAX_RULE_TEXT, "the text to be written")
    lines = (f"Rule={quoted(text)}" for text in texts)
    for rule, is_worded in zip(fis.rules, in_words, strict=True):
        yield next(lines) if is_worded else _rule_line(rule)


def _variable_lines(variable: Variable, is_output: bool) -> Iterator[str]:
    yield f"Name={quoted(variable.name)}"
    yield f"Range={vector_text(variable.range)}"
    if as_laid_out(variable, is_output).categorical != variable.categorical:
        yield f"%Categorical={variable.categorical:d}"
    if variable.clip:
        yield "LockRange=1"
    if variable.default is not None:
        yield f"Default={quoted('nan') if variable.default == 'nan' else number_text(variable.fallback)}"
    if any(term.height != 1 for term in variable.terms):
        yield f"Heights={vector_text(term.height for term in variable.terms)}"
    yield f"NumMFs={len(variable.terms)}"
    for number, term in enumerate(variable.terms, 1):
        yield f"MF{number}={_term_value(term)}"


def _term_value(term: Term) -> str:
    value = f"{quoted(term.name)}:{quoted(term.shape)},{vector_text(term.params)}"
    if term.lower_scale and term.lower_lag:
        value += f",{vector_text([term.lower_scale])},{vector_text(term.lower_lag)}"
    return value


def _rule_line(rule: Rule) -> str:
    return " ".join(map(index_text, rule.conditions)) + _rule_ending(rule.conclusions, rule.weight, rule.connective)


@lru_cache(maxsize=256)
def _rule_ending(conclusions: Clauses, weight: float, connective: int) -> str:
    return f", {' '.join(map(index_text, conclusions))} ({number_text(weight + 0.0)}) : {connective:d}"
