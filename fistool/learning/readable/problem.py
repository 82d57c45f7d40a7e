"""What `learn` is given, checked and put in order: the rows, the words of each input, and the target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
from fistool.data.columns import frame_positions
from fistool.data.frames import from_arrow, numeric, require_paired
from fistool.errors import DataError, FistoolError, ModelError, counted, excerpt, listing, require_choice
from fistool.learning.readable.vocabulary import Given, Scale
from fistool.learning.readable.wishes import Wish, usual_words, vocabulary, wishes
from fistool.model import FIS, Array, Variable
from fistool.model.categories import MISSING, categories, class_output, number_in
from fistool.model.system import require_complete
from fistool.training.training_data import Sample
from fistool.training.user_data import new_sample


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
