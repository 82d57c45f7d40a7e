"""`learn` as estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fistool.data.categories import Codes
from fistool.data.columns import frame_positions
from fistool.engine.evaluation import evaluate
from fistool.estimators.base import SystemEstimator, class_numbers, classes_of, feature_names, seed_of, sharpness
from fistool.learning.readable.learner import DEFAULT_MAX_CONDITIONS, DEFAULT_MAX_RULES, learn
from fistool.learning.readable.result import class_votes
from fistool.model import FIS, Array
from fistool.model.categories import categories, code_of


class _Rules(SystemEstimator):
    max_rules: int
    max_conditions: int
    terms: Any
    random_state: Any

    def _learn(self, X: Any, rows: Array, targets: Any, name: Any, **options: Any) -> None:
        """`learn` gets X as it came if it has names or categories, and otherwise the checked `rows`."""
        if isinstance(name, str) and not isinstance(self.terms, FIS):
            options["output_names"] = name
        options |= {"max_rules": self.max_rules, "max_conditions": self.max_conditions, "terms": self.terms}
        given = X if self._has_categories or hasattr(self, "feature_names_in_") else rows
        result = learn(given, targets, seed=seed_of(self.random_state), progress=False, **options)
        self._keep(result)
        self.rules_, self._columns = result.rules, list(result.columns)
        if isinstance(self.terms, FIS) and (names := feature_names(self)):
            self._columns = frame_positions(self.terms.input_names, names)

    def _coded(self, column: Any, codes: Codes, name: str) -> Array:
        """An empty cell that training did not meet gets a code past the last, where no category holds."""
        return np.nan_to_num(super()._coded(column, codes, name), nan=max(codes.values()) + 1)

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._inputs(self.fis_, X, self._columns)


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
        rows, targets = self._training_data(X, y, y_numeric=True)
        self._learn(X, rows, targets, getattr(y, "name", None), task="regression", consequent=self.consequent)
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
        rows, labels = self._training_data(X, y)
        self.classes_ = classes_of(labels)
        # Declared categories stay apart even if they differ only in letter case, as `classes_` has them.
        declared = pd.Categorical(labels)
        self._learn(X, rows, declared, getattr(y, "name", None), task="classification")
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
