"""The words for each column: those that the user gives, or else ones that suit its values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fistool.data.columns import find_columns
from fistool.engine.evaluation import strengths
from fistool.errors import DataError, FistoolError, ModelError, excerpt, listing, suggestion
from fistool.learning.readable.vocabulary import Given, Scale, category_words, partition, rank_table
from fistool.model import Array, Rule, Term, Variable, sugeno
from fistool.model.categories import categories, category_input
from fistool.model.shapes import level_names

_MOST_TERMS = 15
#: A class is rare if it has under half its even share of the rows, and under this share, which is the least that one
#: of three words can cover.
_RARE = 1 / 8

#: What is said of one variable: nothing, its words, or its very terms.
Wish = list[str] | Variable | None


def _wish(name: str, given: Any, column: Array) -> Wish:
    label = f"terms of {excerpt(name)}"
    if given is None:
        return None
    if isinstance(given, Variable):
        return replace(given, name=name)
    is_count = isinstance(given, Integral) and not isinstance(given, bool)
    if not is_count and (isinstance(given, str) or not isinstance(given, Iterable)):
        raise FistoolError(
            f"{label}: expected a count, a list of words or of terms, or a Variable, found {excerpt(given)}"
        )
    items = [] if is_count else list(given)
    if items and not all(isinstance(each, str) for each in items):
        return Variable(name, (column.min(), column.max()), items)
    count = int(given) if is_count else len(items)
    if not 2 <= count <= _MOST_TERMS or len(set(items)) < len(items):
        raise FistoolError(f"{label}: expected from 2 to {_MOST_TERMS} different terms, found {excerpt(given)}")
    return items or level_names(count)


def _by_variable(terms: Any) -> Mapping[str, Any] | None:
    """The terms by their variable's name, unless they are meant for every input."""
    terms = [terms] if isinstance(terms, Variable) else terms
    if isinstance(terms, list | tuple) and terms and all(isinstance(each, Variable) for each in terms):
        return {each.name: each for each in terms}
    return terms if isinstance(terms, Mapping) else None


def wishes(terms: Any, names: Sequence[str], columns: Sequence[Array]) -> list[Wish]:
    """What the option `terms` says of each input, and then of the output."""
    if (named := _by_variable(terms)) is None:
        return [*(_wish(name, terms, column) for name, column in zip(names[:-1], columns, strict=False)), None]
    found: list[Wish] = [None] * len(names)
    for (name, given), at in zip(named.items(), find_columns(list(named), names), strict=True):
        if at is None:
            raise DataError(
                f"terms: no column is called {excerpt(name)}{suggestion(name, names)}; found {listing(names)}"
            )
        found[at] = _wish(names[at], given, columns[at])
    return found


def term_degrees(variable: Variable, values: Array, functions: Mapping[str, Any]) -> Array:
    """Each term's degree at each value, as (terms, values)."""
    if any(term.lower_lag for term in variable.terms):
        raise ModelError(f"{excerpt(variable.name)} has type-2 terms: learn the rules with fistool.to_type1(fis)")
    rules = [Rule([number], [1]) for number in range(1, len(variable.terms) + 1)]
    probe = sugeno([variable], [Variable("", (0, 1), [Term("", "constant", 0)])], rules, functions=functions)
    return strengths(probe, values[:, None], out_of_range="ignore").T


def _given_words(variable: Variable, column: Array, functions: Mapping[str, Any]) -> Given:
    """Terms that do not move. Rules may negate only the outer ones, and neither of two that sum to 1."""
    count, degrees = len(variable.terms), term_degrees(variable, column, functions)
    # Where terms only touch, the gap is at one of their corners.
    corners = np.clip([each for term in variable.terms for each in term.params], *variable.range)
    everywhere = term_degrees(variable, np.append(np.linspace(*variable.range, 201), corners), functions)
    is_complete = min(everywhere.max(axis=0).min(), degrees.max(axis=0).min()) > 1e-6
    is_pair = count == 2 and is_complete and np.allclose(degrees.sum(axis=0), 1)
    places = degrees @ column / (degrees.sum(axis=1) + 1e-300)
    outermost = sorted(np.flatnonzero(degrees.any(axis=1)).tolist(), key=places.__getitem__)
    return Given(variable, range(count), degrees, is_complete, () if is_pair else outermost[:1] + outermost[-1:])


def usual_words(inputs: int, class_sizes: np.ndarray) -> list[list[str]]:
    """The lists of words to try for an input of which nothing is said. A target of numbers has no `class_sizes`.

    The first is low, medium and high, unless the inputs are too few to tell the classes apart with three words each.
    A rare class may fill too little of any such word for a rule about it to be true, so then five are tried as well.
    """
    count = next((count for count in (3, 5) if count**inputs >= len(class_sizes)), 7)
    is_rare = count == 3 and (class_sizes < class_sizes.sum() / max(1 / _RARE, 2 * len(class_sizes))).any()
    return [level_names(count), *[level_names(5)] * bool(is_rare)]


def vocabulary(
    name: str, column: Array, codes: Mapping[str, float], wish: Wish, usual: list[str], functions: Mapping[str, Any]
) -> Scale | Given:
    """The terms of one input. `codes` are those of its categories, and `usual` are its words if it has no wish."""
    if isinstance(wish, Variable) and (own := categories(wish)):
        return category_words(wish, list(own.values()), column)
    values = np.unique(column)
    if isinstance(wish, Variable) and wish.terms:
        return _given_words(wish, column, functions)
    if isinstance(wish, Variable) or np.ptp(values) <= 1e-12 * abs(values[0]):
        unused = wish if isinstance(wish, Variable) else Variable(name, values[[0, -1]])
        return Given(unused, [], np.zeros((0, len(column)), bool), False, ())
    if codes:
        return category_words(category_input(name, codes), sorted(codes.values()), column)
    words = wish or usual
    if len(words) > len(values) and words == level_names(len(words)):
        words = ["no", "yes"] if values.tolist() == [0, 1] else level_names(len(values))
    if len(words) != len(values):
        return Scale(name, words, rank_table(column))
    return _given_words(partition(name, (values[0], values[-1]), words, values.tolist()), column, functions)
