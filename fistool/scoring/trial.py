"""A system, rows and their targets, checked once, for `score` and `importance`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fistool.data.categories import TASKS
from fistool.data.columns import distinct, output_names
from fistool.data.frames import from_arrow
from fistool.data.rows import Rows
from fistool.engine.batch import RowCounts, evaluate_rows
from fistool.engine.evaluation import _samples_of
from fistool.engine.options import Options
from fistool.errors import DataError, FistoolError, counted, excerpt, listing, require_choice, warn
from fistool.model import Array, System
from fistool.scoring.classes import (
    NONE,
    Classes,
    Labels,
    as_typed,
    classes_for,
    is_voted_on,
    labels_in,
    own_classes,
    votes,
)
from fistool.scoring.targets import target_columns, target_numbers


def _labels(fis: System, X: Any, y: Any, rows: int, is_asked: bool) -> Labels | None:
    """The targets as classes, if the user asked for that or the system answers with classes."""
    if is_asked or own_classes(fis):
        return labels_in(target_columns(X, y, rows, output_names(fis)[:1])[0])
    y = from_arrow(y)
    if votes(fis) and (len(y) == 1 if isinstance(y, dict) else np.array(y, dtype=object).size == rows):
        (column,) = target_columns(X, y, rows, output_names(fis)[:1])
        # The first rows are tried alone, since a column of numbers may have too many values to be taken as labels.
        if is_voted_on(fis, labels_in(np.asarray(column, dtype=object)[:100])):
            return labels if is_voted_on(fis, labels := labels_in(column)) else None
    return None


class Trial:
    """The rows, their targets, and the system's answers. It warns of the rows that cannot be scored."""

    #: (rows, outputs) of numbers, or (rows, 1) of positions among `class_names`. NaN where a row does not count.
    actual: Array
    #: The system's answers in the same form, with NONE where no rule gives a class.
    answers: Array

    def __init__(
        self, fis: System, X: Any, y: Any, task: str | None, classes: Sequence[Any] | None, options: dict[str, Any]
    ) -> None:
        if task is not None:
            require_choice("task", task, TASKS)
        if classes is not None and (task == "regression" or isinstance(classes, str) or not np.iterable(classes)):
            raise FistoolError(f"classes: expected a list of labels, for classification, found {excerpt(classes)}")
        self.fis, self._options, rows = fis, Options.of(options), _samples_of(fis, X)
        #: (rows, inputs)
        self.inputs = rows.columns(slice(0, rows.count)).T
        is_asked = task == "classification" or classes is not None
        labels = None if task == "regression" else _labels(fis, X, y, rows.count, is_asked)
        self.classes: Classes | None = None
        if labels is None:
            self.names = distinct(fis.output_names)
            self.actual = target_numbers(X, y, rows.count, output_names(fis))
        else:
            self.classes = classes_for(fis, labels, None if classes is None else list(map(as_typed, classes)))
            self.class_names, positions = self.classes.known(labels)
            self.names = ["class" if votes(fis) or len(fis.outputs) > 1 else fis.output_names[0]]
            self.actual = np.where(positions == NONE, np.nan, positions)[:, None]
            if self._options.no_rule == "midpoint":  # which could be some class's code by chance
                self._options = replace(self._options, no_rule="nan")
        self.actual[~np.isfinite(self.actual) | ~np.isfinite(self.inputs).all(axis=1, keepdims=True)] = np.nan
        self.answers, self.row_counts = self.answer(self.inputs)
        self.row_counts.warn(self._options, "they are scored as they were answered")
        #: (rows, outputs): which have both a target and an answer.
        self.counts = np.isfinite(self.actual) & np.isfinite(self.answers)
        self._report_gaps()

    def answer(self, inputs: Array, **changes: Any) -> tuple[np.ndarray, RowCounts]:
        values, row_counts = evaluate_rows(self.fis, Rows(self.fis, inputs), replace(self._options, **changes))
        return self.classes.answered(values)[:, None] if self.classes else values, row_counts

    def _report_gaps(self) -> None:
        for name, counts in zip(self.names, self.counts.T, strict=True):
            if not counts.any():
                empty = [self.fis.input_names[at] for at in np.flatnonzero(np.isnan(self.inputs).all(axis=0))]
                cause = f": no row has a value for {listing(empty)}" if empty and len(counts) else ""
                raise DataError(
                    f"expected a row with all its inputs, a target and an answer for {excerpt(name)}, found none{cause}"
                )
        missing = np.isnan(self.actual)
        for gaps, cause in (missing, "a missing or infinite value"), (~self.counts & ~missing, "no finite answer"):
            if count := int(gaps.any(axis=1).sum()):
                some = "" if gaps.all(axis=1).sum() == count else " of the outputs concerned"
                warn(f"the scores{some} leave out {counted(count, 'row')} of {len(gaps):,}, with {cause}")
