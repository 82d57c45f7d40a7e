"""What `score` and `importance` compare: a system's answers, and the targets as numbers or as its classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fistool.data.categories import NO_LABEL, TASKS, Labels, as_typed, is_word, unseen_codes
from fistool.data.columns import distinct, output_names
from fistool.data.frames import Frame, as_table, require_paired
from fistool.data.rows import Rows
from fistool.engine.arrays import Indices
from fistool.engine.batch import RowCounts, evaluate_rows
from fistool.engine.evaluation import class_votes, sample_rows
from fistool.engine.options import Options
from fistool.errors import DataError, FistoolError, counted, excerpt, listing, require_choice, warn
from fistool.model import FIS, Array, System
from fistool.model.categories import MISSING, categories, label_of, number_in

#: `AnfisClassifier` names an output for the class that it votes for: is_setosa.
_VOTE = "is_"


def votes(fis: System) -> list[str]:
    """The classes that the outputs are named for, as in is_setosa. It is empty unless every output is so named."""
    names = [name.removeprefix(_VOTE) for name in fis.output_names if name.startswith(_VOTE)]
    return names if len(names) == len(fis.outputs) else []


def own_classes(fis: System) -> dict[str, float]:
    """Each class's code, for a system whose one output has classes as its terms."""
    return categories(fis.outputs[0]) if len(fis.outputs) == 1 else {}


def _class_names(labels: Labels) -> list[str]:
    """The classes by name, with numbers in rising order even if they are written as text."""
    return sorted(set(labels.names) - {MISSING}, key=lambda name: (number_in(name) or 0, name))


def _loose(name: str) -> object:
    """What two spellings of one class have in common."""
    number = number_in(label := label_of(name))
    return label.casefold() if number is None else number


def _is_other_symbol(label: str, name: str) -> bool:
    """Whether two spellings differ in letter case and are no word, as mV and MV do."""
    return label_of(label) != label_of(name) and number_in(label) is None and not is_word(label.casefold())


def _find(label: str, names: Sequence[str], labels: Sequence[str]) -> int | None:
    """A class's position, also by another spacing, letter case or spelling of its number.

    A symbol in another letter case is another class if the `labels` have both.
    """
    for spelling in str, label_of, _loose:
        if found := [at for at, name in enumerate(names) if spelling(name) == spelling(label)]:
            break
    if len(found) != 1 or (_is_other_symbol(label, names[found[0]]) and names[found[0]] in labels):
        return None
    return found[0]


def _other_classes(name: str, labels: Sequence[str]) -> list[str]:
    """The classes among the labels that a system with the one output is_name tells from that class."""
    if others := {_loose(each): each for each in labels if _find(each, [name], labels) is None}:
        return list(others.values())
    # There is no other class, unless it is what looked like another spelling.
    return [each for each in labels if each != name and (name in labels or _is_other_symbol(each, name))]


def _is_voted_on(fis: System, labels: Labels) -> bool:
    """Whether these are the classes of an `AnfisClassifier`'s system, and not numbers for its output to match."""
    names = votes(fis)
    if len(names) != 1:
        return bool(names)
    given = _class_names(labels)
    if any(number_in(label) is None for label in given):
        return True
    return number_in(names[0]) is not None and len(_other_classes(names[0], given)) < 2


class SystemClasses(NamedTuple):
    """The classes that a system can answer with."""

    names: list[str]
    #: (classes, outputs): the answer that stands for each. A row's class is the one nearest to its answer.
    prototypes: Array
    #: Whether a target may give that answer in place of the name.
    has_codes: bool = False

    def closeness(self, answers: Array) -> Array:
        """(rows, classes) from (rows, outputs). It is greatest for the nearest class."""
        centre = self.prototypes.mean(axis=0)
        prototypes, offsets = self.prototypes - centre, np.where(np.isfinite(answers), answers - centre, 0)
        return offsets @ prototypes.T - np.square(prototypes).sum(axis=1) / 2

    def answered(self, answers: Array) -> Indices:
        """The class for each row of (rows, outputs), or NO_LABEL."""
        return np.where(np.isfinite(answers).all(axis=1), self.closeness(answers).argmax(axis=1), NO_LABEL)

    def known(self, labels: Labels) -> Labels:
        """The labels, numbered as these classes are. Any that the system lacks come after them."""
        names, given = list(self.names), _class_names(labels)
        codes = self.prototypes[:, 0].tolist() if self.has_codes else []
        places = {MISSING: names.index(MISSING) if MISSING in names else NO_LABEL}
        for label in given:
            if (at := _find(label, self.names, given)) is not None:
                places[label] = at
            elif (number := number_in(label)) in codes:
                places[label] = codes.index(number)
            else:
                places[label] = len(names)
                names.append(label)
        if unknown := names[len(self.names) :]:
            cause = f"y has {listing(unknown, 5)}, but the system's classes are {listing(self.names)}"
            if len(unknown) == len(given):
                raise DataError(cause)
            warn(f"{cause}, so those rows count as wrong")
        positions = np.array([*(places[label] for label in labels.names), NO_LABEL])
        return Labels(np.array(names, dtype=object), positions[labels.positions])


def classes_for(fis: System, labels: Labels, given: Sequence[str] | None) -> SystemClasses:
    """The system's own classes, or else those `given` or found among the labels."""
    if codes := own_classes(fis):
        return SystemClasses(list(codes), np.array(list(codes.values()))[:, None], has_codes=True)
    names, outputs = votes(fis), len(fis.outputs)
    if len(names) == 1:
        others = _other_classes(names[0], given or _class_names(labels))
        if len(others) > 1:
            raise DataError(
                f"{excerpt(fis.output_names[0])} tells {excerpt(names[0])} from one other class, but y has"
                f" {listing(others)}",
                advice="name the two with {classes}",
            )
        return SystemClasses([*(others or [f"not {names[0]}"]), *names], np.array([[0.0], [1.0]]))
    names = names or list(given or dict.fromkeys(map(label_of, _class_names(labels))))
    if outputs == len(names) > 1:
        return SystemClasses(names, np.eye(outputs))
    if outputs > 1 or len(names) < 2:
        raise DataError(
            f"the system has {counted(outputs, 'output')}, which cannot stand for the classes {listing(names)}",
            advice="name them all with {classes}",
        )
    numbers = list(map(number_in, names))
    if None in numbers and not given:
        raise DataError(
            f"the system answers with numbers, and does not say which stand for {listing(names)}",
            advice="give the classes for 0, 1 and so on with {classes}",
        )
    return SystemClasses(names, np.array(range(len(names)) if None in numbers else numbers, dtype=float)[:, None])


def target_frame(fis: System, X: Any, y: Any, rows: int) -> Frame:
    """The columns of `y`, for an X of so many rows."""
    require_paired({"X": X, "y": y})
    return Frame.of(as_table(y, len(fis.outputs)) if rows == 1 else y, "y")


def _selected(y: Frame, rows: int, names: Sequence[str]) -> Frame:
    y = y if y.labels is None else y.select(names, "output")
    if y.shape != (rows, len(names)):
        raise DataError(
            f"y: expected shape {(rows, len(names))}, a value for each row of X and for {listing(names)}, found"
            f" {y.shape}"
        )
    return y


def target_numbers(y: Frame, rows: int, names: Sequence[str]) -> Array:
    """(rows, names), with NaN for what is missing."""
    return _selected(y, rows, names).matrix()


def _labels(fis: System, y: Frame, rows: int, is_asked: bool) -> Labels | None:
    """The targets as classes, if the user asked for that or the system answers with classes."""
    if is_asked or own_classes(fis):
        return Labels.of(_selected(y, rows, output_names(fis)[:1]).columns()[0])
    if not votes(fis) or y.shape != (rows, 1):
        return None
    (column,) = y.columns()
    # The first rows are tried alone, since a column of numbers may have too many values to be taken as labels.
    if not _is_voted_on(fis, Labels.of(np.asarray(column, dtype=object)[:100])):
        return None
    labels = Labels.of(column)
    return labels if _is_voted_on(fis, labels) else None


def _admitting_unseen(fis: System, inputs: Array) -> System:
    """The system with the code for an unseen category in range, so that it is not clipped to the last category's."""
    for at, code in unseen_codes(fis).items():
        low, high = fis.inputs[at].range
        if code > high and code in inputs[:, at] and isinstance(fis, FIS):
            fis = fis.with_variable(at + 1, range=(low, code))
    return fis


class Predictions:
    """The rows, their targets, and the system's answers. It warns of the rows that cannot be scored."""

    #: (rows, outputs) of numbers, or (rows, 1) of positions among `class_names`. NaN where a row does not count.
    actual: Array
    #: The system's answers in the same form, with NO_LABEL where no rule gives a class.
    answers: Array

    def __init__(
        self, fis: System, X: Any, y: Any, task: str | None, classes: Sequence[Any] | None, options: dict[str, Any]
    ) -> None:
        if task is not None:
            require_choice("task", task, TASKS)
        if classes is not None and (task == "regression" or isinstance(classes, str) or not np.iterable(classes)):
            raise FistoolError(f"classes: expected a list of labels, for classification, found {excerpt(classes)}")
        self._options, rows = Options.of(options), sample_rows(fis, X, takes_unseen=True)
        y = target_frame(fis, X, y, rows.count)
        #: (rows, inputs)
        self.inputs = rows.columns(slice(0, rows.count)).T
        self.fis = _admitting_unseen(fis, self.inputs)
        is_asked = task == "classification" or classes is not None
        labels = None if task == "regression" else _labels(fis, y, rows.count, is_asked)
        self.classes: SystemClasses | None = None
        if labels is None:
            self.names = distinct(fis.output_names)
            self.actual = target_numbers(y, rows.count, output_names(fis))
        else:
            self.classes = classes_for(fis, labels, None if classes is None else list(map(as_typed, classes)))
            names, positions = self.classes.known(labels)
            self.class_names = names.tolist()
            self.names = ["class" if votes(fis) or len(fis.outputs) > 1 else fis.output_names[0]]
            self.actual = np.where(positions == NO_LABEL, np.nan, positions)[:, None]
            if self._options.no_rule == "midpoint":  # which could be some class's code by chance
                self._options = replace(self._options, no_rule="nan")
        self.actual[~np.isfinite(self.actual) | ~np.isfinite(self.inputs).all(axis=1, keepdims=True)] = np.nan
        self.answers, self.row_counts = self.answer(self.inputs)
        self.row_counts.warn(self._options, "they are scored as they were answered")
        #: (rows, outputs): which have both a target and an answer.
        self.is_scored = np.isfinite(self.actual) & np.isfinite(self.answers)
        self._report_gaps()

    def answer(self, inputs: Array, **changes: Any) -> tuple[np.ndarray, RowCounts]:
        values, row_counts = evaluate_rows(self.fis, Rows(self.fis, inputs), replace(self._options, **changes))
        return self.classes.answered(values)[:, None] if self.classes else values, row_counts

    def support(self) -> Array | None:
        """(scored rows, the system's classes): how strongly it favours each, if it does more than name the winner."""
        assert self.classes is not None
        fis, rows = self.fis, self.inputs[self.is_scored[:, 0]]
        if not self.classes.has_codes:
            return self.classes.closeness(evaluate_rows(fis, Rows(fis, rows), self._options)[0])
        sums_votes = isinstance(fis, FIS) and fis.agg_method == "sum" and not fis.is_type2
        return class_votes(fis, rows) if sums_votes else None  # type: ignore[arg-type]

    def _report_gaps(self) -> None:
        for name, is_scored in zip(self.names, self.is_scored.T, strict=True):
            if not is_scored.any():
                empty = [self.fis.input_names[at] for at in np.flatnonzero(np.isnan(self.inputs).all(axis=0))]
                cause = f": no row has a value for {listing(empty)}" if empty and len(is_scored) else ""
                raise DataError(
                    f"expected a row with all its inputs, a target and an answer for {excerpt(name)}, found none{cause}"
                )
        missing = np.isnan(self.actual)
        for gaps, cause in (missing, "a missing or infinite value"), (~self.is_scored & ~missing, "no finite answer"):
            if count := int(gaps.any(axis=1).sum()):
                some = "" if gaps.all(axis=1).sum() == count else " of the outputs concerned"
                warn(f"the scores{some} leave out {counted(count, 'row')} of {len(gaps):,}, with {cause}")
