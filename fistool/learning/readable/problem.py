"""What `learn` is given, checked and put in order: the rows, the words of each input, and the target."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from fistool.data.categories import (
    TASKS,
    Codes,
    as_categories,
    coded,
    coded_inputs,
    coded_numbers,
    holds_categories,
    task_of,
    with_codes,
)
from fistool.data.columns import find_columns, frame_positions
from fistool.data.frames import from_arrow, numeric, require_paired
from fistool.engine.evaluation import strengths
from fistool.errors import DataError, FistoolError, ModelError, counted, excerpt, listing, require_choice, suggestion
from fistool.learning.readable.vocabulary import Given, Scale, category_words, partition, rank_table
from fistool.model import FIS, Array, Rule, Term, Variable, sugeno
from fistool.model.categories import MISSING, categories, category_input, class_output, number_in
from fistool.model.shapes import level_names
from fistool.model.system import require_complete
from fistool.training.sample import Sample, new_sample

# The words for each column: those that the user gives, or else ones that suit its values.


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


@dataclass(frozen=True)
class Problem:
    sample: Sample
    #: The ways to word the inputs, each with an entry for every input. The rules are sought once for each way.
    wordings: list[list[Scale | Given]]
    #: For classes, their variable; the sample's targets are then its codes.
    classes: Variable | None
    #: What the user said of the output's terms.
    output: Wish
    #: The user's system, if only its rules are to be learnt.
    start: FIS | None


def _coded_target(y: Any, task: str | None, own: Variable | None, name: Any) -> tuple[Any, Variable | None]:
    """The target as numbers, and the variable of its classes if it has any."""
    found: list[Variable] = []

    def encode(at: int, label: Any, column: Any) -> Array | None:
        if at:
            raise DataError("y: expected one column, found several; learn the rules for each target in turn")
        owner = next((each for each in (label, *np.ravel(name).tolist()) if isinstance(each, str)), "y")
        if task == "regression" or np.ndim(column) != 1 or not len(column):
            return None
        if task is None and not holds_categories(column, owner):
            is_classes = categories(own) if own else task_of(np.asarray(numeric(column, owner))) == "classification"
            if not is_classes:
                return None
        values, codes = as_categories(column, owner)
        if MISSING in codes and not (is_named := np.asarray(column, dtype=object).astype(str) == MISSING).any():
            gaps = np.flatnonzero((values == codes[MISSING]) & ~is_named)
            raise DataError(
                f"{excerpt(owner)} has no class in row {gaps[0]} (counting from 0), and in {counted(len(gaps), 'row')}"
                " in all; drop those rows or fill in their classes"
            )
        if len(codes) < 2:
            raise DataError(f"expected two classes or more, found one class: {listing(codes)}")
        found.append(own if own and categories(own) else class_output(owner, codes))
        return _recoded(values, codes, found[0])

    return with_codes(y, encode), found[0] if found else None


def _recoded(values: Array, codes: Mapping[str, float], variable: Variable) -> Array:
    """A column of numbers, or of these codes, as a variable that has its own terms takes it."""
    own = categories(variable)
    if not codes:
        found = coded_numbers(values, own) if own else values
        if own:
            coded(values[~np.isin(found, list(own.values()))], own, variable.name)  # names the first that is unknown
        return found
    if own:
        return coded(list(codes), own, variable.name)[np.searchsorted(list(codes.values()), values)]
    if words := [label for label, code in codes.items() if number_in(label) != code]:
        raise DataError(f"the terms of {excerpt(variable.name)} are for numbers, but its column holds {listing(words)}")
    return values


def _own_columns(fis: FIS, X: Any) -> Any:
    """The columns that are the inputs of the user's system, in its order."""
    require_complete(fis)
    if fis.is_type2 or len(fis.outputs) > 1:
        found = "a type-2 system: convert it with fistool.to_type1" if fis.is_type2 else f"{len(fis.outputs)} outputs"
        raise ModelError(f"terms: expected a type-1 system with one output, found {found}")
    if not hasattr(X, "columns") and not isinstance(X, dict):
        return X
    labels = list(getattr(X, "columns", X))
    positions = frame_positions(fis.input_names, labels)
    return X.iloc[:, positions] if hasattr(X, "iloc") else {labels[at]: X[labels[at]] for at in positions}


def _wordings(
    sample: Sample, codes: Mapping[int, Codes], wished: Sequence[Wish], is_classes: bool, functions: Mapping[str, Any]
) -> list[list[Scale | Given]]:
    sizes = np.unique(sample.targets, return_counts=True)[1] if is_classes else np.zeros(0)
    inputs, wordings = list(enumerate(zip(sample.input_names, sample.inputs, strict=True))), []
    for usual in usual_words(len(inputs), sizes):
        wording = [vocabulary(name, own, codes.get(at, {}), wished[at], usual, functions) for at, (name, own) in inputs]
        wordings.append(wording)
        if not any(isinstance(each, Scale) and not wish for each, wish in zip(wording, wished, strict=False)):
            break  # no input takes the usual words, so others would change nothing
    return wordings


def problem_of(X: Any, y: Any, terms: Any, task: str | None, input_names: Any, output_name: Any) -> Problem:
    if task is not None:
        require_choice("task", task, TASKS)
    X, y, start = from_arrow(X), from_arrow(y), terms if isinstance(terms, FIS) else None
    require_paired({"X": X, "y": y})
    if start is not None:
        if input_names is not None or output_name is not None:
            raise FistoolError("the system in terms has its own names, so leave out input_names and output_names")
        X, input_names, output_name = _own_columns(start, X), start.input_names, start.output_names
    if output_name is None and isinstance(getattr(y, "name", None), str):
        output_name = y.name
    X, codes = coded_inputs(X, input_names)
    y, classes = _coded_target(y, task, start.outputs[0] if start else None, output_name)
    sample = new_sample(X, y, input_names, output_name, least=2)
    names = [*sample.input_names, *sample.output_names]
    if np.ptp(sample.targets) <= 1e-12 * abs(sample.targets[0, 0]):
        raise DataError(f"{excerpt(names[-1])} is {sample.targets[0, 0]:g} in every row, so there is nothing to learn")
    wished = [*start.inputs, *start.outputs] if start else wishes(terms, names, [*sample.inputs, *sample.targets])
    for at, (column, wish) in enumerate(zip(sample.inputs, wished, strict=False)):
        if isinstance(wish, Variable):
            column[:] = _recoded(column, codes.get(at, {}), wish)
            if np.isnan(column).any():
                raise DataError(f"{excerpt(wish.name)} has gaps, and no category {MISSING!r}; drop those rows")
    wordings = _wordings(sample, codes, wished, bool(classes), start.functions if start else {})
    return Problem(sample, wordings, classes and replace(classes, name=names[-1]), wished[-1], start)
