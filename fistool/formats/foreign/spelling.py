"""Names, numbers and lists of points as FLL and FCL files want them."""

import re
from collections.abc import Collection, Iterable, Sequence

from fistool.errors import excerpt, warn
from fistool.model import Term, shapes
from fistool.model.portability import identifier

_NOT_A_WORD = re.compile(r"[^A-Za-z0-9_]+")
_OUTPUTS_COMMENT = re.compile(r"(?m)^(?:#|\(\*) OUTPUTS\((\w++(?:, \w++)*+)\)")


def usable_names(names: Iterable[str], fallback: str, reserved: Collection[str]) -> list[str]:
    """Identifiers that differ from each other and from the lower-case `reserved` in more than their letter case."""
    taken, words = set(reserved), []
    for position, name in enumerate(names, 1):
        word = _NOT_A_WORD.sub("_", name) if name.isascii() else identifier(name, f"{fallback}{position}")
        word = word if word[:1].isalpha() else f"{fallback}_{word.strip('_') or position}"
        while word.lower() in taken:
            word += f"_{position}"
        taken.add(word.lower())
        words.append(word)
    return words


def variable_names(names: Sequence[str], reserved: Collection[str]) -> list[str]:
    """As `usable_names`, with a warning for those that change, since programs know a variable by its name."""
    words = usable_names(names, "x", reserved)
    if changed := [f"{excerpt(old)} is {new}" for old, new in zip(names, words, strict=True) if old != new]:
        warn(f"names here are single, distinct words, so {', '.join(changed[:5])}{', ...' * (len(changed) > 5)}")
    return words


def outputs_comment(names: Sequence[str]) -> str:
    """The text of the comment that says which outputs a tree answers with, and in what order."""
    return f"OUTPUTS({', '.join(names)})"


def stated_outputs(text: str) -> list[str] | None:
    """The names in a file's `outputs_comment`, if it has one."""
    found = _OUTPUTS_COMMENT.search(text)
    return found[1].split(", ") if found else None


def numbers_text(values: Iterable[float]) -> str:
    return " ".join([repr(float(value) + 0.0) for value in values])


def listed_points(term: Term) -> list[tuple[float, float]]:
    """A term's points if it is made of straight lines. As other programs want, there are two or more, and x rises."""
    whole = shapes.points_of(term.shape, term.params, term.height) or []
    points = whole and shapes.slanted(whole, max)
    return points if len(points) != 1 else [*points, (points[0][0] + 1, points[0][1])]
