"""Names, numbers and lists of points as FLL and FCL files want them."""

import re
from collections.abc import Collection, Iterable, Sequence

from fistool.errors import excerpt, warn
from fistool.model import Term, polylines
from fistool.model.identifiers import identifier

_NOT_A_WORD = re.compile(r"[^A-Za-z0-9_]+")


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


def numbers_text(values: Iterable[float]) -> str:
    return " ".join([repr(float(value) + 0.0) for value in values])


def listed_points(term: Term) -> list[tuple[float, float]]:
    """A term's points if it is made of straight lines. There are at least two, as other programs want."""
    whole = polylines.points_of(term.shape, term.params, term.height) or []
    points = [point for at, point in enumerate(whole) if not at or point != whole[at - 1]]
    return points if len(points) != 1 else [*points, (points[0][0] + 1, points[0][1])]
