"""`learn` as estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from fistool.data.columns import frame_positions
from fistool.engine.evaluation import class_votes, evaluate
from fistool.estimators.base import (
    SoftmaxClassifier,
    SystemEstimator,
    class_numbers,
    classes_of,
    feature_names,
    seed_of,
    weights_of,
)
from fistool.learning.readable.learner import DEFAULT_MAX_CONDITIONS, DEFAULT_MAX_RULES
from fistool.model import FIS, Array
from fistool.model.categories import categories, code_of
from fistool.workflow import Subset, call


class _RuleEstimator(SystemEstimator):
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

    def _learn(self, X: Any, rows: Array, y: Any, targets: Any, weights: Array | None, task: str) -> None:
        """X and y are as the user gave them, which keeps names and categories. `rows` and `targets` are checked."""
        given, name = X if self._has_categories or feature_names(self) else rows, getattr(y, "name", None)
        training = Subset(given, targets, output_names=name if isinstance(name, str) else None, weights=weights)
        start, settings = self.terms if isinstance(self.terms, FIS) else None, self.get_params(deep=False)
        seed = seed_of(settings.pop("random_state"))
        result = call("learn", training, None, start, task=task, seed=seed, progress=False, **settings)
        self._keep(result)
        self.rules_, self._columns = result.rules, list(result.columns)
        if start and (names := feature_names(self)):
            self._columns = frame_positions(start.input_names, names)

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._inputs(self.fis_, X, self._columns)


class RuleRegressor(RegressorMixin, _RuleEstimator):
    """A few readable rules for a target of numbers, with the settings of `fistool.learn`.

    After `fit`, `fis_` is the system, `rules_` tells how each rule fares, and printing `result_` shows them all.
    """

    #: The answer where no rule fires, as with an unseen category. Older pickles keep the system's own.
    _mean: float | None = None

    def __init__(
        self,
        max_rules: int = DEFAULT_MAX_RULES,
        *,
        max_conditions: int = DEFAULT_MAX_CONDITIONS,
        terms: Any = None,
        consequent: str = "words",
        random_state: Any = 0,
    ) -> None:
        super().__init__(max_rules, max_conditions=max_conditions, terms=terms, random_state=random_state)
        self.consequent = consequent

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, targets = self._training_data(X, y, y_numeric=True)
        weights = weights_of(sample_weight, X, len(rows))
        self._learn(X, rows, y, targets, weights, "regression")
        self._mean = float(np.average(targets, weights=weights))
        return self

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        answers = evaluate(self.fis_, rows, out_of_range="ignore", no_rule="nan")[:, 0]
        return np.nan_to_num(answers, nan=self.fis_.outputs[0].midpoint if self._mean is None else self._mean)


class RuleClassifier(SoftmaxClassifier, _RuleEstimator):
    """A few readable rules for any class labels, with the settings of `fistool.learn`. The most votes win.

    After `fit`, `fis_` is the system, `rules_` tells how each rule fares, and printing `result_` shows them all.
    """

    #: The log of each class's share, which decides where no rule fires. Older pickles take the classes as equal.
    _log_prior: Array | float = 0.0
    class_weight: Any = None  # for older pickles

    def __init__(
        self,
        max_rules: int = DEFAULT_MAX_RULES,
        *,
        max_conditions: int = DEFAULT_MAX_CONDITIONS,
        terms: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(max_rules, max_conditions=max_conditions, terms=terms, random_state=random_state)
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, labels = self._training_data(X, y)
        self.classes_, weights = classes_of(labels), weights_of(sample_weight, X, len(rows))
        # Declared categories stay apart even if they differ only in letter case, as `classes_` has them.
        self._learn(X, rows, y, pd.Categorical(labels), weights, "classification")
        if self.class_weight is not None:  # the probabilities follow the same weighting as the rules
            weights = compute_sample_weight(self.class_weight, labels) * (1 if weights is None else weights)
        self._log_prior = np.log1p(np.bincount(class_numbers(labels, self.classes_), weights))
        self._calibrate(X, labels, weights)
        return self

    def _class_scores(self, X: Any) -> Array:
        """The votes that the rules give to each class."""
        rows, output = self._rows(X), self.fis_.outputs[0]
        codes = categories(output)
        places = [list(codes.values()).index(code_of(each, codes, output.name)) for each in self.classes_]
        votes = class_votes(self.fis_, rows)[:, places]
        return np.where(votes.any(axis=1, keepdims=True), votes, self._log_prior / self._sharpness)
