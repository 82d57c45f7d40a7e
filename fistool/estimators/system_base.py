"""What the estimators that hold a fuzzy system share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fistool.data.categories import Codes, coded, coded_inputs, input_categories, with_codes
from fistool.data.frames import from_arrow
from fistool.estimators.validation import as_data_errors, checked_rows, training_data
from fistool.model import Array, System
from fistool.training.result import TrainingResult


def rule_count(system: System) -> int:
    return sum(len(member.rules) for member in system.systems)


class SystemEstimator(BaseEstimator):
    """After `fit`, it has a system in `fis_`. Its columns may hold categories."""

    #: Read by `compare`, which gives other models a column of 0s and 1s for each category.
    takes_categories = True
    #: Whether the training rows had categories. If so, the columns that the system does not use may hold anything.
    _has_categories = False

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fis_")

    def _training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Array, np.ndarray]:
        """Forget the last fit, and check the data. Categories get codes that serve only for this check."""
        self.__dict__.pop("fis_", None)
        numbers, codes = coded_inputs(X)
        self._has_categories = bool(codes)
        return training_data(self, numbers, y, ensure_min_samples=2, **checks)

    def _keep(self, result: TrainingResult) -> None:
        if result.stop_reason == "interrupted":  # or a search would go on, and rank a half-trained model
            raise KeyboardInterrupt
        self.result_, self.fis_ = result, result.fis

    def _coded(self, column: Any, codes: Codes, name: str) -> Array:
        return coded(column, codes, name)

    def _inputs(self, fis: System, X: Any, columns: Sequence[int] | slice) -> Array:
        """The `columns` of X that are the system's inputs, with its codes for their categories."""
        X, known = from_arrow(X), input_categories(fis)
        if not (known or self._has_categories):
            return checked_rows(self, X)[:, columns]
        if hasattr(X, "columns"):  # columns in another order must not be reported as unknown categories
            with as_data_errors():
                validate_data(self, X, reset=False, skip_check_array=True)
        inputs = {at: place for place, at in enumerate(np.arange(self.n_features_in_)[columns].tolist())}

        def encode(at: int, _: Any, column: Any) -> Array | None:
            if (place := inputs.get(at)) is None:
                return np.zeros(len(column))
            return self._coded(column, known[place], fis.input_names[place]) if place in known else None

        return checked_rows(self, with_codes(X, encode))[:, columns]
