"""From a system to the text of an FCL file: the standard's, with jFuzzyLogic's additions where it needs them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, count, pairwise
from typing import Any, NamedTuple

import lark

from fistool.errors import FormatError, ModelError, excerpt, listing
from fistool.formats.foreign_rules import Operators, RuleReader
from fistool.formats.importing import Draft, Signal, at_line, members_of, require_few, wired
from fistool.formats.lowering import Sheet, by_place, operations_in, without_clipping
from fistool.formats.text_files import Loss, Written, plain_lines
from fistool.formats.vocabulary import (
    EVERY_FCL_CONORM,
    EVERY_FCL_NORM,
    FCL_ACCUMULATIONS,
    FCL_CONORMS,
    FCL_DEFUZZIFIERS,
    FCL_NORMS,
    FCL_PARTNERS,
    FUZZYLITE_NAMES,
    JFUZZYLOGIC,
    fuzzylite_term,
    jfuzzylogic_term,
    listed_points,
    meaning,
    never_negative,
    numbers_text,
    outputs_comment,
    point_list,
    reach,
    spelled,
    stated_outputs,
    usable_names,
    variable_names,
    word_for,
)
from fistool.model import FIS, System, Term, Variable
from fistool.model.conditions import Statement
from fistool.model.operators import DUALS, OPERATORS, T_NORMS, usual_name
from fistool.model.parsing import Parser
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS, SHAPES, Role, slanted
from fistool.model.trees import port_variable
from fistool.model.values import find

# From the sections of an FCL file to a system. The standard, jFuzzyLogic and fuzzylite differ in a few things.


# The text of an FCL file as function blocks, sections and their entries, by grammars/fcl.lark.


_SECTIONS = ("FUNCTION_BLOCK", "FUZZIFY", "DEFUZZIFY", "RULEBLOCK")
_TERMINALS = (
    *_SECTIONS,
    *(f"_END_{each}" for each in _SECTIONS),
    "VAR_INPUT",
    "VAR_OUTPUT",
    "VAR",
    "_END_VAR",
    "_TERM",
)
_WORDING = {
    **{name: name.strip("_") for name in _TERMINALS},
    **dict.fromkeys(["NAME", "WORD", "FORMULA", "SINGLETONS"], "a name"),
    **dict.fromkeys(["NUMBER", "_INITIAL"], "a number"),
    "_TYPE": "a type such as REAL",
    "KEY": "a setting such as 'METHOD : COG;'",
    **dict.fromkeys(["_RULE", "PLAIN_RULES"], "'RULE 1 :'"),
    "RULE_TEXT": "a rule",
    "RANGE_COMMENT": "a comment",
}
_UNSUPPORTED_TERMS = {"FORMULA": "a formula other than a linear one", "SINGLETONS": "a list of singletons"}

#: A linear formula: the factor of each variable that it names, and its constant under the name "".
Linear = dict[str, float]


class Declaration(NamedTuple):
    line: int
    name: str
    range: tuple[float, ...] | None


class TermLine(NamedTuple):
    line: int
    name: str
    #: A shape's name, or one of "(points)", "(singleton)" and "(formula)".
    shape: str
    numbers: list[float]
    #: For a formula, the variable that each number multiplies, or "" for the constant.
    variables: tuple[str, ...] = ()


class Setting(NamedTuple):
    line: int
    key: str
    values: list[str]


class RuleLine(NamedTuple):
    line: int
    text: str


class Section(NamedTuple):
    line: int
    kind: str  # its keyword
    name: str
    entries: list[Any]


def _name(token: lark.Token | None) -> str:
    return " ".join((token or "").split())


class _ToSections(lark.Transformer):
    start = list

    def section(self, parts: list[Any]) -> Section:
        keyword, name, *entries = parts
        runs = (entry if isinstance(entry, list) else [entry] for entry in entries)
        return Section(keyword.line, keyword.type, _name(name), list(chain.from_iterable(runs)))

    block = section

    def declarations(self, parts: list[Any]) -> Section:
        return self.section([parts[0], None, *parts[1:]])

    def declaration(self, parts: list[Any]) -> list[Declaration]:
        *names, comment = parts
        ends = comment and tuple(map(float, comment.split("(")[2].partition(")")[0].split("..")))
        return [Declaration(name.line, _name(name), ends) for name in names]

    def term(self, parts: list[Any]) -> TermLine:
        name, value = parts
        if getattr(value, "type", None) == "FORMULA":
            with suppress(FormatError):
                linear = _parser().parse(value[len("function") :], start="sum")
                return TermLine(name.line, _name(name), "(formula)", list(linear.values()), tuple(linear))
        if kind := _UNSUPPORTED_TERMS.get(getattr(value, "type", "")):
            raise FormatError(f"term {excerpt(_name(name))} is {kind}, which fistool does not evaluate", line=name.line)
        shape, numbers = ("(singleton)", [float(value)]) if isinstance(value, lark.Token) else value
        return TermLine(name.line, _name(name), shape, numbers)

    def points(self, parts: list[list[float]]) -> tuple[str, list[float]]:
        return "(points)", [number for point in parts for number in point]

    def point(self, parts: list[lark.Token]) -> list[float]:
        for part in parts:
            if part.type == "WORD":
                raise FormatError(f"a point is the variable {excerpt(str(part))}: terms cannot move", line=part.line)
        return list(map(float, parts))

    def shape(self, parts: list[lark.Token]) -> tuple[str, list[float]]:
        return str(parts[0]), list(map(float, parts[1:]))

    def sum(self, parts: list[Any]) -> Linear:
        total = dict(parts[0])
        for sign, product in zip(parts[1::2], parts[2::2], strict=True):
            for name, factor in product.items():
                total[name] = total.get(name, 0.0) + (factor if sign == "+" else -factor)
        return total

    def product(self, parts: list[Any]) -> Linear:
        result = parts[0]
        for operator, other in zip(parts[1::2], parts[2::2], strict=True):
            if operator == "*" and list(result) == [""]:
                result, other = other, result
            if list(other) != [""] or (operator == "/" and other[""] == 0):
                raise FormatError("the formula is not linear")
            by = other[""]
            result = {name: factor * by if operator == "*" else factor / by for name, factor in result.items()}
        return result

    def factor(self, parts: list[Any]) -> Linear:
        *signs, value = parts
        if isinstance(value, lark.Token):
            value = {"": float(value)} if value.type == "NUMBER" else {str(value): 1.0}
        return {name: factor * (-1) ** signs.count("-") for name, factor in value.items()}

    def setting(self, parts: list[Any]) -> Setting:
        return Setting(parts[0].line, parts[0].upper(), [each.upper() for each in parts[1:]])

    def rule(self, parts: list[Any]) -> RuleLine:
        return RuleLine(parts[0].line, str(parts[0]))

    def plain_rules(self, parts: list[Any]) -> list[RuleLine]:
        lines = enumerate(parts[0].split("\n"), parts[0].line)
        return [RuleLine(line, text.partition(": ")[2][:-1]) for line, text in lines]


@cache
def _parser() -> Parser:
    return Parser("fcl.lark", _ToSections(), _WORDING, pieces=["sum"])


def parse(text: str, source: str | None) -> list[Section]:
    """The function blocks, whose entries are their sections."""
    return _parser().parse(plain_lines(text, source), source)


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
_JFUZZYLOGIC_WORDS = {*JFUZZYLOGIC, "HAMACHER", "EINSTEIN", "DMIN", "DMAX", "COGF"}
#: How fistool declares an input and starts its rules. In its files, a vertical edge stands for its top.
_OWN_LAYOUT = (
    re.compile(r"(?m)^    \w++ : REAL; \(\* RANGE\("),
    re.compile(r"(?m)^RULEBLOCK rules1\r?\n    AND : \w++;\r?\n    OR : "),
)


def loads(text: str, source: str | None = None) -> System:
    blocks = parse(text, source)
    entries = [entry for block in blocks for section in block.entries for entry in section.entries]
    counts = Counter(map(type, entries))
    require_few(counts[Declaration], counts[RuleLine], source)
    dialect, members, names = _dialect(text, blocks, entries), [], Counter[str]()
    takes_top = dialect == "fuzzylite" or all(sign.search(text) for sign in _OWN_LAYOUT)
    for block in blocks:
        names[name := block.name or "Untitled"] += 1
        draft = Draft(name if names[name] == 1 else f"{name}_{names[name]}", source)
        with at_line(source, block.line):
            members += _Reader(draft, dialect, takes_top).members(block.entries)
            if len(blocks) > 1 and not (members[-1].inputs and members[-1].outputs):
                raise ModelError(
                    f"the function block {excerpt(name)} needs an input and an output to be part of a tree"
                )
    with at_line(source, None):
        return wired(members, blocks[0].name or "Untitled", stated_outputs(text))


def _dialect(text: str, blocks: list[Section], entries: list[object]) -> str:
    """The program that the file was written for, told by signs that only that program reads."""
    used = {entry.shape for entry in entries if isinstance(entry, TermLine)}
    if used.intersection(FUZZYLITE_NAMES) or _BARE_RULE.search(text.replace("\r", "")):
        return "fuzzylite"
    used.update(value for entry in entries if isinstance(entry, Setting) for value in entry.values)
    if any(each.upper() in _JFUZZYLOGIC_WORDS for each in used) or any(m[1] for m in _COMMENT.finditer(text)):
        return "jFuzzyLogic"
    for block in blocks:
        outputs = {each.name for each in block.entries if each.kind == "DEFUZZIFY"}
        if any(each.kind == "FUZZIFY" and each.name in outputs for each in block.entries):
            return "jFuzzyLogic"
    return "standard"


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ModelError(f"expected a number, found {excerpt(text)}") from None


class _Reader:
    def __init__(self, draft: Draft, dialect: str, takes_top: bool) -> None:
        """`takes_top` says whether the degree on a point list's vertical edge is its top, or else its first point's."""
        self._draft, self._dialect, self._takes_top = draft, dialect, takes_top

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
        described: set[tuple[Signal, str]] = set()
        for section in sections:
            if section.kind in ("FUZZIFY", "DEFUZZIFY"):
                with at_line(draft.source, section.line):
                    self._describe(section, described)
        for signal in draft.signals:
            if (signal, "DEFUZZIFY") in described:
                with at_line(draft.source, signal.line):
                    self._settle_method(signal)
        rules = RuleReader(draft, self._dialect)
        for section in self._rule_blocks(sections):
            self._read_block(section, rules)
        for signal in draft.signals:
            if self._dialect == "fuzzylite" and signal.method in ("cogs", "wtsum"):
                signal.aggregation = "sum"  # it weighs every rule
        return members_of(draft)

    def _rule_blocks(self, sections: list[Section]) -> list[Section]:
        """Those that count. Of two with one name, jFuzzyLogic keeps only the last."""
        blocks = [each for each in sections if each.kind == "RULEBLOCK"]
        last = {each.name: each for each in blocks}
        hidden = {each.line: each.name for each in blocks if each.name and last[each.name] is not each}
        if not hidden or self._dialect == "fuzzylite":
            return blocks
        line = min(hidden)
        is_dropped = self._dialect == "jFuzzyLogic"
        reading = "only the last counts, as in jFuzzyLogic" if is_dropped else "all count, unlike in jFuzzyLogic"
        self._draft.warn(f"several rule blocks are called {excerpt(hidden[line])}, and {reading}: rename one", line)
        return [each for each in blocks if not (is_dropped and each.name) or last[each.name] is each]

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

    def _describe(self, section: Section, described: set[tuple[Signal, str]]) -> None:
        """jFuzzyLogic takes an output's terms under FUZZIFY too."""
        side = "output" if section.kind == "DEFUZZIFY" else "variable"
        own = [each for each in self._draft.signals if each.is_output or side == "variable"]
        signal = own[find(section.name, [each.name for each in own], f"declared {side}")]
        if (signal, section.kind) in described:
            raise ModelError(f"expected one {section.kind} for {excerpt(signal.name)}, found another")
        described.add((signal, section.kind))
        signal.line = section.line
        self._settings(section)  # only to refuse a wrong one
        named = {term.name: term for term in signal.terms}
        for entry in section.entries:
            with at_line(self._draft.source, entry.line):
                if isinstance(entry, TermLine):
                    signal.terms.append(term := self._term(entry, signal))
                    # fuzzylite takes the first of two, and the standard does not say.
                    if named.setdefault(term.name, term) != term and self._dialect != "fuzzylite":
                        raise ModelError(f"{excerpt(signal.name)} has two different terms called {excerpt(term.name)}")
                    is_listed = entry.shape == "(points)"
                    signal.reach += entry.numbers[::2] if is_listed else reach(term)
                else:
                    self._set(signal, entry)

    def _settle_method(self, signal: Signal) -> None:
        if self._dialect != "fuzzylite":
            signal.method = signal.method or "centroid"  # jFuzzyLogic's default
        if signal.method == "centroid" and signal.terms and all(term.shape in CONSEQUENTS for term in signal.terms):
            signal.method = "cogs"  # the centre of gravity of singletons
        if signal.method not in ("cogs", "wtsum"):
            signal.sampling = _FUZZYLITE_SAMPLING if self._dialect == "fuzzylite" else SAMPLING
            if names := [term.name for term in signal.terms if term.shape in CONSEQUENTS]:
                raise ModelError(f"the singleton {listing(names, 3)} needs METHOD : COGS, and no other kind of term")

    def _term(self, written: TermLine, signal: Signal) -> Term:
        _, name, shape, numbers, _ = written
        if shape == "(points)":
            return self._point_list(written, signal)
        if shape == "(formula)":
            return self._linear_term(written, signal)
        if shape == "(singleton)":
            return Term(name, "constant", numbers) if signal.is_output else Term(name, "trimf", numbers * 3)
        if shape in FUZZYLITE_NAMES:
            return fuzzylite_term(name, shape, numbers, sum(not each.is_output for each in self._draft.signals))
        if shape.upper() in JFUZZYLOGIC:
            return jfuzzylogic_term(name, shape.upper(), numbers)
        if not numbers and shape in (each.name for each in self._draft.signals):
            raise ModelError(f"term {excerpt(name)} is the variable {excerpt(shape)}: terms cannot move")
        known = f"points, a number or one of {listing(JFUZZYLOGIC)}"
        raise ModelError(f"term {excerpt(name)}: the shape {excerpt(shape)} is not supported; expected {known}")

    def _point_list(self, written: TermLine, signal: Signal) -> Term:
        """The standard has no vertical edges, and jFuzzyLogic takes the degree of an edge's first point."""
        name, numbers = written.name, written.numbers
        term = point_list(name, numbers)
        points = list(zip(numbers[::2], numbers[1::2], strict=True))
        rises = [a[0] for a, b in pairwise(points) if a[0] == b[0] and a[1] < b[1]]
        if self._takes_top or not rises:
            return term
        if self._dialect == "standard" and not signal.is_output:
            cause = (
                f"term {excerpt(name)} of {excerpt(signal.name)} rises vertically at {rises[0]:g}, and has the degree"
                " of the lower point there, as in jFuzzyLogic: move that point to the left if you mean the top"
            )
            self._draft.warn(cause, written.line)
        return point_list(name, list(chain.from_iterable(slanted(points, lambda ys: ys[0]))))

    def _linear_term(self, written: TermLine, signal: Signal) -> Term:
        factors = dict(zip(written.variables, written.numbers, strict=True))
        constant = factors.pop("", 0.0)
        slopes = [factors.pop(each.name, 0.0) for each in self._draft.signals if not each.is_output]
        if not signal.is_output:
            raise ModelError(f"term {excerpt(written.name)} is a formula, which only an output's term may be")
        if factors:
            raise ModelError(f"the formula of term {excerpt(written.name)} may name only inputs: {listing(factors)}")
        if not any(slopes):
            return Term(written.name, "constant", [constant])
        return Term(written.name, "linear", [*slopes, constant])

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
            # HPROD and ESUM are fuzzylite's names, and each goes with its own family.
            is_by_family = any(each.values[0] in ("HPROD", "ESUM") for each in self._settings(section))
            self._pair(chosen, DUALS if is_by_family else DUALS | FCL_PARTNERS, section.line)
        implication = chosen.get("ACT", None if is_fuzzylite else "min")
        operators = Operators(chosen.get("AND"), chosen.get("OR"), implication, chosen.get("ACCU"))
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

    def _pair(self, chosen: dict[str, str], partners: dict[str, str], line: int) -> None:
        """AND and OR come as a pair, which the later of the two sets."""
        keys = [key for key in chosen if key in ("AND", "OR")]
        last = keys[-1] if keys else "AND"
        other, own = "OR" if last == "AND" else "AND", chosen.setdefault(last, "min")
        partner = partners.get(own)
        if partner and chosen.setdefault(other, partner) != partner:
            self._draft.warn(
                f"AND and OR are not a pair, so the later sets both, as in jFuzzyLogic: {other} is {partner}", line
            )
            chosen[other] = partner


def _is_true(setting: Setting) -> bool:
    return bool(meaning(setting.values[0], {"TRUE": "yes", "FALSE": ""}, setting.key))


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
    named = spelled(term, JFUZZYLOGIC) if term.height == 1 else None
    # A list of points has no vertical edges, while TRIAN and TRAPE do.
    if points and not (is_upright and named and list(term.params) == sorted(term.params)):
        return " ".join(f"({numbers_text([x])}, {numbers_text([y])})" for x, y in points)
    if term.shape == "dsigmf" and term.height == 1 and never_negative(term):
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
    word = word_for(method, FCL_DEFUZZIFIERS, "defuzzifier")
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
        word_for(name, FCL_NORMS | FCL_CONORMS, "operator for AND or OR")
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
    usual = own if own in FCL_NORMS.values() else "min"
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
        yield f"    AND : {word_for(norm, FCL_NORMS, 'AND operator')};"
        yield f"    OR : {word_for(FCL_PARTNERS[norm], FCL_CONORMS, 'OR operator')};"
        yield f"    ACT : {word_for(usual_name(fis.imp_method), {'MIN': 'min', 'PROD': 'prod'}, 'implication')};"
        yield f"    ACCU : {word_for(usual_name(fis.agg_method), FCL_ACCUMULATIONS, 'aggregation')};"
        yield from (f"    RULE {next(numbers)} : {rule};" for rule in rules)
        yield "END_RULEBLOCK"
