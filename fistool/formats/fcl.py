"""Reading and writing the FCL of IEC 61131-7, in three dialects: the standard's, jFuzzyLogic's and fuzzylite's.

What is written is the standard's, with jFuzzyLogic's additions where a system needs them.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, count, pairwise
from typing import Any, NamedTuple

import lark

from fistool.errors import FormatError, ModelError, excerpt, listing
from fistool.formats.foreign_rules import ForeignRuleReader, Operators
from fistool.formats.importing import ParsedSystem, ParsedVariable, at_line, connect, members_of, require_within_limits
from fistool.formats.lowering import (
    LoweredSystem,
    condition_text,
    operations_in,
    positional_defuzzifier,
    without_clipping,
)
from fistool.formats.text_files import Limitation, Section, SettingLine, Written, flat_entries, plain_lines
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
    extent,
    foreign_shape,
    fuzzylite_term,
    is_true,
    jfuzzylogic_term,
    listed_points,
    model_name,
    never_negative,
    numbers_text,
    outputs_comment,
    parse_number,
    point_list,
    stated_outputs,
    usable_names,
    variable_names,
    word_for,
)
from fistool.model import FIS, System, Term, Variable
from fistool.model.conditions import Compound, Statement
from fistool.model.operators import DUALS, OPERATORS, T_NORMS, usual_name
from fistool.model.parsing import Parser
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS, SHAPES, Role, slanted
from fistool.model.trees import port_variable
from fistool.model.values import find

_SECTIONS = ("FUNCTION_BLOCK", "FUZZIFY", "DEFUZZIFY", "RULEBLOCK")
_TERMINALS = (*_SECTIONS, "VAR", *(f"_END_{each}" for each in (*_SECTIONS, "VAR")), "VAR_INPUT", "VAR_OUTPUT", "_TERM")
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


class _Declaration(NamedTuple):
    line: int
    name: str
    range: tuple[float, ...] | None


class _FclTerm(NamedTuple):
    line: int
    name: str
    #: A shape's name, or one of "(points)", "(singleton)" and "(formula)".
    shape: str
    numbers: list[float]
    #: For a formula, the variable that each number multiplies, or "" for the constant.
    variables: tuple[str, ...] = ()


class _FclRule(NamedTuple):
    line: int
    text: str


def _name(token: lark.Token | None) -> str:
    return " ".join((token or "").split())


class _FclTransformer(lark.Transformer):
    start = list

    def section(self, parts: list[Any]) -> Section:
        keyword, name, *entries = parts
        return Section(keyword.line, keyword.type, _name(name), list(flat_entries(entries)))

    block = section

    def declarations(self, parts: list[Any]) -> Section:
        return self.section([parts[0], None, *parts[1:]])

    def declaration(self, parts: list[Any]) -> list[_Declaration]:
        *names, comment = parts
        ends = tuple(map(float, comment.split("(")[2].partition(")")[0].split(".."))) if comment else None
        return [_Declaration(name.line, _name(name), ends) for name in names]

    def term(self, parts: list[Any]) -> _FclTerm:
        name, value = parts
        if getattr(value, "type", None) == "FORMULA":
            with suppress(FormatError):
                linear = _parser().parse(value[len("function") :], start="sum")
                return _FclTerm(name.line, _name(name), "(formula)", list(linear.values()), tuple(linear))
        if kind := _UNSUPPORTED_TERMS.get(getattr(value, "type", "")):
            raise FormatError(f"term {excerpt(_name(name))} is {kind}, which fistool does not evaluate", line=name.line)
        shape, numbers = ("(singleton)", [float(value)]) if isinstance(value, lark.Token) else value
        return _FclTerm(name.line, _name(name), shape, numbers)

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

    def setting(self, parts: list[Any]) -> SettingLine:
        return SettingLine(parts[0].line, parts[0].upper(), [each.upper() for each in parts[1:]])

    def rule(self, parts: list[Any]) -> _FclRule:
        return _FclRule(parts[0].line, str(parts[0]))

    def plain_rules(self, parts: list[Any]) -> list[_FclRule]:
        lines = enumerate(parts[0].split("\n"), parts[0].line)
        return [_FclRule(line, text.partition(": ")[2][:-1]) for line, text in lines]


@cache
def _parser() -> Parser:
    return Parser("fcl.lark", _FclTransformer(), _WORDING, pieces=["sum"])


#: jFuzzyLogic's sampling, which also serves for the standard's integrals.
_SAMPLING = Sampling(1000, "starts")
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
    blocks = _parser().parse(plain_lines(text, source), source)  # a block's entries are its sections
    entries = [entry for block in blocks for section in block.entries for entry in section.entries]
    counts = Counter(map(type, entries))
    require_within_limits(counts[_Declaration], counts[_FclRule], source)
    dialect, members, names = _dialect(text, blocks, entries), [], Counter[str]()
    takes_top = dialect == "fuzzylite" or all(sign.search(text) for sign in _OWN_LAYOUT)
    for block in blocks:
        name = block.header or "Untitled"
        names[name] += 1
        parsed = ParsedSystem(name if names[name] == 1 else f"{name}_{names[name]}", source)
        with at_line(source, block.line):
            members += _FclReader(parsed, dialect, takes_top).members(block.entries)
            if len(blocks) > 1 and not (members[-1].inputs and members[-1].outputs):
                raise ModelError(
                    f"the function block {excerpt(name)} needs an input and an output to be part of a tree"
                )
    with at_line(source, None):
        return connect(members, blocks[0].header or "Untitled", stated_outputs(text))


def _dialect(text: str, blocks: list[Section], entries: list[object]) -> str:
    """The program that the file was written for, recognised by syntax that only that program reads."""
    used = {entry.shape for entry in entries if isinstance(entry, _FclTerm)}
    if used.intersection(FUZZYLITE_NAMES) or _BARE_RULE.search(text.replace("\r", "")):
        return "fuzzylite"
    used.update(value for entry in entries if isinstance(entry, SettingLine) for value in entry.value)
    if any(each.upper() in _JFUZZYLOGIC_WORDS for each in used) or any(m[1] for m in _COMMENT.finditer(text)):
        return "jFuzzyLogic"
    for block in blocks:
        outputs = {each.header for each in block.entries if each.kind == "DEFUZZIFY"}
        if any(each.kind == "FUZZIFY" and each.header in outputs for each in block.entries):
            return "jFuzzyLogic"
    return "standard"


class _FclReader:
    def __init__(self, parsed: ParsedSystem, dialect: str, takes_top: bool) -> None:
        """`takes_top` says whether the degree on a point list's vertical edge is its top, or else its first point's."""
        self._parsed, self._dialect, self._takes_top = parsed, dialect, takes_top

    def members(self, sections: list[Section]) -> list[FIS]:
        parsed = self._parsed
        self._declare([each for each in sections if each.kind in ("VAR_INPUT", "VAR_OUTPUT")])
        seen: set[tuple[ParsedVariable, str]] = set()
        for section in sections:
            if section.kind in ("FUZZIFY", "DEFUZZIFY"):
                with at_line(parsed.source, section.line):
                    self._read_variable(section, seen)
        for variable in parsed.variables:
            if (variable, "DEFUZZIFY") in seen:
                with at_line(parsed.source, variable.line):
                    self._choose_method(variable)
        rules = ForeignRuleReader(parsed, self._dialect)
        for section in self._rule_blocks(sections):
            self._read_block(section, rules)
        for variable in parsed.variables:
            if self._dialect == "fuzzylite" and variable.method in ("cogs", "wtsum"):
                variable.aggregation = "sum"  # it weighs every rule
        return members_of(parsed)

    def _declare(self, sections: list[Section]) -> None:
        declared: dict[str, ParsedVariable] = {}
        for section in sections:
            for line, name, ends in section.entries:
                if name in declared:
                    raise FormatError(f"the variable {excerpt(name)} is declared twice", self._parsed.source, line)
                declared[name] = ParsedVariable(name, line, section.kind == "VAR_OUTPUT")
                if section.kind == "VAR_OUTPUT":
                    declared[name].default = "nan"
                elif ends:
                    declared[name].range = ends
        self._parsed.variables += declared.values()

    def _rule_blocks(self, sections: list[Section]) -> list[Section]:
        """The rule blocks that count. Of two with the same name, jFuzzyLogic keeps only the last."""
        blocks = [each for each in sections if each.kind == "RULEBLOCK"]
        last = {each.header: each for each in blocks}
        hidden = {each.line: each.header for each in blocks if each.header and last[each.header] is not each}
        if not hidden or self._dialect == "fuzzylite":
            return blocks
        line = min(hidden)
        is_dropped = self._dialect == "jFuzzyLogic"
        reading = "only the last counts, as in jFuzzyLogic" if is_dropped else "all count, unlike in jFuzzyLogic"
        self._parsed.warn(f"several rule blocks are called {excerpt(hidden[line])}, and {reading}: rename one", line)
        return [each for each in blocks if not (is_dropped and each.header) or last[each.header] is each]

    def _settings(self, section: Section) -> list[SettingLine]:
        settings, known = [each for each in section.entries if isinstance(each, SettingLine)], _KEYS[section.kind]
        for line, key, values in settings:
            if key not in known:
                cause = f"{section.kind} has no setting {excerpt(key)}; expected {listing(known)}"
                raise FormatError(cause, self._parsed.source, line)
            if "NC" in values or "PREVIOUS" in values:
                cause = f"the output {excerpt(section.header)} keeps its previous value, which fistool never does"
                raise FormatError(cause, self._parsed.source, line)
            if len(values) != (2 if key == "RANGE" else 1):
                cause = f"{key}: expected {'(low .. high)' if key == 'RANGE' else 'one value'}"
                raise FormatError(cause, self._parsed.source, line)
        return settings

    def _read_variable(self, section: Section, seen: set[tuple[ParsedVariable, str]]) -> None:
        """Read a FUZZIFY or DEFUZZIFY section. jFuzzyLogic also takes an output's terms under FUZZIFY."""
        side = "output" if section.kind == "DEFUZZIFY" else "variable"
        own = [each for each in self._parsed.variables if each.is_output or side == "variable"]
        variable = own[find(section.header, [each.name for each in own], f"declared {side}")]
        if (variable, section.kind) in seen:
            raise ModelError(f"expected one {section.kind} for {excerpt(variable.name)}, found another")
        seen.add((variable, section.kind))
        variable.line = section.line
        self._settings(section)  # only to refuse a wrong one
        named = {term.name: term for term in variable.terms}
        for entry in section.entries:
            with at_line(self._parsed.source, entry.line):
                if isinstance(entry, _FclTerm):
                    term = self._term(entry, variable)
                    variable.terms.append(term)
                    # fuzzylite takes the first of two, and the standard does not say.
                    if named.setdefault(term.name, term) != term and self._dialect != "fuzzylite":
                        raise ModelError(
                            f"{excerpt(variable.name)} has two different terms called {excerpt(term.name)}"
                        )
                    is_listed = entry.shape == "(points)"
                    variable.extent += entry.numbers[::2] if is_listed else extent(term)
                else:
                    self._set(variable, entry)

    def _choose_method(self, variable: ParsedVariable) -> None:
        if self._dialect != "fuzzylite":
            variable.method = variable.method or "centroid"  # jFuzzyLogic's default
        singletons = [term.name for term in variable.terms if term.shape in CONSEQUENTS]
        if variable.method == "centroid" and 0 < len(singletons) == len(variable.terms):
            variable.method = "cogs"  # the centre of gravity of singletons
        if variable.method not in ("cogs", "wtsum"):
            variable.sampling = _FUZZYLITE_SAMPLING if self._dialect == "fuzzylite" else _SAMPLING
            if singletons:
                named = listing(singletons, 3)
                raise ModelError(f"the singleton {named} needs METHOD : COGS, and no other kind of term")

    def _term(self, written: _FclTerm, variable: ParsedVariable) -> Term:
        _, name, shape, numbers, _ = written
        if shape == "(points)":
            return self._point_list(written, variable)
        if shape == "(formula)":
            return self._linear_term(written, variable)
        if shape == "(singleton)":
            return Term(name, "constant", numbers) if variable.is_output else Term(name, "trimf", numbers * 3)
        if shape in FUZZYLITE_NAMES:
            return fuzzylite_term(name, shape, numbers, sum(not each.is_output for each in self._parsed.variables))
        if shape.upper() in JFUZZYLOGIC:
            return jfuzzylogic_term(name, shape.upper(), numbers)
        if not numbers and shape in (each.name for each in self._parsed.variables):
            raise ModelError(f"term {excerpt(name)} is the variable {excerpt(shape)}: terms cannot move")
        known = f"points, a number or one of {listing(JFUZZYLOGIC)}"
        raise ModelError(f"term {excerpt(name)}: the shape {excerpt(shape)} is not supported; expected {known}")

    def _point_list(self, written: _FclTerm, variable: ParsedVariable) -> Term:
        """A term from a list of points. On a vertical edge, jFuzzyLogic takes the degree of the edge's first point."""
        name, numbers = written.name, written.numbers
        term = point_list(name, numbers)
        points = list(zip(numbers[::2], numbers[1::2], strict=True))
        rises = [a[0] for a, b in pairwise(points) if a[0] == b[0] and a[1] < b[1]]
        if self._takes_top or not rises:
            return term
        if self._dialect == "standard" and not variable.is_output:
            cause = (
                f"term {excerpt(name)} of {excerpt(variable.name)} rises vertically at {rises[0]:g}, and has the degree"
                " of the lower point there, as in jFuzzyLogic: move that point to the left if you mean the top"
            )
            self._parsed.warn(cause, written.line)
        return point_list(name, list(chain.from_iterable(slanted(points, lambda ys: ys[0]))))

    def _linear_term(self, written: _FclTerm, variable: ParsedVariable) -> Term:
        factors = dict(zip(written.variables, written.numbers, strict=True))
        constant = factors.pop("", 0.0)
        slopes = [factors.pop(each.name, 0.0) for each in self._parsed.variables if not each.is_output]
        if not variable.is_output:
            raise ModelError(f"term {excerpt(written.name)} is a formula, which only an output's term may be")
        if factors:
            raise ModelError(f"the formula of term {excerpt(written.name)} may name only inputs: {listing(factors)}")
        if not any(slopes):
            return Term(written.name, "constant", [constant])
        return Term(written.name, "linear", [*slopes, constant])

    def _set(self, variable: ParsedVariable, setting: SettingLine) -> None:
        _, key, values = setting
        match key:
            case "RANGE":
                variable.range = parse_number(values[0]), parse_number(values[1])
            case "METHOD":
                variable.method = model_name(values[0], FCL_DEFUZZIFIERS | {"COGSS": "wtsum", "MOM": "mom"}, "METHOD")
                if variable.method == "mom" and self._dialect == "fuzzylite":
                    variable.method = "mom_first"
            case "DEFAULT":
                variable.default = parse_number(values[0])
            case "ACCU":
                variable.aggregation = self._accumulation(setting)
            case "LOCK":
                variable.clip = bool(model_name(values[0], {"RANGE": "clip"}, "LOCK"))
            case "ENABLED":
                variable.is_enabled = is_true(setting.value[0], setting.key)

    def _accumulation(self, setting: SettingLine) -> str:
        if setting.value == ["NSUM"] and self._dialect != "fuzzylite":
            # The standard scales the sum down to a peak of 1, which moves no defuzzifier.
            readings = ["a plain sum, as the standard does", "BSUM, as jFuzzyLogic does"]
            taken, other = readings if self._dialect == "standard" else readings[::-1]
            self._parsed.warn(f"read NSUM as {taken}, and not as {other}: SUM or BSUM would settle it", setting.line)
            if self._dialect == "standard":
                return "sum"
        return model_name(setting.value[0], EVERY_FCL_CONORM, "ACCU")

    def _read_block(self, section: Section, rules: ForeignRuleReader) -> None:
        parsed, is_fuzzylite = self._parsed, self._dialect == "fuzzylite"
        chosen: dict[str, str] = {}
        for setting in self._settings(section):
            with at_line(parsed.source, setting.line):
                if setting.key == "ENABLED":
                    if not is_true(setting.value[0], setting.key):
                        return
                elif setting.key == "ACCU":
                    chosen["ACCU"] = self._accumulation(setting)
                elif setting.value != ["NONE"]:
                    names = EVERY_FCL_CONORM if setting.key == "OR" else EVERY_FCL_NORM
                    chosen[setting.key] = model_name(setting.value[0], names, setting.key)
        if not is_fuzzylite:
            # HPROD and ESUM are fuzzylite's names, and each goes with its own family.
            is_by_family = any(each.value[0] in ("HPROD", "ESUM") for each in self._settings(section))
            self._pair_operators(chosen, DUALS if is_by_family else DUALS | FCL_PARTNERS, section.line)
        implication = chosen.get("ACT", None if is_fuzzylite else "min")
        operators = Operators(chosen.get("AND"), chosen.get("OR"), implication, chosen.get("ACCU"))
        parsed.declared += filter(None, [operators.conjunction, operators.disjunction])
        start = len(parsed.conclusions)
        for entry in section.entries:
            if isinstance(entry, _FclRule):
                rules.read(entry.text, entry.line, operators)
        for output in dict.fromkeys(each.output for each in parsed.conclusions[start:]):
            accumulation = chosen.get("ACCU", output.aggregation or "sum")
            if output.aggregation not in (None, accumulation):
                cause = f"the output {excerpt(output.name)} is given two different ACCU methods"
                raise FormatError(cause, parsed.source, section.line)
            output.aggregation = accumulation

    def _pair_operators(self, chosen: dict[str, str], partners: dict[str, str], line: int) -> None:
        """Make the chosen AND and OR a pair, as FCL requires. The later of the two decides."""
        keys = [key for key in chosen if key in ("AND", "OR")]
        last = keys[-1] if keys else "AND"
        other, own = "OR" if last == "AND" else "AND", chosen.setdefault(last, "min")
        partner = partners.get(own)
        if partner and chosen.setdefault(other, partner) != partner:
            self._parsed.warn(
                f"AND and OR are not a pair, so the later sets both, as in jFuzzyLogic: {other} is {partner}", line
            )
            chosen[other] = partner


# Writing

#: The words of the standard and of jFuzzyLogic.
_KEYWORDS = """
    function_block end_function_block var var_input var_output end_var fuzzify end_fuzzify defuzzify end_defuzzify
    ruleblock end_ruleblock rule if then is not and or with act accu method default range term real nc option function
    singletons abs cos sin tan exp ln log coa cog cogs cogf lm rm mm min max prod bdif asum bsum nsum sum probor dmin
    dmax einstein hamacher nipmin nipmax trian trape gauss gauss2 gbell sigm dsigm cosine inf nan lock enabled any
"""
_RESERVED = frozenset(_KEYWORDS.split())


def write(system: System) -> Written:
    """The FCL file for a system. A tree has a function block for each member, connected by equal names."""
    wiring, limitations = system.wiring, list[Limitation]()
    names = variable_names([port_variable(system.systems, port).name for port in wiring.ports], _RESERVED)
    titles = usable_names([each.name for each in system.systems], "system", _RESERVED)
    lines: list[str] = []
    for member, (fis, title) in enumerate(zip(system.systems, titles, strict=True)):
        own = [names[signal] for signal in (*wiring.sources[member], *wiring.results(member))]
        if len(set(own)) < len(own):
            raise ModelError(f"it cannot give one value to two inputs of the member {excerpt(fis.name)}")
        lines += [f"FUNCTION_BLOCK {title}", *_block(fis, own, limitations), "", "END_FUNCTION_BLOCK", ""]
    if list(wiring.outputs) != list(range(wiring.input_count, len(names))):
        lines += [f"(* {outputs_comment([names[at] for at in wiring.outputs])} *)", ""]
    return Written("\n".join(lines), limitations, [names[at] for at in (*range(wiring.input_count), *wiring.outputs)])


def _is_inverted_bell(term: Term) -> bool:
    """Whether it is a bell with a negative exponent. jFuzzyLogic refuses that, so it is written as NOT a bell."""
    return term.shape == "gbellmf" and term.params[1] < 0


def _term_name(term: Term) -> str:
    return f"not_{term.name}" if _is_inverted_bell(term) else term.name


def _spelling(term: Term, inputs: Sequence[str]) -> str | None:
    """What follows ":=" in the term's line, or None if FCL has no such shape. An inverted bell is made upright."""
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
    named = foreign_shape(term, JFUZZYLOGIC) if term.height == 1 else None
    # A list of points has no vertical edges, while TRIAN and TRAPE do.
    if points and not (is_upright and named and list(term.params) == sorted(term.params)):
        return " ".join(f"({numbers_text([x])}, {numbers_text([y])})" for x, y in points)
    if term.shape == "dsigmf" and term.height == 1 and never_negative(term):
        return f"DSIGM {numbers_text(term.params)}"
    if term.shape == "cosinemf" and named:
        return f"COSINE {numbers_text([abs(term.params[1]) / 2, term.params[0]])}"
    if term.shape == "gauss2mf" and term.params[1] > term.params[3]:
        return None
    return f"{named[0]} {numbers_text(named[1])}" if named else None


def _span(variable: Variable) -> str:
    return " .. ".join(numbers_text([end]) for end in variable.range)


def _block(fis: FIS, names: list[str], limitations: list[Limitation]) -> Iterator[str]:
    fis = without_clipping(fis, limitations)
    first = len(fis.inputs)
    inverted = [term for each in fis.outputs for term in each.terms if _is_inverted_bell(term)]  # THEN takes no NOT
    lowered = LoweredSystem(
        fis, lambda term: term not in inverted and bool(_spelling(term, names[:first])), [1.0], limitations
    )
    labels = [usable_names(map(_term_name, terms), "t", _RESERVED) for terms in lowered.terms]
    yield from ("", "VAR_INPUT")
    yield from (f"    {name} : REAL; (* RANGE({_span(each)}) *)" for name, each in zip(names, fis.inputs, strict=False))
    yield from ("END_VAR", "", "VAR_OUTPUT", *(f"    {name} : REAL;" for name in names[first:]), "END_VAR")
    for at, (name, variable) in enumerate(zip(names, fis.inputs + fis.outputs, strict=True)):
        keyword = "FUZZIFY" if at < first else "DEFUZZIFY"
        yield from ("", f"{keyword} {name}")
        for label, term in zip(labels[at], lowered.terms[at], strict=True):
            yield f"    TERM {label} := {_spelling(term, names[:first])};"
        if at >= first:
            yield from _settings(fis, variable, limitations)
        yield f"END_{keyword}"
    yield from _rule_blocks(fis, lowered, names, labels)


def _settings(fis: FIS, variable: Variable, limitations: list[Limitation]) -> Iterator[str]:
    method = positional_defuzzifier(fis, variable, limitations)
    if fis.type == "mamdani" and fis.sampling != _SAMPLING:
        limitations.append(Limitation("sampling", f"sampling at {fis.sampling or Sampling()}"))
    if method == "mom_first":
        limitations.append(Limitation("other", "the mean of only the first stretch of maxima (mom_first)"))
    has_equal_terms = len({term.params for term in variable.terms}) < len(variable.terms)
    if fis.type == "sugeno" and fis.agg_method != "sum" and has_equal_terms:
        limitations.append(Limitation("other", f"two different singletons of {excerpt(variable.name)} at one place"))
    method = {"wtaver": "cogs", "mom_first": "mom"}.get(method, method)
    word = word_for(method, FCL_DEFUZZIFIERS, "defuzzifier")
    yield f"    METHOD : {'COGF' if any(term.shape == 'linear' for term in variable.terms) else word};"
    if variable.default != "nan":
        yield f"    DEFAULT := {numbers_text([variable.fallback])};"
    else:
        what = f"the default NaN of {excerpt(variable.name)}, for which jFuzzyLogic keeps the previous value"
        limitations.append(Limitation("nan", what))
    if variable.range[0] < variable.range[1]:  # jFuzzyLogic refuses a range with no width
        yield f"    RANGE := ({_span(variable)});"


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


def _rule_blocks(fis: FIS, lowered: LoweredSystem, names: list[str], labels: list[list[str]]) -> Iterator[str]:
    """AND and OR come as a pair, so rules that need different pairs go in different blocks."""

    @cache
    def operand(part: Statement | Compound) -> str:
        if isinstance(part, Compound):
            if part.operation != "not":
                raise ModelError(f"it has no place for {excerpt(part.operation)}")
            return f"NOT ({condition_text(part.parts[0], operand, ' AND ', ' OR ')})"
        at, (term, negated, _) = part
        verb = "IS NOT" if negated != _is_inverted_bell(lowered.terms[at][term]) else "IS"
        return f"{names[at]} {verb} {labels[at][term]}"

    own, first = usual_name(fis.and_method), len(fis.inputs)
    usual = own if own in FCL_NORMS.values() else "min"
    blocks: dict[str, list[str]] = {}
    for number, condition, conclusions, weight in lowered.rules:
        try:
            norm = _norm_for(operations_in(condition)) or usual
            text = condition_text(condition, operand, " AND ", " OR ")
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
