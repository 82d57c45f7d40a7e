"""Categories and classes, held in ordinary variables so that a .fis file needs no field for them.

Each is a term that bears its name: a trapmf whose top reaches 0.001 to either side of a number, the category's code.
Nobody draws such a term by hand, so the shape alone tells it from any other.
"""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from unicodedata import normalize

from fistool.errors import DataError, excerpt, listing, suggestion
from fistool.model.names import UNPRINTABLE
from fistool.model.numbers import number_text
from fistool.model.parts import Term, Variable

#: The category of the rows that have none.
MISSING = "missing"

_TOP = 0.001
#: Past this, a float is too coarse to show the top.
_LARGEST_CODE = 1e9
#: A Mamdani output is sampled at 101 points, which hit every whole number in ranges of these widths.
_SAMPLED_WIDTHS = 1, 2, 4, 5, 10, 20, 25, 50, 100
MOST_CLASSES = _SAMPLED_WIDTHS[-1] + 1

_TRUTHS = {"false": 0.0, "true": 1.0}


def label_of(value: object) -> str:
    """The name of the category that a cell holds."""
    value = value.item() if hasattr(value, "item") else value
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' gaps, without importing it
        return MISSING
    if isinstance(value, float):
        return MISSING if math.isnan(value) else number_text(value + 0.0)
    text = value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
    return normalize("NFC", " ".join(UNPRINTABLE.sub(" ", text).split())) or MISSING  # an accent has two forms


def number_in(label: str) -> float | None:
    """The number that a name spells, if any; False and True are 0 and 1."""
    try:
        number = float(label)
    except ValueError:
        return _TRUTHS.get(label.casefold())
    return number if math.isfinite(number) and "_" not in label else None


def plain_codes(labels: Iterable[str]) -> dict[str, float]:
    """A whole number is its own code, and other names follow on. So no code reads as another category's name."""
    labels, owners = list(labels), dict[float, str]()
    for label in labels:
        number = number_in(label)
        if number is not None and number.is_integer() and abs(number) < _LARGEST_CODE:
            owners.setdefault(number, label)
    codes = {label: code for code, label in sorted(owners.items())}
    others = [label for label in labels if label not in codes]
    return codes | {label: max(owners, default=0.0) + step for step, label in enumerate(others, 1)}


def _term(label: str, left: float, code: float, right: float) -> Term:
    return Term(label, "trapmf", [round(each, 6) for each in (left, code - _TOP, code + _TOP, right)])


def category_input(name: str, codes: Mapping[str, float]) -> Variable:
    """An input with a term for each category. The terms sum to 1 between the codes too."""
    labels = sorted(codes, key=codes.__getitem__)
    places = [codes[labels[0]] - 1, *(codes[label] for label in labels), codes[labels[-1]] + 1]
    terms = [_term(label, places[at] + _TOP, places[at + 1], places[at + 2] - _TOP) for at, label in enumerate(labels)]
    return Variable(name, (places[1], places[max(len(labels), 2)]), terms)


def class_output(name: str, labels: Iterable[str]) -> Variable:
    """A Mamdani output with a term for each class. With defuzz_method="som", the answer is the winner's code."""
    codes = plain_codes(labels)
    if max(codes.values()) - min(codes.values()) >= MOST_CLASSES:
        codes = {label: float(number) for number, label in enumerate(codes, 1)}
    low, high = min(codes.values()), max(codes.values())
    width = min((each for each in _SAMPLED_WIDTHS if each >= high - low), default=high - low)
    return Variable(name, (low, low + width), [_term(label, at - 0.5, at, at + 0.5) for label, at in codes.items()])


def _code(term: Term) -> float | None:
    if term.shape != "trapmf":
        return None
    _, left, right, _ = term.params
    feet = term.params[0] < left - 10 * _TOP and term.params[3] > right + 10 * _TOP
    return round((left + right) / 2, 5) if feet and abs(right - left - 2 * _TOP) < 1e-6 else None


def categories(variable: Variable) -> dict[str, float]:
    """Each category's or class's code, by name; nothing for a variable of plain numbers.

    The categories come first among the terms, in the order of their codes. Terms after them are sets of categories.
    """
    codes: dict[str, float] = {}
    for term in variable.terms:
        if (code := _code(term)) is None:
            break
        codes[term.name] = code
    return codes if all(first < second for first, second in pairwise(codes.values())) else {}


def code_of(value: object, codes: Mapping[str, float], owner: str) -> float:
    """The code for a category's name, in any letter case, or for the code itself. NaN for a gap with no category."""
    label = label_of(value)
    if label in codes:
        return codes[label]
    number = number_in(label)
    alike = [name for name in codes if name.casefold() == label.casefold()]
    alike = alike or [name for name in codes if number is not None and number_in(name) == number]
    if len(alike) == 1:
        return codes[alike[0]]
    if label == MISSING:
        return math.nan
    is_worded = all(number_in(name) is None for name in codes)  # among numbered names, a code would pass for one
    if number is not None and is_worded and number in codes.values() and label.casefold() not in _TRUTHS:
        return number
    raise DataError(
        f"{excerpt(owner)} has no category {excerpt(label)}{suggestion(label, codes)}; it has {listing(codes)}"
    )
