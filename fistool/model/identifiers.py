"""Names from a file, made harmless for use in code."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable

_LONGEST_IDENTIFIER = 40


def printable(text: str) -> str:
    """The text without what is invisible or reverses the direction of writing, fit for a comment of one line."""
    return "".join(character if character.isprintable() else " " for character in text).rstrip()


def identifier(name: str, fallback: str) -> str:
    """Lower-case ASCII letters, digits and single underscores, starting with a letter."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    word = "_".join(re.findall("[a-z0-9]+", letters))[:_LONGEST_IDENTIFIER].rstrip("_")
    return word if word[:1].isalpha() else f"{fallback}_{word}".rstrip("_")


def identifiers(names: Iterable[str], fallback: str, reserved: Collection[str] = ()) -> list[str]:
    """A different identifier for each name. One that is taken gets its position, from 1."""
    taken, words = set(reserved), []
    for position, name in enumerate(names, 1):
        word = identifier(name, f"{fallback}{position}")
        while word in taken:
            word += f"_{position}"
        taken.add(word)
        words.append(word)
    return words


def python_arguments(names: Iterable[str], reserved: Collection[str]) -> list[str]:
    """Each name as it stands if Python takes it for an argument, and otherwise an identifier made from it."""
    names = list(names)
    taken = {*reserved, *keyword.kwlist}
    plain = [re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name not in taken for name in names]
    made = identifiers(names, "x", taken | set(names))
    seen: set[str] = set()
    for at, name in enumerate(names):
        if plain[at] and name not in seen:
            made[at] = name
        seen.add(name)
    return made
