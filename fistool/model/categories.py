"""Categories and classes: their names, their codes, and the categorical variables that hold them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from unicodedata import normalize

from fistool.errors import DataError, ModelError, excerpt, listing, suggestion
from fistool.model.category_layout import (
    CLOSEST_CODES,
    DECIMALS,
    LARGEST_CODE,
    SAMPLED_WIDTHS,
    TermLayout,
    are_apart,
    has_layout,
    input_layout,
    leading_codes,
    output_layout,
)
from fistool.model.parts import Term, Variable
from fistool.model.values import UNPRINTABLE, number_text

#: The category of the rows that have none.
MISSING = "missing"
MOST_CLASSES = SAMPLED_WIDTHS[-1] + 1

_BOOLEANS = {"false": 0.0, "true": 1.0}


def label_of(value: object) -> str:
    """The name of the category that a cell holds."""
    value = value.item() if hasattr(value, "item") else value
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' gaps, without importing it
        return MISSING
    if isinstance(value, float):
        return MISSING if math.isnan(value) else number_text(value + 0.0)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return normalize("NFC", " ".join(UNPRINTABLE.sub(" ", text).split())) or MISSING  # an accent has two forms


def number_in(label: str) -> float | None:
    """The number that a name spells, if any; False and True are 0 and 1."""
    try:
        number = float(label)
    except ValueError:
        return _BOOLEANS.get(label.casefold())
    return number if math.isfinite(number) and "_" not in label else None


def plain_codes(labels: Iterable[str]) -> dict[str, float]:
    """A code for each label, in rising order. A number is its own code where it can be, and the others follow it."""
    labels, owners = list(labels), dict[float, str]()
    for label in labels:
        number = number_in(label)
        if number is not None and abs(number) < LARGEST_CODE:
            owners.setdefault(number, label)
    codes, last = dict[str, float](), -math.inf
    for number, label in sorted(owners.items()):
        if number == round(number, DECIMALS) and are_apart([last, number]):
            codes[label] = last = number
    others = [label for label in labels if label not in codes]
    first = float(math.ceil(max(owners, default=0)) + 1)
    return codes | {label: first + step for step, label in enumerate(others)}


def renumberings(codes: Mapping[str, float]) -> dict[float, float]:
    """The code of each number that names a category and is not that category's code, as in 0.2.0's `fit`."""
    named = [(number, code) for label, code in codes.items() if (number := number_in(label)) is not None]
    return {number: code for number, code in named if (number, number) not in named}


def _variable(name: str, labels: Iterable[str], layout: TermLayout) -> Variable:
    terms = [Term(label, "trapmf", params) for label, params in zip(labels, layout.terms, strict=True)]
    return Variable(name, layout.range, terms, categorical=True)


def _renumbered(codes: Mapping[str, float]) -> list[float]:
    """For a column that holds nothing but numbers and gaps, the numbers that are not their own codes."""
    is_numbers = all(number_in(label) is not None for label in codes.keys() - {MISSING})
    return sorted(renumberings(codes)) if is_numbers else []


def require_own_codes(inputs: Iterable[Variable], target: str) -> None:
    """Refuse to hand on a column of numbers that 0.2.0's `fit` gave other codes, where nothing can translate them."""
    for variable in inputs:
        if renumbered := _renumbered(codes := categories(variable)):
            number, code = map(number_text, (renumbered[0], renumberings(codes)[renumbered[0]]))
            raise ModelError(
                f"{excerpt(variable.name)} has the code {code} for {number}, and {target} would take only the code:"
                " fit the system again, which keeps numbers as they are, or give the input categorical=False to use"
                " the codes"
            )


def category_input(name: str, codes: Mapping[str, float]) -> Variable:
    """An input with a term for each category. If they are all numbers, each must be its own code."""
    if renumbered := _renumbered(codes):
        raise DataError(
            f"{excerpt(name)} has the category {number_text(renumbered[0])}, but categories that are numbers must be"
            f" under {LARGEST_CODE:,.0f}, lie {CLOSEST_CODES} apart and have at most {DECIMALS} decimals: give the"
            " column as plain numbers, or put a letter before each if they are only names"
        )
    return _variable(name, sorted(codes, key=codes.__getitem__), input_layout(sorted(codes.values())))


def class_output(name: str, labels: Iterable[str]) -> Variable:
    """A Mamdani output with a term for each class. With defuzz_method="som", the answer is the winner's code.

    The classes are numbered from 1 if the output's samples cannot hit the numbers that name them.
    """
    codes = plain_codes(labels)
    layout = output_layout(list(codes.values())) or output_layout(range(1, len(codes) + 1))
    if layout is None:
        raise DataError(f"{len(codes):,} classes are past the limit of {MOST_CLASSES}: is the target a quantity?")
    return _variable(name, codes, layout)


def as_laid_out(variable: Variable, is_output: bool) -> Variable:
    """For a file that does not say so: the variable, marked as categorical if it has fistool's layout for that."""
    is_categorical = has_layout(variable.range, variable.terms, is_output)
    return variable if is_categorical == variable.categorical else replace(variable, categorical=is_categorical)


def categories(variable: Variable) -> dict[str, float]:
    """Each category's or class's code, by name; nothing for a variable of plain numbers.

    The categories come first among the terms, in the order of their codes. Terms after them are sets of categories.
    """
    codes = leading_codes(variable.terms) if variable.categorical else []
    return {term.name: code for term, code in zip(variable.terms, codes, strict=False)}


def code_of(value: object, codes: Mapping[str, float], owner: str) -> float:
    """The code for a category's name, in any letter case, or for the code itself. NaN for a gap with no category."""
    label = label_of(value)
    if label in codes:
        return codes[label]
    number = number_in(label)
    alike = [name for name in codes if name.casefold() == label.casefold()]
    if not alike and number is not None:
        alike = [name for name in codes if number_in(name) == number]
    if len(alike) == 1:
        return codes[alike[0]]
    if label == MISSING:
        return math.nan
    is_worded = all(number_in(name) is None for name in codes)  # among numbered names, a code would pass for one
    if number is not None and is_worded and number in codes.values() and label.casefold() not in _BOOLEANS:
        return number
    raise DataError(
        f"{excerpt(owner)} has no category {excerpt(label)}{suggestion(label, codes)}; it has {listing(codes)}"
    )
