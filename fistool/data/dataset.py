"""`Dataset`: the checked rows that every kind of training and learning starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from fistool.data.categories import (
    TASKS,
    Codes,
    Labels,
    as_categories,
    class_positions,
    coded,
    coded_numbers,
    holds_categories,
    input_categories,
    is_categorical,
    output_classes,
    task_of,
    unseen_codes,
)
from fistool.data.columns import distinct, one_line, variables_of
from fistool.data.frames import Frame, floats, numeric, require_paired
from fistool.errors import DataError, GapError, counted, excerpt, listing, require_choice, warn
from fistool.model import Array, System

#: Sums of squares of larger values overflow.
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs and targets as finite numbers, with what is known of their columns and rows.

    Make one with `new` or `matching`. Its arrays hold a variable in each of their rows, as the engine's do.
    """

    #: (inputs + 1, rows). The last is all ones, so that a linear consequent is one product.
    columns: Array
    #: (outputs, rows)
    targets: Array
    input_names: Sequence[str]
    output_names: Sequence[str]
    #: By position, the codes of the inputs that hold categories, and of the targets that hold classes.
    categories: Mapping[int, Codes] = field(default_factory=dict)
    classes: Mapping[int, Codes] = field(default_factory=dict)
    #: Each row's group. The groups are numbered from 0 as they first appeared.
    groups: np.ndarray | None = None
    #: 1 if X had an index of dates that rise, -1 if they fall, and otherwise 0.
    date_order: int = 0
    #: How much each row's squared error counts, or None if all count alike. They are above 0, and averaged 1 at first.
    weights: Array | None = None

    def __len__(self) -> int:
        return self.columns.shape[1]

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        """The rows of a slice, without a copy, or those at an array of positions."""
        if isinstance(rows, slice):
            columns, targets = self.columns[:, rows], self.targets[:, rows]
        else:
            columns, targets = self.columns.take(rows, 1), self.targets.take(rows, 1)
        groups, weights = (None if each is None else each[rows] for each in (self.groups, self.weights))
        names = self.input_names, self.output_names
        return type(self)(columns, targets, *names, self.categories, self.classes, groups, self.date_order, weights)

    @property
    def inputs(self) -> Array:
        return self.columns[:-1]

    @property
    def total_weight(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def weighted(self, values: Array) -> Array:
        """(..., rows) times the roots of the weights, so that sums of their squares and products are weighted."""
        return values if self.weights is None else values * np.sqrt(self.weights)

    def mean(self, values: Array) -> Any:
        """The weighted mean over the rows of (..., rows)."""
        return np.average(values, axis=-1, weights=self.weights)

    @classmethod
    def new(
        cls,
        X: Any,
        y: Any,
        input_names: Any = None,
        output_names: Any = None,
        *,
        least: int = 1,
        categorical: bool = False,
        task: str | None = "regression",
        groups: Any = None,
        weights: Any = None,
    ) -> Self:
        """At least `least` rows for a system that is still to be built. The names default to the columns' own.

        categorical: whether inputs may hold categories. If not, text is refused.
        task: "classification" takes the targets as classes, and None does so if they look like classes.
        weights: the user's `sample_weight`. Rows of weight 0 are left out.
        """
        if task is not None:
            require_choice("task", task, TASKS)
        require_paired({"X": X, "y": y, "groups": groups, "sample_weight": weights})
        X, y = Frame.of(X, "X"), Frame.of(y, "y")
        numbered = [f"output{at + 1}" for at in range(y.width)] if y.width > 1 else ["output"]
        inputs = distinct(_names(input_names, X, [f"input{at + 1}" for at in range(X.width)], "input_names"))
        outputs = distinct(_names(output_names, y, numbered, "output_names"), inputs)
        columns, targets = X.columns(), y.columns()
        categories, classes = {}, {}
        for at, name in enumerate(inputs):
            if categorical and is_categorical(columns[at], name):
                columns[at], categories[at] = as_categories(columns[at], name, with_unused=True)
        for at, name in enumerate(outputs):
            if _holds_classes(targets[at], name, task):
                Labels.of(targets[at]).require_complete(name)
                targets[at], classes[at] = as_categories(targets[at], name)
        matrices = _matrices(X.numbers(columns), y.numbers(targets), inputs, outputs, "training data", least)
        weights = row_weights(weights, len(columns[0]), least)
        numbers = None if groups is None else _group_numbers(groups, len(columns[0]), weights)
        data = cls(*matrices, inputs, outputs, categories, classes, date_order=X.date_order())._with_weights(weights)
        data = replace(data, groups=numbers)
        # This mistake comes easily to users of MATLAB's anfis, which takes one matrix with the target in it.
        for name, column in zip(inputs, data.inputs, strict=True):
            if len(inputs) > 1 and any(np.array_equal(column, target) and np.ptp(target) for target in data.targets):
                warn(
                    f"the input {excerpt(name)} equals the target, so the system will only copy it: leave that input"
                    " out"
                )
        return data

    @classmethod
    def matching(
        cls,
        known: "System | Dataset",
        X: Any,
        y: Any,
        what: str = "training data",
        least: int = 1,
        weights: Any = None,
        takes_unseen: bool = False,
    ) -> Self:
        """Rows for the variables of a system or of another dataset, with their codes. `what` begins each message.

        Columns that have labels meet the variables by name, and others by position. With `takes_unseen`, a category
        that an input lacks gets a warning in place of an error.
        """
        require_paired({f"{what}: X": X, "y": y, "sample_weight": weights})
        if isinstance(known, Dataset):
            inputs, outputs, categories, classes = (
                known.input_names,
                known.output_names,
                known.categories,
                known.classes,
            )
        else:
            _, inputs, outputs = variables_of(known)
            categories, classes = input_categories(known), output_classes(known)
        # Only a system has codes that a user can know.
        takes_codes = not isinstance(known, Dataset)
        X, y = Frame.of(X, f"{what}, X").select(inputs, "input"), Frame.of(y, f"{what}, y").select(outputs, "output")
        columns = _coded(X, inputs, categories, takes_codes, unseen_codes(known) if takes_unseen else {})
        targets = _coded(y, outputs, classes, takes_codes, {})
        matrices = _matrices(columns, targets, inputs, outputs, what, least)
        weights = row_weights(weights, len(columns[0]), least)
        return cls(*matrices, inputs, outputs, categories, classes)._with_weights(weights)

    def _with_weights(self, weights: Array | None) -> Self:
        return self if weights is None else replace(self, weights=weights)[np.flatnonzero(weights)]

    @classmethod
    def validation(cls, known: "System | Dataset", pair: Any) -> Self | None:
        """The rows of the option `validation`, which is None or (X, y)."""
        if pair is None:
            return None
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise DataError(f"validation: expected a pair (X, y), found {excerpt(pair)}")
        return cls.matching(known, pair[0], pair[1], "validation data", takes_unseen=True)

    def recoded(
        self, categories: Mapping[int, Codes] | None = None, classes: Mapping[int, Codes] | None = None
    ) -> Self:
        """The same rows, with other codes for some of the inputs' categories or the targets' classes."""
        columns, targets = self.columns.copy(), self.targets.copy()
        for at, codes in (categories or {}).items():
            columns[at] = _translated(columns[at], self.categories[at], codes, self.input_names[at])
        for at, codes in (classes or {}).items():
            targets[at] = _translated(targets[at], self.classes[at], codes, self.output_names[at])
        categories, classes = {**self.categories, **(categories or {})}, {**self.classes, **(classes or {})}
        return replace(self, columns=columns, targets=targets, categories=categories, classes=classes)


def _translated(values: Array, old: Codes, new: Codes, name: str) -> Array:
    old = dict(sorted(old.items(), key=lambda item: item[1]))
    return coded(list(old), new, name)[class_positions(values, old)]


def _names(given: Any, frame: Frame, defaults: list[str], option: str) -> list[str]:
    """Names for new variables: those given, else the columns' own, on one line."""
    if given is None:
        is_unnamed = all(heading is None or isinstance(heading, Integral) for heading in frame.headings)
        given = defaults if is_unnamed else frame.headings
    names = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    if len(names) != len(defaults):
        raise DataError(f"{option}: expected {counted(len(defaults), 'name')}, found {listing(names)}")
    texts = [one_line(str(name)) for name in names]
    return [text if text.strip() else default for text, default in zip(texts, defaults, strict=True)]


def _holds_classes(column: Any, name: str, task: str | None) -> bool:
    if task == "regression" or not len(column):
        return False
    if task == "classification" or holds_categories(column, name):
        return True
    return task_of(np.asarray(numeric(column, name))) == "classification"


def _coded(
    frame: Frame, names: Sequence[str], known: Mapping[int, Codes], takes_codes: bool, unseen: Mapping[int, float]
) -> list[np.ndarray]:
    """The columns as numbers, with codes for the `known` categories. Plain floats may be codes already."""
    columns = frame.columns()
    for at, codes in known.items():
        if takes_codes and isinstance(columns[at], np.ndarray) and columns[at].dtype.kind == "f":
            columns[at] = coded_numbers(columns[at], codes)
        else:
            columns[at] = coded(columns[at], codes, names[at], unseen.get(at), takes_gaps=True)
    return frame.numbers(columns)


def _matrices(
    columns: list[np.ndarray],
    targets: list[np.ndarray],
    input_names: Sequence[str],
    output_names: Sequence[str],
    what: str,
    least: int,
) -> tuple[Array, Array]:
    """A dataset's `columns` and `targets`, if there are enough rows and a target for each."""
    rows = len(columns[0])
    if len(targets[0]) != rows:
        advice = "give one target per row"
        if len(columns) == len(targets[0]):
            advice = "each row is a sample, so transpose X"
        elif len(targets) == rows:
            advice = "each row is a sample, so transpose y"
        raise DataError(f"{what}: X has {counted(rows, 'row')} but y has {len(targets[0]):,}; {advice}")
    if rows < least:
        raise DataError(f"{what}: too few rows: expected at least {least}, found {rows}; give more data")
    return _stacked(columns, input_names, what, ones=1), _stacked(targets, output_names, what)


def _stacked(columns: list[np.ndarray], names: Sequence[str], what: str, ones: int = 0) -> Array:
    """The columns as the rows of one matrix, followed by `ones` rows of 1."""
    matrix = np.ones((len(columns) + ones, len(columns[0])))
    for at, column in enumerate(columns):
        matrix[at] = floats(column, what) if np.ma.isMaskedArray(column) else column
    return require_finite(matrix, names, what)


def require_finite(matrix: Array, names: Sequence[str], what: str) -> Array:
    """The matrix, which is (variables, rows), unless a value is missing, infinite or huge."""
    if not -_LARGEST <= matrix.min(initial=0) <= matrix.max(initial=0) <= _LARGEST:
        unusable = ~(np.abs(matrix) <= _LARGEST)
        at, row = np.argwhere(unusable)[0]
        found = "infinite" if np.isinf(matrix[at, row]) else "past 1e100"
        if np.isnan(matrix[at, row]):
            found = "missing (NaN)"
        raise (DataError if np.isfinite(matrix[at, row]) else GapError)(
            f"{what}: {excerpt(names[at])} is {found} in row {row} (counting from 0), and unusable in"
            f" {counted(int(unusable[at].sum()), 'row')} in all; drop those rows or fill in their values"
        )
    return matrix


def row_weights(given: Any, rows: int, least: int = 1) -> Array | None:
    """A `sample_weight`, scaled so that the weights above 0 average 1. None if they are all the same."""
    if given is None:
        return None
    weights = floats(given, "sample_weight")
    if weights.shape not in ((rows,), ()):
        raise DataError(f"sample_weight: expected a number for each of {counted(rows, 'row')}, found {weights.shape}")
    weights = np.broadcast_to(weights, rows)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= _LARGEST)))):
        found = f"{weights[bad[0]]:g} in row {bad[0]} (counting from 0)"
        raise DataError(f"sample_weight: expected finite numbers that are not negative, found {found}")
    if (count := np.count_nonzero(weights)) < least:
        raise DataError(f"sample_weight: expected at least {counted(least, 'weight')} above zero, found {count}")
    return weights / weights[weights > 0].mean() if np.ptp(weights) else None


def _group_numbers(groups: Any, rows: int, weights: Array | None) -> np.ndarray:
    import pandas as pd  # slow to import

    labels = np.asarray(groups, dtype=None if hasattr(groups, "dtype") else object)
    if labels.shape not in ((rows,), (rows, 1)):
        found = f"shape {labels.shape}" if labels.ndim else excerpt(groups)
        raise DataError(f"groups: expected a label for each of {counted(rows, 'row')}, found {found}")
    numbers, kinds = pd.factorize(labels.ravel())
    if numbers.min() < 0:
        raise DataError(f"groups: row {numbers.argmin()} (counting from 0) has no label; give it one, or drop the row")
    if weights is not None:
        numbers, kinds = pd.factorize(numbers[weights > 0])
    if len(kinds) < 2:
        raise DataError("groups: every row has the same label, so no group can be held out; expected at least 2")
    return numbers
