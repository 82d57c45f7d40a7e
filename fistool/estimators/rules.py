"""`learn` as estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fistool.data.categories import coded, input_categories
from fistool.data.encoding import coded_inputs, with_codes
from fistool.data.frames import from_arrow
from fistool.data.rows import frame_positions
from fistool.engine.evaluation import evaluate
from fistool.estimators.calibration import sharpness
from fistool.estimators.validation import (
    as_data_errors,
    class_numbers,
    classes_of,
    rows_to_answer,
    seed_of,
    training_data,
)
from fistool.learning.readable.learner import DEFAULT_MAX_CONDITIONS, DEFAULT_MAX_RULES, learn
from fistool.learning.readable.result import class_votes
from fistool.model import FIS, Array
from fistool.model.categories import categories, code_of


class _Rules(BaseEstimator):
    #: For `compare`, which gives other models a column of 0s and 1s for each category.
    takes_categories = True

    max_rules: int
    max_conditions: int
    terms: Any
    random_state: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fis_")

    def _checked(self, X: Any, y: Any, **checks: Any) -> tuple[Any, np.ndarray]:
        """X stays as it came if it has names or categories, which `learn` reads."""
        self.__dict__.pop("fis_", None)
        numbers, codes = coded_inputs(X)
        rows, targets = training_data(self, numbers, y, ensure_min_samples=2, **checks)
        self._is_mixed = bool(codes)
        return X if codes or hasattr(self, "feature_names_in_") else rows, targets

    def _learn(self, X: Any, targets: Any, name: Any, **options: Any) -> None:
        if isinstance(name, str) and not isinstance(self.terms, FIS):
            options["output_names"] = name
        options |= {"max_rules": self.max_rules, "max_conditions": self.max_conditions, "terms": self.terms}
        result = learn(X, targets, seed=seed_of(self.random_state), progress=False, **options)
        if result.stop_reason == "interrupted":  # or a search would go on, and rank a half-trained model
            raise KeyboardInterrupt
        self._columns = list(result.columns)
        if isinstance(self.terms, FIS) and hasattr(X, "columns"):
            self._columns = frame_positions(self.terms.input_names, list(X.columns))
        self.result_, self.rules_, self.fis_ = result, result.rules, result.fis

    def _rows(self, X: Any) -> Array:
        """The system's inputs, as numbers."""
        check_is_fitted(self)
        X, known = from_arrow(X), input_categories(self.fis_)
        if hasattr(X, "columns"):
            with as_data_errors():
                validate_data(self, X, reset=False, skip_check_array=True)

        def encode(at: int, _: Any, column: Any) -> Array | None:
            if at not in self._columns:
                return np.zeros(len(column)) if self._is_mixed else None
            place = self._columns.index(at)
            if place not in known:
                return None
            # A gap that training did not meet is none of the categories: past the last code, no term holds.
            found = coded(column, known[place], self.fis_.input_names[place])
            return np.nan_to_num(found, nan=max(known[place].values()) + 1)

        return rows_to_answer(self, with_codes(X, encode) if known or self._is_mixed else X)[:, self._columns]


class RuleRegressor(RegressorMixin, _Rules):
    """A few readable rules for a target of numbers, with the settings of `fistool.learn`.

    After `fit`, `fis_` is the system, `rules_` tells how each rule fares, and printing `result_` shows them all.
    """

    def __init__(
        self,
        max_rules: int = DEFAULT_MAX_RULES,
        *,
        max_conditions: int = DEFAULT_MAX_CONDITIONS,
        terms: Any = None,
        consequent: str = "words",
        random_state: Any = 0,
    ) -> None:
        self.max_rules, self.max_conditions, self.terms = max_rules, max_conditions, terms
        self.consequent, self.random_state = consequent, random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, targets = self._checked(X, y, y_numeric=True)
        self._learn(X, targets, getattr(y, "name", None), task="regression", consequent=self.consequent)
        return self

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        return evaluate(self.fis_, rows, out_of_range="ignore")[:, 0]


class RuleClassifier(ClassifierMixin, _Rules):
    """A few readable rules for any class labels, with the settings of `fistool.learn`. The most votes win.

    After `fit`, `fis_` is the system, `rules_` tells how each rule fares, and printing `result_` shows them all.
    """

    def __init__(
        self,
        max_rules: int = DEFAULT_MAX_RULES,
        *,
        max_conditions: int = DEFAULT_MAX_CONDITIONS,
        terms: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.max_rules, self.max_conditions, self.terms = max_rules, max_conditions, terms
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, labels = self._checked(X, y)
        self.classes_ = classes_of(labels)
        # Declared categories stay apart even if they differ only in letter case, as `classes_` has them.
        declared = pd.Categorical(labels)
        self._learn(X, declared, getattr(y, "name", None), task="classification")
        self._sharpness = sharpness(self._votes(X), class_numbers(labels, self.classes_))
        return self

    def _votes(self, X: Any) -> Array:
        rows, output = self._rows(X), self.fis_.outputs[0]
        codes = categories(output)
        places = [list(codes.values()).index(code_of(each, codes, output.name)) for each in self.classes_]
        return class_votes(self.fis_, rows)[:, places]

    def predict_proba(self, X: Any) -> Array:
        """A softmax of the classes' votes, as sharp as suits the training rows."""
        return softmax(self._votes(X) * self._sharpness, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self._votes(X).argmax(axis=1)
        return self.classes_[best]
