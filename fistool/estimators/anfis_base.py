"""What the two ANFIS estimators share: their settings, and where they get their rules."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import fistool
from fistool.data.categories import coded_inputs
from fistool.data.columns import frame_positions, input_names
from fistool.data.frames import require_paired
from fistool.errors import DataError, FistoolError, counted, excerpt, require_choice, require_count
from fistool.estimators.system_base import SystemEstimator, rule_count
from fistool.estimators.validation import (
    checked_rows,
    feature_names,
    seed_of,
    training_data,
)
from fistool.learning.generation import generate_as_implied
from fistool.learning.holdout import date_order
from fistool.model import Array, System
from fistool.model.categories import MISSING, number_in
from fistool.model.trees import require_system_or_tree
from fistool.training.defaults import MATLAB_METHODS, METHODS
from fistool.training.train import method_for

_STRUCTURE = ("generate", "terms", "shape", "radius", "clusters", "consequent")
_TUNING = ("epochs", "step_size", "freeze")


class AnfisEstimator(SystemEstimator):
    def __init__(
        self,
        fis: System | str | PathLike[str] | None = None,
        *,
        max_rules: int | None = None,
        generate: str | None = None,
        terms: int | Sequence[int] | None = None,
        shape: str | Sequence[str] | None = None,
        radius: float | Sequence[float] | None = None,
        clusters: int | None = None,
        consequent: str | None = None,
        method: str | None = None,
        epochs: int | None = None,
        step_size: float | None = None,
        freeze: str | Sequence[str] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.fis, self.max_rules, self.generate, self.terms, self.shape = fis, max_rules, generate, terms, shape
        self.radius, self.clusters, self.consequent = radius, clusters, consequent
        self.method, self.epochs, self.step_size, self.freeze = method, epochs, step_size, freeze
        self.random_state = random_state

    def __getstate__(self) -> dict[str, Any]:
        """`_layout` tells these pickles from those of 0.1.0."""
        return super().__getstate__() | {"_layout": 2}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from 0.1.0 spells out the defaults that are now None."""
        if state.pop("_layout", 1) == 1:
            state |= {name: None for name, old in (("max_rules", 16), ("method", "lm")) if state.get(name) == old}
        super().__setstate__(state)

    @property
    def _generates(self) -> bool:
        """Whether the settings ask `generate` for the rules."""
        return self.fis is None and (bool(self._given(_STRUCTURE)) or self.method not in (None, "lm"))

    @property
    def takes_categories(self) -> bool:  # type: ignore[override]
        return not self._generates

    def _given(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _begin(self, X: Any, y: Any, groups: Any, **checks: Any) -> tuple[System | None, Array, np.ndarray]:
        """The starting system, if one is given, and the checked data."""
        if self.method is not None:
            require_choice("method", self.method, METHODS)
        if self.max_rules is not None:
            require_count("max_rules", self.max_rules)
        if self.step_size is not None and self.method not in MATLAB_METHODS:
            raise FistoolError('step_size is for method="hybrid" or "backprop"; the others choose their own steps')
        require_paired({"X": X, "groups": groups})
        start = fistool.read(self.fis) if isinstance(self.fis, str | PathLike) else self.fis
        rows, y = self._training_data(X, y, **checks)
        #: The columns of X that are the system's inputs, in its order.
        self._order: Any = slice(None)
        if start is not None:
            require_system_or_tree(start)
            method_for(start, self.method)
            if structure := self._given(_STRUCTURE):
                raise FistoolError(f"fis gives the rules, so {next(iter(structure))} has nothing to build")
            if names := feature_names(self):
                self._order = frame_positions(input_names(start), names)
        return start, rows, y

    def _structure(self, inputs: int) -> dict[str, Any]:
        """The options for `generate`. Where they leave the number of rules open, `max_rules` bounds it."""
        structure, most = self._given(_STRUCTURE), self.max_rules
        if most is not None and structure.get("generate") == "fcm" and most > 1:
            return {"clusters": most} | structure
        if most is not None and most < 2**inputs and structure.keys() <= {"consequent"}:
            return structure | ({"clusters": most} if most > 1 else {"terms": 1})
        return structure

    def _numbers_for_generate(self, X: Any) -> Array:
        for at, codes in coded_inputs(X)[1].items() if self._has_categories else ():
            if words := [label for label in codes if number_in(label) is None and label != MISSING]:
                column = excerpt(names[at]) if (names := feature_names(self)) else f"column {at} (counting from 0)"
                raise DataError(
                    f"{column} holds text, such as {excerpt(words[0])}, but a grid or clusters need numbers",
                    advice="leave out the settings that ask for them, or encode the column with pandas.get_dummies",
                )
        return checked_rows(self, X)

    def _learn(
        self, start: System | None, X: Any, rows: Array, targets: Array, names: Any, validation: Any, **holding: Any
    ) -> None:
        """X is as the user gave it, and `rows` is its checked form."""
        seed, tuning, result = seed_of(self.random_state), self._given(_TUNING), None
        new = {"input_names": feature_names(self), "output_names": names, "seed": seed}
        if self._generates:
            start = generate_as_implied(self._numbers_for_generate(X), targets, self._structure(rows.shape[1]), **new)
        elif start is None:
            given = X if self._has_categories or date_order(X) else rows
            if validation is not None and not self._has_categories:
                holding["validation"] = checked_rows(self, validation[0]), validation[1]
            options = {"validation": validation} | self._given(["max_rules"]) | holding | new
            result = fistool.fit(given, targets, progress=False, **options)
            start = result.fis
        assert start is not None
        if self.max_rules is not None and (rules := rule_count(start)) > self.max_rules:
            raise FistoolError(
                f"max_rules is {self.max_rules}, but the other settings give {counted(rules, 'rule')}:"
                " raise it, leave it out, or ask for fewer rules"
            )
        if result is None or (tuning and result.stop_reason != "interrupted"):
            if validation is not None:
                tuning["validation"] = self._inputs(start, validation[0], self._order), validation[1]
            inputs = self._inputs(start, X, self._order)
            result = fistool.train(start, inputs, targets, method=self.method, seed=seed, progress=False, **tuning)
        self._keep(result)

    def _held_out(self, validation: Any, **checks: Any) -> tuple[Any, np.ndarray]:
        """The validation rows as they came, and their checked targets."""
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise DataError(f"validation: expected a pair (X, y), found {excerpt(validation)}")
        X, y = validation
        numbers = coded_inputs(X)[0] if self._has_categories else X
        return X, training_data(self, numbers, y, reset=False, **checks)[1]

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        # New rows often pass the training rows' range a little, and a trained system is made to answer there.
        return fistool.evaluate(self.fis_, self._inputs(self.fis_, X, self._order), out_of_range="ignore")
