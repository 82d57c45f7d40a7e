"""The rules of two inputs as a table: a row for each term of the first, and a column for each of the second."""

from collections import defaultdict

from fistool.designer.edits import Rules
from fistool.errors import ModelError
from fistool.model import FIS, Clause, Connective, Rule
from fistool.model.conditions import CompoundRule

Cell = tuple[int, int]

MOST_CELLS = 2500


def has_table(fis: FIS) -> bool:
    return len(fis.inputs) == 2 and 0 < len(fis.inputs[0].terms) * len(fis.inputs[1].terms) <= MOST_CELLS


def is_plain(meaning: Clause | None) -> bool:
    return meaning is not None and meaning == Clause(meaning.term)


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
