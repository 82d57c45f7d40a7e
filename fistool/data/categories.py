"""Names of categories as the codes that a system takes, and the codes that it gives as names of classes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fistool.errors import DataError, excerpt
from fistool.model import Array, System, Variable
from fistool.model.categories import MISSING, categories, code_of, label_of, number_in, renumberings

Codes = Mapping[str, float]


def _by_position(variables: Sequence[Variable]) -> dict[int, Codes]:
    return {at: codes for at, variable in enumerate(variables) if (codes := categories(variable))}


def _of_inputs(system: Any) -> dict[int, Codes]:
    return _by_position(getattr(system, "inputs", ()))


def input_categories(system: Any) -> dict[int, Codes]:
    """By position, for the inputs that have categories. What holds only a system's names has none."""
    return system.derived(_of_inputs) if hasattr(system, "derived") else _of_inputs(system)


def output_classes(system: System) -> dict[int, Codes]:
    return _by_position(system.outputs)


def labelled(values: Any, name: Callable[[Any], str] = label_of) -> tuple[list[str], np.ndarray]:
    """The names of the different cells, which may repeat, and each cell's position among them."""
    import pandas as pd

    if np.ma.isMaskedArray(values):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data.astype(object))
    is_typed = isinstance(values, np.ndarray) and values.dtype.kind in "fiub"
    is_series = hasattr(values, "iloc") and values.ndim == 1
    positions, kinds = pd.factorize(values if is_series else np.asarray(values, None if is_typed else object).ravel())
    return [*map(name, kinds), *[MISSING] * bool((positions < 0).any())], positions.reshape(np.shape(values))


def coded(values: Any, codes: Codes, owner: str) -> Array:
    """Names or codes, in an array of any shape, as the codes of a variable that has these categories."""
    if isinstance(values, str | int | float | None):
        return np.array(code_of(values, codes, owner))
    try:
        labels, positions = labelled(values)
    except TypeError:
        raise DataError(f"{excerpt(owner)}: expected names of categories, found {excerpt(values)}") from None
    return np.array([code_of(label, codes, owner) for label in labels])[positions]


def coded_numbers(values: Array, codes: Codes) -> Array:
    """Plain numbers stay as they are, as in MATLAB, but for a gap and for a number that names a category."""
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
