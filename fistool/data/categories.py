"""Columns of categories and classes: recognising them, encoding them, and turning answers back into classes.

`Labels` is the one encoding of a column of classes. `Codes` are the numbers that a system has for the names.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, time
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fistool import limits
from fistool.data.frames import Frame, from_arrow, numeric
from fistool.errors import DataError, GapError, counted, excerpt, listing, suggestion, warn
from fistool.model import Array, System, Variable
from fistool.model.categories import MISSING, categories, code_of, label_of, number_in, plain_codes, renumberings
from fistool.model.conditions import statements

#: Each category's or class's code, by its name.
Codes = Mapping[str, float]

TASKS = ("classification", "regression")


def _by_position(variables: Sequence[Variable]) -> dict[int, Codes]:
    return {at: codes for at, variable in enumerate(variables) if (codes := categories(variable))}


def _of_inputs(system: Any) -> dict[int, Codes]:
    return _by_position(getattr(system, "inputs", ()))


def input_categories(system: Any) -> dict[int, Codes]:
    """The codes of the inputs that have categories, by position. Mere `Names`, and None, have no such inputs."""
    return system.derived(_of_inputs) if hasattr(system, "derived") else _of_inputs(system)


def output_classes(system: System) -> dict[int, Codes]:
    return _by_position(system.outputs)


def _factorized(values: Any) -> tuple[np.ndarray, np.ndarray]:
    """The different cells, and each cell's position among them, which is -1 for a gap."""
    import pandas as pd  # slow to import

    if np.ma.isMaskedArray(values):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data.astype(object))
    is_typed = isinstance(values, np.ndarray) and values.dtype.kind in "fiub"
    is_series = hasattr(values, "iloc") and values.ndim == 1
    positions, kinds = pd.factorize(values if is_series else np.asarray(values, None if is_typed else object).ravel())
    return np.asarray(kinds), positions.reshape(np.shape(values))


def _named_cells(values: Any) -> tuple[list[str], np.ndarray]:
    """The names of the different cells, which may repeat, and each cell's position among them."""
    cells, positions = _factorized(values)
    names = [label_of(cell) for cell in cells]
    if (positions < 0).any():
        names.append(MISSING)
    return names, positions


#: In place of a class's position, where a row has no class.
NO_LABEL = -1


def as_typed(cell: Any) -> str:
    """Text keeps its spaces and the form of its accents, since those may be all that tells two classes apart."""
    label = label_of(cell)
    return str(cell) if isinstance(cell, str) and label != MISSING else label


class Labels(NamedTuple):
    """A column of classes, encoded as scikit-learn's `LabelEncoder` does it."""

    #: The different cells in sorted order, as in a classifier's `classes_`. Numbers come before text.
    values: np.ndarray
    #: Each row's position among them, or NO_LABEL for a gap.
    positions: np.ndarray

    @staticmethod
    def of(column: Any) -> "Labels":
        cells, positions = _factorized(column)
        if len(cells) > limits.MAX_CLASSES:
            raise DataError(
                f"{len(cells):,} classes are past the limit of {limits.MAX_CLASSES:,}: is the target a quantity?"
            )
        kept = [at for at, cell in enumerate(cells) if label_of(cell) != MISSING or cell == MISSING]
        kept.sort(key=lambda at: (0, cells[at]) if isinstance(cells[at], Real | np.bool_) else (1, str(cells[at])))
        places = np.full(len(cells) + 1, NO_LABEL)
        places[kept] = range(len(kept))
        return Labels(cells[kept], places[positions])

    @property
    def names(self) -> list[str]:
        return [as_typed(cell) for cell in self.values]

    def require_complete(self, name: str) -> None:
        """To learn from, every row needs a class, and there must be two classes or more."""
        if len(gaps := np.flatnonzero(self.positions == NO_LABEL)):
            raise GapError(
                f"{excerpt(name)} has no class in row {gaps[0]} (counting from 0), and in {counted(len(gaps), 'row')}"
                " in all; drop those rows or fill in their classes"
            )
        if len(self.values) < 2:
            raise DataError(f"expected two classes or more, found one class: {listing(self.values.tolist())}")


def unseen_codes(known: Any) -> dict[int, float]:
    """By input of a system or a dataset, the code for a category that it lacks.

    Past the last code, no category's condition holds. But a linear consequent multiplies the code, and would take that
    one for an extreme category. So for those, and for a dataset that they are to be fitted to, it is the mean code.
    """
    if hasattr(known, "categories"):
        return {at: float(np.mean([*codes.values()])) for at, codes in known.categories.items()}
    is_linear = any(term.shape == "linear" for output in known.outputs for term in output.terms)
    found = {at: [*codes.values()] for at, codes in input_categories(known).items()}
    return {at: _middle_code(known, at, codes) if is_linear else max(codes) + 1 for at, codes in found.items()}


def _middle_code(fis: Any, at: int, codes: list[float]) -> float:
    """The mean code, or where each category has rules of its own, the code of the one whose constants are median."""
    constants: dict[int, float] = {}
    for rule in getattr(fis, "rules", ()):
        for position, clause in statements(rule):
            if position == at and (conclusion := rule.conclusions[0]):
                constant = fis.outputs[0].terms[conclusion.term].params[-1]
                constants[clause.term] = constants.get(clause.term, 0) + constant
    if constants.keys() != set(range(len(codes))):
        return float(np.mean(codes))
    return codes[sorted(constants, key=constants.__getitem__)[len(codes) // 2]]


def coded(values: Any, codes: Codes, owner: str, unseen: float | None = None, takes_gaps: bool = False) -> Array:
    """Names or codes, in an array of any shape, as the codes of a variable that has these categories.

    Another name is refused, unless it is to get the code `unseen`, with a warning. With `takes_gaps`, so does a gap
    that has no category, in place of NaN.
    """
    if unseen is None and isinstance(values, str | int | float | None):
        return np.array(code_of(values, codes, owner))
    try:
        labels, positions = _named_cells(values)
    except TypeError:
        raise DataError(f"{excerpt(owner)}: expected names of categories, found {excerpt(values)}") from None
    found, is_new = np.empty(len(labels)), np.zeros(len(labels), dtype=bool)
    for at, label in enumerate(labels):
        try:
            found[at] = code_of(label, codes, owner)
            is_new[at] = takes_gaps and unseen is not None and np.isnan(found[at])
        except DataError:
            if unseen is None:
                raise
            is_new[at] = True
    if is_new.any():
        found[is_new], new = unseen, list(compress(labels, is_new))
        is_past_last = unseen is not None and unseen > max(codes.values())
        outcome = "no category's condition is met" if is_past_last else "an average category stands in"
        rows, hint = counted(int(is_new[positions].sum()), "row"), suggestion(new[0], codes) if len(new) == 1 else ""
        warn(f"{excerpt(owner)} has no category {listing(new, 5)}{hint}, so {outcome} in {rows}")
    return found[positions]


def coded_numbers(values: Array, codes: Codes) -> Array:
    """Codes for plain numbers. As in MATLAB they stay as they are, except for a gap and a renumbered category."""
    found = np.where(np.isnan(values), codes.get(MISSING, np.nan), values)
    for number, code in renumberings(codes).items():
        found = np.where(values == number, code, found)
    return found


def class_positions(answers: Array, codes: Codes) -> np.ndarray:
    """The position of the class whose code is nearest each answer; one past the last for NaN."""
    places = np.array(list(codes.values()))
    return np.where(np.isnan(answers), len(places), np.searchsorted((places[1:] + places[:-1]) / 2, answers))


def class_labels(answers: Array, codes: Codes) -> np.ndarray:
    """The classes' names, with None for NaN; or their numbers, if every name is one."""
    numbers = list(map(number_in, codes))
    labels = np.array([*codes, None], dtype=object) if None in numbers else np.array([*numbers, np.nan])
    return labels[class_positions(answers, codes)]


# Finding the categories, for a system that is still to be built.

#: With more different numbers than this, and more numbers than words, a column holds a quantity.
MOST_NUMBERED = 12
#: A grade has no more different whole numbers than this, in at least so many rows.
_MOST_GRADES, _FEWEST_GRADED = 5, 50
#: A word has three letters in a row, unless they are the pairs of a genotype, as in aabb.
is_word = re.compile(r"(?!(?:(.)\1)+$).*[^\W\d]{3}|no$").match


def is_grade_with_gaps(values: Any) -> bool:
    """Whether a column holds a few whole numbers and gaps. They can be categories, and so keep every row."""
    try:
        numbers = np.ma.filled(numeric(values, ""), np.nan)
    except (DataError, TypeError):
        return False
    if numbers.dtype.kind != "f" or numbers.ndim != 1 or not (gaps := np.isnan(numbers)).any():
        return False
    grades = np.unique(numbers[~gaps])
    is_whole = np.isfinite(grades).all() and (grades == grades.round()).all()
    return bool(is_whole and len(grades) <= _MOST_GRADES and np.count_nonzero(~gaps) >= _FEWEST_GRADED)


def _merge_letter_case(labels: list[str], positions: np.ndarray, owner: str) -> list[str]:
    """Words that were typed as mild, Mild and MILD take their commonest spelling.

    Symbols such as Aa and aa, or mV and MV, mean different things, so a column of those stays as it is.
    """
    counts = np.bincount(positions.ravel() % len(labels), minlength=len(labels))
    spellings: dict[str, list[str]] = {}
    for _, label in sorted(zip(-counts, labels, strict=True)):
        spellings.setdefault(label.casefold(), []).append(label)
    varied = {word: own for word, own in spellings.items() if len(set(own)) > 1}
    usual_cases = str.lower, str.upper, str.capitalize, str.title
    if any(map(is_word, varied)) and all(
        any(each == case(each) for case in usual_cases) for own in varied.values() for each in own
    ):
        return [MISSING if (word := label.casefold()) == MISSING else spellings[word][0] for label in labels]
    if varied:
        first = listing(sorted(set(next(iter(varied.values())))))
        warn(f"{excerpt(owner)}: {first} are kept apart, though they differ only in letter case")
    return labels


def as_categories(values: Any, owner: str, with_unused: bool = False) -> tuple[Array, Codes]:
    """Each different cell is a category, in the column's own order if it has one, or else in alphabetical order.

    `with_unused` adds the categories that the column declares and no cell holds.
    """
    labels, positions = _named_cells(values)
    own = map(label_of, getattr(getattr(values, "dtype", None), "categories", ()))
    ranks = {label: at for at, label in enumerate(own)}
    labels = labels if ranks else _merge_letter_case(labels, positions, owner)
    names = sorted(
        {*labels, *(ranks if with_unused else ())},
        key=lambda name: (name == MISSING, ranks.get(name, 0), name.casefold(), name),
    )
    codes = plain_codes(names)
    return np.array([codes[label] for label in labels])[positions], codes


def holds_categories(values: Any, owner: str) -> bool:
    """Whether a column is declared categorical or Boolean, or has text that is no number."""
    dtype = getattr(values, "dtype", None)
    kind = getattr(dtype, "kind", "O")
    cells = np.asarray(values, dtype=object) if kind in "OUST" else np.empty(0)
    types = {each for each in set(map(type, cells.flat)) if each.__name__ != "NaTType"}  # a gap, but also a date
    # pandas' Period is told by its name, so that plain arrays need not import pandas.
    if kind in "Mm" or any(issubclass(each, date | time) or each.__name__ == "Period" for each in types):
        raise DataError(
            f"{excerpt(owner)} holds dates or times: make it the index, so that the latest rows are held out, or give"
            " numbers such as the month"
        )
    if kind == "b" or getattr(dtype, "name", "") == "category":
        return True
    if cells.ndim != 1 or not any(issubclass(each, str | bytes | bool | np.bool_) for each in types):
        return False
    try:
        labels, positions = _named_cells(values)
    except TypeError:
        return False
    are_words = [label != MISSING and (number_in(label) is None or label.isalpha()) for label in labels]
    words, numbers = sum(are_words), len(labels) - sum(are_words) - labels.count(MISSING)
    if words and numbers > max(MOST_NUMBERED, words):
        first = are_words.index(True)
        raise DataError(
            f"{excerpt(owner)} holds numbers, but {excerpt(labels[first])} in row {np.argmax(positions == first)}"
            " (counting from 0): correct that cell, or make the column categorical"
        )
    return words > 0


def is_categorical(values: Any, owner: str) -> bool:
    """Whether an input's column is taken as categories."""
    return holds_categories(values, owner) or is_grade_with_gaps(values)


def with_codes(X: Any, encode: Callable[[int, Any], Array | None]) -> Any:
    """X for scikit-learn, with each column replaced by `encode(position, column)`, unless that is None."""
    X = from_arrow(X)
    try:
        frame = Frame.of(X, "X")
    except DataError:  # scikit-learn must refuse it in its own words
        return X
    columns = frame.columns()
    encoded = [encode(at, column) for at, column in enumerate(columns)]
    if all(values is None for values in encoded):
        return X
    columns = [column if values is None else values for column, values in zip(columns, encoded, strict=True)]
    matrix = frame.matrix(columns)
    if frame.labels is None and frame.index is None:
        return matrix
    import pandas as pd  # slow to import

    return pd.DataFrame(matrix, frame.index, frame.headings)


def coded_inputs(X: Any) -> tuple[Any, dict[int, Codes]]:
    """X for scikit-learn with codes for its categories, and those codes by the position of their column."""
    found: dict[int, Codes] = {}

    def encode(at: int, column: Any) -> Array | None:
        name = getattr(column, "name", None)
        name = name if isinstance(name, str) else f"input{at + 1}"
        if not is_categorical(column, name):
            return None
        values, found[at] = as_categories(column, name, with_unused=True)
        return values

    return with_codes(X, encode), found


_MOST_GUESSED_CLASSES, _LEAST_ROWS_A_CLASS = 10, 5


def task_of(y: np.ndarray) -> str:
    """The task that a target suggests. Text means classes, and so do two whole numbers, or a few that often repeat."""
    if y.dtype.kind not in "fiu":
        return "classification"
    values = np.unique(y)
    most = max(2, min(_MOST_GUESSED_CLASSES, len(y) // _LEAST_ROWS_A_CLASS))
    return "classification" if 2 <= len(values) <= most and (values == np.round(values)).all() else "regression"
