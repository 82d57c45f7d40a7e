"""The text of an FCL file as function blocks, sections and their entries, by grammars/fcl.lark."""

from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import lark

from fistool.errors import FormatError, excerpt
from fistool.formats.text_limits import plain_lines
from fistool.model.parsing import Parser

_SECTIONS = ("FUNCTION_BLOCK", "FUZZIFY", "DEFUZZIFY", "RULEBLOCK")
_KEYWORDS = (*_SECTIONS, *(f"_END_{each}" for each in _SECTIONS), "VAR_INPUT", "VAR_OUTPUT", "VAR", "_END_VAR", "_TERM")
_WORDING = {
    **{name: name.strip("_") for name in _KEYWORDS},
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
