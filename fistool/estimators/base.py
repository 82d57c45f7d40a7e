"""What the estimators share: scikit-learn's checks of data with fistool's errors, and two base classes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_random_state, validate_data

from fistool.data.categories import NO_LABEL, Labels, coded, coded_inputs, input_categories, unseen_codes, with_codes
from fistool.data.dataset import require_finite, row_weights
from fistool.data.frames import labels_of, require_paired, unmasked
from fistool.errors import DataError, excerpt, listing
from fistool.model import Array, System
from fistool.training.result import Result


@contextmanager
def _as_data_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from None


def training_data(estimator: Any, X: Any, y: Any, **checks: Any) -> tuple[Array, np.ndarray]:
    """X as numbers and y as an array, after the `checks` of scikit-learn's `validate_data`."""
    require_paired({"X": X, "y": y})
    with _as_data_errors():
        return validate_data(estimator, unmasked(X), unmasked(y), dtype=float, **checks)


def weights_of(sample_weight: Any, X: Any, rows: int) -> Array | None:
    require_paired({"X": X, "sample_weight": sample_weight})
    return row_weights(sample_weight, rows)


def checked_rows(estimator: Any, X: Any) -> Array:
    """X as numbers, if it has the columns that `fit` was given."""
    with _as_data_errors():
        rows = validate_data(
            estimator, unmasked(X), reset=False, dtype=float, ensure_min_samples=0, ensure_all_finite=False
        )
    return _finite(estimator, rows)


def _finite(estimator: Any, rows: Array) -> Array:
    """scikit-learn's own error would name neither the column nor the row."""
    names = feature_names(estimator) or [f"input{at + 1}" for at in range(rows.shape[1])]
    return require_finite(rows.T, names, "X").T


def feature_names(estimator: Any) -> list[str] | None:
    return list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None


def classes_of(y: Any) -> np.ndarray:
    """A classifier's `classes_`. As scikit-learn requires, they are all text or all whole numbers."""
    y = np.asarray(y)
    if odd := [each for each in set(y.ravel().tolist()) if isinstance(each, float) and not each.is_integer()]:
        raise DataError(f"expected classes, found continuous values such as {odd[0]}: use a regressor, or text labels")
    labels = Labels.of(y.ravel())
    if len({isinstance(label, str) for label in labels.values}) > 1 or NO_LABEL in labels.positions:
        raise DataError("expected labels that are all text or all numbers, with none missing")
    labels.require_complete("y")
    return labels.values.astype(y.dtype)


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position among the classes."""
    if not (known := np.isin(labels, classes)).all():
        raise DataError(f"{excerpt(labels[~known].tolist()[0])} is not one of the classes {listing(classes.tolist())}")
    return np.searchsorted(classes, labels)


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    with _as_data_errors():
        return int(check_random_state(random_state).randint(2**31))


class SystemEstimator(BaseEstimator):
    """An estimator that has a system in `fis_` after `fit`. The columns of X may hold categories."""

    #: Read by `compare`, which gives other models a column of 0s and 1s for each category.
    takes_categories = True
    #: Whether the training rows had categories. If so, the columns that the system does not use may hold anything.
    _has_categories = False

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fis_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = self.takes_categories
        return tags

    def _training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Array, np.ndarray]:
        """Forget the last fit, and check the data. Categories get codes that serve only for this check."""
        self.__dict__.pop("fis_", None)
        numbers, codes = coded_inputs(X)
        self._has_categories = bool(codes)
        rows, targets = training_data(self, numbers, y, ensure_min_samples=2, ensure_all_finite=False, **checks)
        return _finite(self, rows), targets

    def _keep(self, result: Result) -> None:
        if result.stop_reason == "interrupted":  # otherwise a grid search would go on, with a half-trained model
            raise KeyboardInterrupt
        self.result_, self.fis_ = result, result.fis

    def _inputs(self, fis: System, X: Any, columns: Sequence[int] | slice) -> Array:
        """The `columns` of X that are the system's inputs, with its codes for their categories.

        After `fit`, a new category gets a warning and no error, since a fold may well lack a rare one.
        """
        known, unseen = input_categories(fis), unseen_codes(fis) if self.__sklearn_is_fitted__() else {}
        if not (known or self._has_categories):
            return checked_rows(self, X)[:, columns]
        if labels_of(X) is not None:  # columns in another order must not be reported as unknown categories
            with _as_data_errors():
                validate_data(self, unmasked(X), reset=False, skip_check_array=True)
        inputs = {at: place for place, at in enumerate(np.arange(self.n_features_in_)[columns].tolist())}

        def encode(at: int, column: Any) -> Array | None:
            if (place := inputs.get(at)) is None:
                return np.zeros(len(column))
            if place not in known:
                return None
            return coded(column, known[place], fis.input_names[place], unseen.get(place), takes_gaps=True)

        return checked_rows(self, with_codes(X, encode))[:, columns]


class SoftmaxClassifier(ClassifierMixin):
    """A classifier that gives each class a score. The highest wins, and their softmax gives the probabilities."""

    classes_: np.ndarray
    _sharpness = 1.0

    def _class_scores(self, X: Any) -> Array:
        """(rows, classes)"""
        raise NotImplementedError

    def _calibrate(self, X: Any, y: np.ndarray, weights: Array | None) -> None:
        """Temperature scaling: find the factor on the scores that gives these rows the least log loss."""
        scores = self._class_scores(X)
        rows, count = scores.shape
        # As in Platt's method, smoothed labels keep the factor finite.
        labels = (np.eye(count)[class_numbers(y, self.classes_)] * rows + 1) / (rows + count)
        labels *= 1 if weights is None else weights[:, None]
        found = minimize_scalar(lambda log: -np.vdot(labels, log_softmax(np.exp(log) * scores, 1)), bounds=(-3, 12))
        self._sharpness = float(np.exp(found.x))

    def predict_proba(self, X: Any) -> Array:
        """A softmax of the classes' scores, scaled to suit the training rows."""
        return softmax(self._class_scores(X) * self._sharpness, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]
