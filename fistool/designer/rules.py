"""Editing rules as text and as a table.

Typed rules wait outside the system, as a draft, while a line has a mistake. The table is for two inputs, and has a row
for each term of the first and a column for each term of the second.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from fistool.designer.edits import Rules
from fistool.errors import FistoolError, ModelError, counted, listing
from fistool.model import FIS, Clause, Connective, Rule, Variable
from fistool.model.conditions import CompoundRule
from fistool.model.display import rule_texts
from fistool.model.rule_reader import RuleReader

#: A line's text from "then" on, and the weight after it.
_CONCLUSIONS = re.compile(r"(?im)((?:\bthen\b|=>).*?\S)( *\([\d., ]*\) *| *)$")


class Draft(NamedTuple):
    text: str
    #: What is wrong, by line from 1.
    mistakes: dict[int, str]

    def __str__(self) -> str:
        lines = list(self.mistakes)
        return f"a mistake on line {lines[0]}" if len(lines) == 1 else f"mistakes on {counted(len(lines), 'line')}"


class _Lines:
    """Reads each different line once, so that typing stays quick in a long list."""

    def __init__(self, inputs: tuple[Variable, ...], outputs: tuple[Variable, ...]) -> None:
        self._reader = RuleReader(inputs, outputs)
        #: A rule, or what is wrong with the line.
        self.known: dict[str, Rule | str] = {}

    def read(self, line: str) -> Rule | str:
        if line not in self.known:
            try:
                self.known[line] = self._reader.read(line)
            except FistoolError as error:
                self.known[line] = getattr(error, "cause", error.message)
        return self.known[line]


_lines_for = lru_cache(maxsize=2)(_Lines)


def _lines(fis: FIS) -> _Lines:
    lines = _lines_for(fis.inputs, fis.outputs)
    if not lines.known:
        lines.known.update(zip(fis.rule_texts(), fis.rules, strict=True))
    return lines


def _numbered(text: str) -> dict[int, str]:
    return {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}


def unread(fis: FIS, text: str) -> int:
    """How many lines are still to be parsed."""
    return len(set(_numbered(text).values()) - _lines(fis).known.keys())


def _needed_outputs(fis: FIS) -> list[int]:
    """The outputs that a typed rule must conclude: those that every rule of a Sugeno system concludes."""
    if fis.type != "sugeno":
        return []
    return [at for at in range(len(fis.outputs)) if all(rule.conclusions[at] for rule in fis.rules)]


def read_rules(fis: FIS, text: str) -> Rules | Draft:
    """The edit that gives the system these rules, or a draft if any line has a mistake."""
    lines = _lines(fis)
    found = {number: lines.read(line) for number, line in _numbered(text).items()}
    needed = _needed_outputs(fis)
    mistakes = {}
    for number, rule in found.items():
        if isinstance(rule, str):
            mistakes[number] = rule
        elif left_out := [fis.output_names[at] for at in needed if not rule.conclusions[at]]:
            mistakes[number] = (
                f"give {listing(left_out)} a term too: a Sugeno rule that leaves an output out gives it 0"
            )
    if mistakes:
        return Draft(text, mistakes)
    try:
        return Rules(fis, list(found.values()))  # type: ignore[arg-type]
    except ModelError as error:
        at = int(error.place[1]) if error.place[:1] == ("rules",) else len(found) - 1
        return Draft(text, {list(found)[at]: error.message.replace(f"rule {at + 1} ", "this rule ", 1)})


def _names(fis: FIS) -> list[list[str]]:
    return [[variable.name, *(term.name for term in variable.terms)] for variable in fis.inputs + fis.outputs]


def respelled(text: str, old: FIS, new: FIS) -> str:
    """The text, with its valid lines following whatever was renamed between the two systems.

    If a Sugeno system has gained an output, every line concludes its middle term, as the system's own rules do.
    """
    if new.type == "sugeno" and len(new.outputs) > len(old.outputs):
        output = new.outputs[-1]
        return _CONCLUSIONS.sub(rf"\1 and {output.name} is {output.terms[1].name}\2", text)
    before, after = _names(old), _names(new)
    if before == after or list(map(len, before)) != list(map(len, after)):
        return text
    lines, reader = text.split("\n"), _lines(old)
    found = {number: reader.read(line) for number, line in _numbered(text).items()}
    rules = {number: rule for number, rule in found.items() if isinstance(rule, Rule)}
    for number, line in zip(rules, rule_texts(rules.values(), new.inputs, new.outputs), strict=True):
        lines[number - 1] = line
    return "\n".join(lines)


Cell = tuple[int, int]

MOST_CELLS = 2500


def has_table(fis: FIS) -> bool:
    return len(fis.inputs) == 2 and 0 < len(fis.inputs[0].terms) * len(fis.inputs[1].terms) <= MOST_CELLS


def is_plain(clause: Clause | None) -> bool:
    return clause is not None and clause == Clause(clause.term)


def _cell(rule: Rule) -> Cell | None:
    if isinstance(rule, CompoundRule) or rule.connective is not Connective.AND:
        return None
    row, column = rule.conditions
    return (row.term, column.term) if row and column and is_plain(row) and is_plain(column) else None


def cells(fis: FIS) -> dict[Cell | None, list[int]]:
    """The positions of each cell's rules, and under None of those that no single cell stands for."""
    found = defaultdict(list)
    for at, rule in enumerate(fis.rules):
        found[_cell(rule)].append(at)
    return dict(found)


def concluding(fis: FIS, rules: list[int], output: int) -> list[int]:
    return [at for at in rules if fis.rules[at].conclusions[output]]


def set_cell(fis: FIS, cell: Cell, output: int, term: int | None) -> Rules:
    """The cell's rule gets this conclusion, and keeps its weight and its other conclusions. None empties the cell."""
    rules, own = list(fis.rules), cells(fis).get(cell, [])
    if own:
        at, *_ = concluding(fis, own, output) or own
    else:
        at = next((place for place, rule in enumerate(rules) if (_cell(rule) or cell) > cell), len(rules))
        rules.insert(at, Rule([Clause(each) for each in cell], (0,) * len(fis.outputs)))
    conclusions = list(rules[at].conclusions)
    conclusions[output] = None if term is None else Clause(term)
    if fis.type == "sugeno" and any(conclusions) and not all(conclusions) and (term is None or not own):
        raise ModelError("a Sugeno rule that leaves an output out gives it 0: add or remove the whole rule as text")
    rules[at : at + 1] = [rules[at].replace(consequent=conclusions)] if any(conclusions) else []
    return Rules(fis, rules)
