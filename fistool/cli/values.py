"""The inputs' values as words on the command line: NAME=VALUE, or bare numbers."""

from collections.abc import Sequence

import click

from fistool.data.categories import input_categories
from fistool.data.columns import distinct, find_columns, find_variable, input_names
from fistool.errors import DataError, counted, excerpt, listing
from fistool.model import System
from fistool.model.categories import code_of


def refuse_unknown_options(command: click.Command, words: Sequence[str]) -> None:
    """For a command that lets unknown options through as words, so that -3 is a value."""
    for word in words:
        if word.startswith("--"):
            known = [name for option in command.params for name in option.opts if name.startswith("--")]
            raise click.NoSuchOption(word, possibilities=known)


def _value(fis: System, at: int, text: str, name: str) -> float:
    if codes := input_categories(fis).get(at):
        return code_of(text, codes, name)
    try:
        return float(text)
    except ValueError:
        advice = ": leave out brackets and commas, and write a decimal as 7.5" if set(text) & set(",[]") else ""
        raise DataError(f"{excerpt(name)}: expected a number, found {excerpt(text)}{advice}") from None


def named_values(fis: System, words: Sequence[str]) -> dict[int, float]:
    """NAME=VALUE words as values by the position of their input."""
    names = distinct(input_names(fis))
    for word in words:
        if "=" not in word:
            raise DataError(f"expected NAME=VALUE, such as {names[0]}=1, found {excerpt(word)}")
    # A name may hold "=", and so may a category, as in age=>=65.
    worded = {names[at].casefold() for at in input_categories(fis)}
    pairs = [
        word.partition("=") if word.partition("=")[0].casefold() in worded else word.rpartition("=") for word in words
    ]
    given = [name for name, _, _ in pairs]
    for name in {name for name in given if given.count(name) > 1}:
        raise DataError(f"{excerpt(name)} is given more than once")
    found = find_columns(names, given)
    for position, name in enumerate(given):
        if position not in found:
            at = find_variable(fis, name, names)  # refuses a name that is unknown or ambiguous
            raise DataError(f"{excerpt(names[at])} is given more than once")
    return {at: _value(fis, at, pairs[word][2], names[at]) for at, word in enumerate(found) if word is not None}


def one_row(fis: System, words: Sequence[str]) -> list[float]:
    """A value for every input, from NAME=VALUE words or from bare numbers in the inputs' order."""
    names = distinct(fis.input_names)
    if not any("=" in word for word in words):
        if len(words) != len(names):
            example = " ".join(f"{name}=..." for name in names[:6])
            raise DataError(f"expected {counted(len(names), 'value')}, as in {example}, found {len(words)}")
        return [_value(fis, at, word, names[at]) for at, word in enumerate(words)]
    values = named_values(fis, words)
    if missing := [name for at, name in enumerate(names) if at not in values]:
        raise DataError(f"expected a value for {listing(missing)} too")
    return [values[at] for at in range(len(names))]
