"""The text of a .fis file as sections, settings, terms and rule lines, by grammars/fis.lark."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import lark
from lark import Token

from fistool import limits
from fistool.errors import FormatError
from fistool.formats.text_files import Section, SettingLine, flat_entries, plain_lines, require_at_most
from fistool.model.parsing import Parser
from fistool.model.wiring import Port

Vector = tuple[float, ...]

#: The .fistree formats. A tree is written in the first, which older releases open too; the second adds single systems.
TREE_VERSION, NEWEST_VERSION = 1, 2


class WireLine(NamedTuple):
    line: int
    key: str
    ports: tuple[Port, ...]


class TermLine(NamedTuple):
    line: int
    key: str
    name: str
    shape: str
    params: Vector | float
    lower_scale: Vector | float | None = None
    lower_lag: Vector | float | None = None


class RuleLine(NamedTuple):
    line: int
    #: The indices, as they are written.
    antecedent: list[str]
    consequent: list[str]  # empty where the line has no comma
    weight: float
    connective: float


_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}

_RULE_START = re.compile(r"\n[^\S\n]*+[-\d]")

_WORDING = {
    **dict.fromkeys(["_PREAMBLE", "SYSTEM", "TREE", "CONTROLLER"], "the [System] section of a MATLAB .fis file"),
    **dict.fromkeys(["TEXT", "UNCLOSED_TEXT", "SHAPE"], "text in quotes"),
    **dict.fromkeys(["NUMBER", "CONSTANT", "SIGN", "_OPEN"], "a number"),
    **dict.fromkeys(["ADD", "MULTIPLY", "POWER"], "an operator"),
    **dict.fromkeys(["PLAIN_VECTOR", "LSQB"], "numbers in brackets"),
    **dict.fromkeys(["TERM_KEY", "PLAIN_TERMS"], "an MF line"),
    **dict.fromkeys(["INDICES", "PLAIN_RULES", "RULE_KEY"], "a rule's term numbers, as in '1 2, 1 (1) : 1'"),
    "PORT": "a variable, as in System1.Output1",
    "INPUT": "[InputN]",
    "OUTPUT": "[OutputN]",
    "RULES": "[Rules]",
    **dict.fromkeys(["KEY", "PLAIN_SETTINGS"], "a Key=value line"),
    "TERM_NAME": "a term as 'name':'shape',[parameters]",
    "_NL": "the end of the line",
}


_FUZZYLITES_COMMENT = re.compile(r"\W*Code automatically generated with fuzzylite")
_FUZZYLITES_RULE = re.compile(r"\[Rules\]\s*+(?:#[^\r\n]*+\s*+)*+(?:-?\d++\.\d++ )++,")


def may_be_fuzzylites(text: str) -> bool:
    """Whether the first rule has decimals and a space after each index. fuzzylite writes that, but a person may too."""
    return bool(_FUZZYLITES_RULE.search(text))


def is_fuzzylites(text: str) -> bool:
    """Whether fuzzylite wrote this file. It signs one in a comment, and version 4 wrote a key that is its alone."""
    return bool(_FUZZYLITES_COMMENT.match(text)) or ("\nEnabled=" in text and may_be_fuzzylites(text))


def _unquoted(token: Token) -> str:
    if token.type == "UNCLOSED_TEXT":
        return token[1:].rstrip()
    return token[1:-1].replace("''", "'") if token[0] == "'" else token[1:-1]


def _numbers(bracketed: str) -> Vector:
    return tuple(map(float, bracketed[1:-1].split()))


def _port(text: str) -> Port:
    member, variable = map(int, re.findall("[0-9]+", text))
    return Port(member - 1, "output" in text.lower(), variable - 1)


class _FisTransformer(lark.Transformer):
    """Builds sections. A run of plain lines becomes an iterator, which cannot fail, so a check can skip it."""

    start = list

    def system(self, parts: list[Any]) -> Section:
        header, *entries = parts
        return Section(header.line, header.type.lower(), str(header), flat_entries(entries))

    tree = controller = variable = rules = system

    def format_version(self, parts: list[Token]) -> Iterator[Any]:
        """Checked at once, since the rest of a newer file may not parse."""
        if float(parts[0]) not in range(1, NEWEST_VERSION + 1):
            cause = f"this file has format version {parts[0]}, and this fistool reads up to {NEWEST_VERSION}"
            raise FormatError(f"{cause}: upgrade fistool", line=parts[0].line)
        return iter(())

    def wire(self, parts: list[Any]) -> WireLine:
        key, *ports = parts
        return WireLine(key.line, str(key), tuple(map(_port, filter(None, ports))))

    def setting(self, parts: list[Any]) -> SettingLine:
        key, value = parts
        return SettingLine(key.line, str(key), _unquoted(value) if isinstance(value, Token) else value)

    rule_text = setting

    def term(self, parts: list[Any]) -> TermLine:
        key, name, shape, *numbers = parts
        return TermLine(key.line, str(key), _unquoted(name), _unquoted(shape), *numbers)

    def rule(self, parts: list[Any]) -> RuleLine:
        before, after, weight, connective = parts
        return RuleLine(before.line, before.split(), (after or "").split(), weight, float(connective))

    def plain_vector(self, parts: list[Token]) -> Vector:
        return _numbers(parts[0])

    def plain_settings(self, parts: list[Any]) -> Iterator[SettingLine]:
        for line, text in enumerate(parts[0].split("\n"), parts[0].line):
            key, _, value = text.partition("=")
            if value[0] == "'":
                yield SettingLine(line, key, value[1:-1])
            else:
                yield SettingLine(line, key, _numbers(value) if value[0] == "[" else float(value))

    def plain_terms(self, parts: list[Any]) -> Iterator[TermLine]:
        for line, text in enumerate(parts[0].split("\n"), parts[0].line):
            key, name, _, shape, rest = text.split("'")
            yield TermLine(line, key[:-1], name, shape, _numbers(rest[1:]))

    def plain_rules(self, parts: list[Any]) -> Iterator[RuleLine]:
        lines = parts[0].replace(" (", ",").replace(") :", ",").split("\n")
        for line, text in enumerate(lines, parts[0].line):
            before, after, weight, connective = text.split(",")
            yield RuleLine(line, before.split(), after.split(), float(weight), float(connective))

    def vector(self, parts: list[Any]) -> Vector:
        numbers = tuple(part for part in parts if not isinstance(part, Token))
        commas = [part for part in parts if isinstance(part, Token)]
        if commas and len(commas) != len(numbers) - 1:
            cause = "expected spaces or commas between the numbers, found both: write a decimal as 7.5, not 7,5"
            raise FormatError(cause, line=commas[0].line)
        return numbers

    def number(self, parts: list[Token]) -> float:
        return float(parts[0])

    def constant(self, parts: list[Token]) -> float:
        return getattr(math, parts[0].lower())

    def unary(self, parts: list[Any]) -> float:
        sign, value = parts
        return -value if sign == "-" else value

    def binary(self, parts: list[Any]) -> float:
        left, symbol, right = parts
        try:
            return _ARITHMETIC[symbol](left, right)
        except (ArithmeticError, ValueError):
            cause = f"expected a finite real number, found {left:g} {symbol} {right:g}"
            raise FormatError(cause, line=symbol.line) from None


@cache
def _parser() -> Parser:
    return Parser("fis.lark", _FisTransformer(), _WORDING)


def parse(text: str, source: str | None = None) -> list[Section]:
    """The sections "system", each "input" and "output", and "rules". After a "tree", these come for each member."""
    return [section._replace(entries=list(section.entries)) for section in parse_lazily(text, source)]


def parse_lazily(text: str, source: str | None) -> list[Section]:
    """Raise whatever `parse` would. This is quicker, as the sections' entries are built only on demand."""
    text = plain_lines(text, source)
    # Counted before parsing, so that the refusal is quick.
    require_at_most("rules", len(_RULE_START.findall(text)), limits.MAX_RULES, source)
    return _parser().parse(text, source)
