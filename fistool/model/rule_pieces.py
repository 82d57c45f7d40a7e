"""Cutting a rule's text into pieces that can be parsed alone.

A long list of rules repeats a few statements many times. A reader that parses each different piece once is about
thirty times as fast as one that parses every rule. Where a piece does not parse alone, as when the cut fell within
brackets or quotes, the reader parses the whole rule instead.
"""

from collections.abc import Iterable

#: The usual ways to write "and", "or" and "then".
Spelling = tuple[str, str, str]
WORDS = (" and ", " or ", " then "), (" AND ", " OR ", " THEN ")
SYMBOLS = " & ", " | ", " => "


def cut(text: str, spellings: Iterable[Spelling]) -> tuple[str, list[str], str] | None:
    """From what follows "if": the connective ("and" or "or"), the pieces that it joins, and what follows "then"."""
    for both, either, then in spellings:
        condition, found, outcome = text.partition(then)
        if found and either in condition:
            return "or", condition.split(either), outcome
        if found:
            return "and", condition.split(both), outcome
    return None
