"""Reading a rule's text in pieces.

A long list of rules repeats a few statements many times, so parsing each different piece once is many times quicker
than parsing every rule. Where a piece does not parse alone, as when a cut falls within brackets or quotes, the caller
parses the whole rule instead. That also gives the message for any mistake.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Generic, TypeVar

from fistool.errors import FistoolError
from fistool.model.conditions import Condition

#: What a reader makes of the text after "then".
Outcome = TypeVar("Outcome")

#: The usual ways to write "and", "or" and "then".
WORDS = (" and ", " or ", " then "), (" AND ", " OR ", " THEN ")
SYMBOLS = ((" & ", " | ", " => "),)


def _or_none(read: Callable[[str], Any], text: str) -> Any:
    try:
        return read(text)
    except FistoolError:
        return None


class PieceReader(Generic[Outcome]):
    """`part` reads one operand of a condition, and `outcome` what follows "then". Each may raise or give None."""

    def __init__(
        self,
        part: Callable[[str], Condition | None],
        outcome: Callable[[str], Outcome],
        spellings: Sequence[tuple[str, str, str]],
    ) -> None:
        self._part, self._outcome = cache(partial(_or_none, part)), cache(partial(_or_none, outcome))
        self._spellings = spellings

    def read(self, text: str) -> tuple[str, list[Condition], Outcome] | None:
        """From what follows "if": the connective ("and" or "or"), the parts that it joins, and the outcome."""
        for both, either, then in self._spellings:
            condition, found, rest = text.partition(then)
            if found:
                connective, separator = ("or", either) if either in condition else ("and", both)
                parts = list(map(self._part, condition.split(separator)))
                outcome = None if None in parts else self._outcome(rest)
                return None if outcome is None else (connective, parts, outcome)
        return None
