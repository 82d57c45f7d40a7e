"""scikit-learn's checks of data, raising fistool's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from fistool.data.frames import from_arrow, require_paired
from fistool.errors import DataError, excerpt, listing
from fistool.limits import MAX_CLASSES
from fistool.model import Array


@contextmanager
def as_data_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from None


def unmasked(values: Any) -> Any:
    """NaN for what is missing: scikit-learn would use whatever lies under a mask, and trips over pandas' NA."""
    values = from_arrow(values)
    if hasattr(values, "isna") and values.ndim == 1 and values.isna().any():
        return values.to_numpy(object, na_value=np.nan)
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) and values.mask.any() else values


def training_data(estimator: Any, X: Any, y: Any, **checks: Any) -> tuple[Array, np.ndarray]:
    require_paired({"X": X, "y": y})
    with as_data_errors():
        return validate_data(estimator, unmasked(X), unmasked(y), dtype=float, **checks)


def checked_rows(estimator: Any, X: Any) -> Array:
    """X as numbers, if it has the columns that `fit` was given."""
    with as_data_errors():
        return validate_data(estimator, unmasked(X), reset=False, dtype=float, ensure_min_samples=0)


def rows_to_answer(estimator: Any, X: Any) -> Array:
    check_is_fitted(estimator)
    return checked_rows(estimator, X)


def feature_names(estimator: Any) -> list[str] | None:
    return list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None


def classes_of(labels: Any) -> np.ndarray:
    try:
        classes = np.unique(labels)
    except TypeError:
        raise DataError("expected labels that are all text or all numbers, with none missing") from None
    if odd := [each for each in classes.tolist() if isinstance(each, float) and not each.is_integer()]:
        raise DataError(f"expected classes, found continuous values such as {odd[0]}: use a regressor, or text labels")
    if len(classes) < 2:
        raise DataError(f"expected two classes or more, found one class: {listing(classes.tolist())}")
    if len(classes) > MAX_CLASSES:
        raise DataError(f"{len(classes):,} classes are past the limit of {MAX_CLASSES:,}: is the target a quantity?")
    return classes


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position among the classes."""
    if not (known := np.isin(labels, classes)).all():
        raise DataError(f"{excerpt(labels[~known].tolist()[0])} is not one of the classes {listing(classes.tolist())}")
    return np.searchsorted(classes, labels)


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    with as_data_errors():
        return int(check_random_state(random_state).randint(2**31))
