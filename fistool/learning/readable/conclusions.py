"""A rule base while it is being learnt, what its rules conclude, and the loss of their joint answer.

Each rule votes with its weight times its strength. The answer is the mean of the rules' values by those votes, or the
class with the most. Errors are scaled so that the sum of their squares gives a deviance, which is minus twice a log
likelihood. All penalties are on that scale.

A rule's impurity is how badly its conclusion describes its own rows. It is penalised, so that each rule is true when
it is read alone.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.learning.readable.problem import Peaks
from fistool.model import Array
from fistool.training.sample import rms

MIN_WEIGHT, MAX_WEIGHT = 0.01, 1.0
#: The weight that the first rules start with, and toward which every weight is drawn.
USUAL_WEIGHT = 0.2
#: More rows count as this many, so that a rule is kept for a gain that matters and not merely for one that is sure.
_MOST_EFFECTIVE_ROWS = 1_200
#: For classes: the weight of the impurity, and the share of a blind guess's wrong rows that is not penalised.
_CLASS_IMPURITY_WEIGHT, _CLASS_TOLERANCE = 0.3, 0.55
#: The log odds that a whole vote gives its class: at the least, at the start and at the most.
_LOG_ODDS = 1.0, 6.0, 12.0
#: Inputs are not penalised until a row counts this many times, as it does in a class with a seventh of the rows.
_HARMLESS_ROW_WEIGHT = 2.0
#: For numbers: errors below this part of the target's spread are not worth more rules.
_NEGLIGIBLE = 0.02
#: The weight of the impurity, which is the distance from a rule's value to the mean of its own rows.
_NUMBER_IMPURITY_WEIGHT = 0.02
#: Beyond this distance, in standard deviations, the excess is counted again, with this weight.
_NUMBER_TOLERANCE, _EXCESS_WEIGHT = 0.6, 1.2


@dataclass(frozen=True, eq=False)
class RuleBase:
    """The rules and the numbers that the search changes."""

    #: (rules, most conditions): the numbers of each rule's conditions, falling, so that the 0s that pad it come last.
    premises: Indices
    weights: Array
    #: Each rule's class or word, or the position of its own constant among the `parameters`.
    consequents: Indices
    #: The numbers that the conclusions have to learn.
    parameters: Array
    #: Where the peaks of the inputs' terms lie among their columns' values, from 0 to 1.
    ranks: Array
    #: The deviance plus the penalties of the priors and the impurities. Tuning sets it.
    loss: float = np.inf

    def __len__(self) -> int:
        return len(self.weights)

    def keeping(self, rules: Indices | list[int]) -> "RuleBase":
        premises, weights = self.premises[rules], self.weights[rules]
        return replace(self, premises=premises, weights=weights, consequents=self.consequents[rules])

    def without(self, rule: int) -> "RuleBase":
        return self.keeping([at for at in range(len(self)) if at != rule])

    def adding(self, premise: Indices, weight: float, consequent: int) -> "RuleBase":
        premises, weights = np.vstack([self.premises, premise]), np.append(self.weights, weight)
        return replace(self, premises=premises, weights=weights, consequents=np.append(self.consequents, consequent))


class Residuals(NamedTuple):
    """Each row's error, and its derivatives."""

    errors: Array
    #: (kinds of vote, rows). A kind is a class. For numbers, the kinds are the numerator and denominator of the mean.
    by_vote: Array
    #: (parameters, rows)
    by_parameter: Array


class Conclusions(ABC):
    """One kind of conclusion. `row_weights` tells how much each row counts, and `rows` how many the table has."""

    #: The complexity penalties of a rule, of each condition after its first, and of each input in use.
    penalties: tuple[float, float, float]
    #: (options, kinds of vote): what a new rule might conclude.
    options: Array
    #: The parameters of a base without rules.
    start: Array
    #: The deviance of the best answer that heeds no input.
    null_deviance: float

    def __init__(self, row_weights: Array, rows: int) -> None:
        self.effective_rows = min(rows, _MOST_EFFECTIVE_ROWS)
        self.row_weights = row_weights * (self.effective_rows / row_weights.sum())

    @abstractmethod
    def residuals(self, base: RuleBase, votes: Array) -> Residuals:
        """The errors of these votes, which are (rules, rows)."""

    @abstractmethod
    def rmse(self, base: RuleBase, votes: Array) -> float:
        """The error in the target's own units, for the history."""

    @abstractmethod
    def deviance(self, squares: float) -> tuple[float, float]:
        """The deviance for this sum of squared errors, and its derivative by that sum."""

    @abstractmethod
    def vote_kinds(self, base: RuleBase) -> Array:
        """(rules, kinds of vote): how much of each kind a rule's vote is."""

    @abstractmethod
    def bounds(self, base: RuleBase) -> tuple[Array, Array]:
        """The least and the greatest value of each parameter."""

    @abstractmethod
    def impurities(self, strengths: Array, within: Array | float = 1.0) -> Array:
        """(premises, options): the impurity of each rule that might be made. Its square is a deviance.

        `within` is a strength that every premise is multiplied by.
        """

    @abstractmethod
    def rule_impurities(self, base: RuleBase, strengths: Array) -> tuple[Array, Array]:
        """The impurity of each rule of the base, and its derivatives as (rules, parameters)."""

    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase:
        """The base with one more rule, which concludes this option."""
        return base.adding(premise, weight, option)

    def labels(self, base: RuleBase) -> Indices:
        """A number for each rule, equal among rules that conclude the same."""
        return base.consequents

    def projected(self, parameters: Array) -> Array:
        """The nearest parameters that are allowed, given some that are within their bounds."""
        return parameters


class ClassConclusions(Conclusions):
    """The chance of each class is a softmax of its votes. The one parameter is the logarithm of its sharpness."""

    def __init__(self, classes: Indices, row_weights: Array, rows: int) -> None:
        super().__init__(row_weights, rows)
        self.classes, self._rows = classes, np.arange(len(classes))
        self.options, self.start = np.eye(classes.max() + 1), np.log(_LOG_ODDS[1:2])
        self._members = self.options[:, classes]
        self._masses = self._members * self.row_weights
        self._impurity_scale = np.sqrt(_CLASS_IMPURITY_WEIGHT * self.effective_rows)
        shares = self._masses.sum(axis=1) / self.effective_rows
        self._tolerance = _CLASS_TOLERANCE * (1 - shares)
        self.null_deviance = float(-2 * self.row_weights @ np.log(shares[classes]))
        # A rare class's rows count several times each, and so does what a useless input gains on them by luck. The
        # second largest class sets the penalty, so that a tiny third one does not keep useful inputs from those two.
        weights = np.sort(self._masses.max(axis=1)[self._masses.any(axis=1)])
        self.penalties = 0.5, 2.0, max(float(weights[:2].max()) - _HARMLESS_ROW_WEIGHT, 0)

    def totals(self, base: RuleBase, votes: Array) -> Array:
        """Each class's votes, as (classes, rows)."""
        return self.options[:, base.consequents] @ votes

    def residuals(self, base: RuleBase, votes: Array) -> Residuals:
        totals, sharpness = self.totals(base, votes), np.exp(base.parameters[0])
        chances = np.exp(sharpness * (totals - totals.max(axis=0)))
        chances /= chances.sum(axis=0)
        log_chances = np.log(chances[self.classes, self._rows] + 1e-200).clip(max=0)
        errors = np.sqrt(1e-12 - 2 * self.row_weights * log_chances)
        by_vote = (chances - self._members) * (sharpness * self.row_weights / errors)
        return Residuals(errors, by_vote, (by_vote * totals).sum(axis=0, keepdims=True))

    def rmse(self, base: RuleBase, votes: Array) -> float:
        return rms(1 - self.totals(base, votes)[self.classes, self._rows] / (votes.sum(axis=0) + 1e-12))

    def deviance(self, squares: float) -> tuple[float, float]:
        return squares, 1.0

    def vote_kinds(self, base: RuleBase) -> Array:
        return self.options[base.consequents]

    def bounds(self, base: RuleBase) -> tuple[Array, Array]:
        return np.log(_LOG_ODDS[:1]), np.log(_LOG_ODDS[2:])

    def impurities(self, strengths: Array, within: Array | float = 1.0) -> Array:
        masses = strengths @ (self._masses * within).T.astype(strengths.dtype, copy=False)
        wrong = 1 - masses / (masses.sum(axis=1, keepdims=True) + 1e-12)
        return self._impurity_scale * np.maximum(wrong - self._tolerance, 0)

    def rule_impurities(self, base: RuleBase, strengths: Array) -> tuple[Array, Array]:
        return self.impurities(strengths)[np.arange(len(base)), base.consequents], np.zeros((len(base), 1))


class NumberConclusions(Conclusions):
    """Each rule has a constant of its own within the targets' range, which is a parameter, in standard deviations."""

    penalties = 0.3, 1.7, 0.7
    start = np.zeros(0)

    def __init__(self, targets: Array, row_weights: Array, rows: int, levels: Array | None = None) -> None:
        """`levels` are the values that a new rule may start with."""
        super().__init__(row_weights, rows)
        self.targets, self.mean, self.unit = targets, float(targets.mean()), float(targets.std()) or 1.0
        self._standard_targets, self._roots = self.standardised(targets), np.sqrt(self.row_weights)
        if levels is None:
            levels = np.quantile(targets, [0, 0.07, 0.25, 0.5, 0.75, 0.93, 1])
        self.levels = self.standardised(levels)
        self.options = np.column_stack([self.levels, np.ones(len(levels))])
        self.null_deviance = self.deviance(self.effective_rows)[0]
        self._moments = np.array([self._standard_targets * self.row_weights, self.row_weights])
        self._impurity_scale = np.sqrt(_NUMBER_IMPURITY_WEIGHT * self.effective_rows)

    def standardised(self, values: Array) -> Array:
        return (values - self.mean) / self.unit

    def values(self, base: RuleBase) -> tuple[Array, Array]:
        """The rules' values, and their derivatives as (rules, parameters)."""
        return base.parameters[base.consequents], np.eye(len(base.parameters))[base.consequents]

    def residuals(self, base: RuleBase, votes: Array) -> Residuals:
        (values, slopes), total = self.values(base), votes.sum(axis=0) + 1e-12
        answers, scale = values @ votes / total, self._roots / total
        errors = (answers - self._standard_targets) * self._roots
        return Residuals(errors, np.array([scale, -answers * scale]), slopes.T @ votes * scale)

    def rmse(self, base: RuleBase, votes: Array) -> float:
        return rms(self.residuals(base, votes).errors / self._roots) * self.unit

    def deviance(self, squares: float) -> tuple[float, float]:
        variance = squares / self.effective_rows + _NEGLIGIBLE**2
        return self.effective_rows * float(np.log(variance)), 1 / variance

    def vote_kinds(self, base: RuleBase) -> Array:
        return np.column_stack([self.values(base)[0], np.ones(len(base))])

    def bounds(self, base: RuleBase) -> tuple[Array, Array]:
        return np.full(len(base.parameters), self.levels[0]), np.full(len(base.parameters), self.levels[-1])

    def _means(self, strengths: Array, within: Array | float = 1.0) -> Array:
        totals, masses = (strengths @ (self._moments * within).T.astype(strengths.dtype, copy=False)).T
        return totals / (masses + 1e-12)

    def _impurity(self, gaps: Array) -> Array:
        excess = gaps - gaps.clip(-_NUMBER_TOLERANCE, _NUMBER_TOLERANCE)
        return self._impurity_scale * (gaps + _EXCESS_WEIGHT * excess)

    def impurities(self, strengths: Array, within: Array | float = 1.0) -> Array:
        return np.abs(self._impurity(self.levels - self._means(strengths, within)[:, None]))

    def rule_impurities(self, base: RuleBase, strengths: Array) -> tuple[Array, Array]:
        values, slopes = self.values(base)
        gaps = values - self._means(strengths)
        by_gap = self._impurity_scale * np.where(np.abs(gaps) > _NUMBER_TOLERANCE, 1 + _EXCESS_WEIGHT, 1)
        return self._impurity(gaps), by_gap[:, None] * slopes

    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase:
        parameters = np.append(base.parameters[base.consequents], self.levels[option])
        return replace(base.adding(premise, weight, 0), consequents=np.arange(len(parameters)), parameters=parameters)

    def labels(self, base: RuleBase) -> Indices:
        return np.round(4 * self.values(base)[0]).astype(np.intp)


class LevelConclusions(NumberConclusions):
    """Each rule names one of the `levels`, which are the values of the output's terms."""

    def values(self, base: RuleBase) -> tuple[Array, Array]:
        return self.levels[base.consequents], np.zeros((len(base), 0))

    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase:
        return base.adding(premise, weight, option)

    def labels(self, base: RuleBase) -> Indices:
        return base.consequents


class WordConclusions(LevelConclusions):
    """Each rule names one of some triangles that sum to 1, and means its centroid. The parameters rank their peaks."""

    def __init__(self, targets: Array, row_weights: Array, rows: int, table: Array, count: int) -> None:
        self.peaks, self.start = Peaks([table], [count], nearest=0.5), np.linspace(0, 1, count)
        # A triangle's centroid is the mean of its corners, and an outer triangle has two corners at the range's end.
        corners = np.eye(count) + np.eye(count, k=1) + np.eye(count, k=-1)
        corners[0, 0] = corners[-1, -1] = 2
        self._centroids = corners / 3
        super().__init__(targets, row_weights, rows, self._centroids @ self.peaks.values(self.start)[0])

    def values(self, base: RuleBase) -> tuple[Array, Array]:
        peaks, slopes = self.peaks.values(base.parameters)
        centroids = self._centroids[base.consequents]
        return self.standardised(centroids @ peaks), centroids * (slopes / self.unit)

    def bounds(self, base: RuleBase) -> tuple[Array, Array]:
        return self.peaks.low, self.peaks.high

    def projected(self, parameters: Array) -> Array:
        return self.peaks.projected(parameters)
