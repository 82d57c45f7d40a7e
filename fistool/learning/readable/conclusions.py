"""A rule base while it is being learnt, what its rules conclude, and the loss of their joint answer.

Each rule votes with its weight times its strength. The answer is the mean of the rules' values by those votes, or the
class with the most. Errors are scaled so that the sum of their squares gives a deviance, which is minus twice a log
likelihood. All penalties are on that scale.

A rule's own rows are those that meet each of its conditions at least halfway. The rule is true if its conclusion fits
at least half of them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices, Mask
from fistool.model import Array
from fistool.training.sample import rms

MIN_WEIGHT, MAX_WEIGHT = 0.01, 1.0
#: The weight that the first rules start with, and toward which every weight is drawn.
USUAL_WEIGHT = 0.2
#: More rows count as this many, so that a rule is kept for a gain that matters and not merely for one that is sure.
_MOST_EFFECTIVE_ROWS = 1_200
#: The log odds that a whole vote gives its class: at the least, at the start and at the most.
_LOG_ODDS = 1.0, 6.0, 12.0
#: A new rule must take its class this part of the way from its share of all rows to certainty.
_LEAST_LIFT = 0.2
#: For numbers: errors below this part of the target's spread are not worth more rules.
_NEGLIGIBLE = 0.02
#: A margin must be more than rounding, so that a rule without rows is not true.
_LEAST_MARGIN = 1e-3
#: A word fits the targets that have more than this degree in it. It is not 0, because a bell never falls to 0.
LEAST_DEGREE = 0.01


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
    #: The deviance plus the penalties of the priors, and the positions of the untrue rules. Tuning sets both.
    loss: float = np.inf
    untrue: tuple[int, ...] = ()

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
    """One kind of conclusion.

    `fits` is (options, rows), and tells which rows each option fits. `row_weights` tells how much each row counts, and
    `rows` how many rows of equal weight the whole table is worth.
    """

    #: The complexity penalties of a rule, of each condition after its first, and of each input in use.
    penalties: tuple[float, float, float]
    #: (options, kinds of vote): what a new rule might conclude.
    options: Array
    #: The parameters of a base without rules.
    start: Array
    #: The deviance of the best answer that heeds no input.
    null_deviance: float

    def __init__(self, fits: Mask, row_weights: Array, rows: float) -> None:
        self.effective_rows = min(rows, _MOST_EFFECTIVE_ROWS)
        self.row_weights = row_weights * (self.effective_rows / row_weights.sum())
        self._margins = (np.where(fits, 1, -1) * self.row_weights).astype(np.float32)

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
    def bounds(self, base: RuleBase, own: Mask) -> tuple[Array, Array]:
        """The least and the greatest value of each parameter. `own` marks each rule's own rows."""

    def margins(self, own: np.ndarray, within: Mask | bool = True) -> Array:
        """(premises, options): by how much the own rows that an option fits outweigh those that it does not.

        `own` is (premises, rows), and only its rows that are also `within` count.
        """
        return own.astype(np.float32, copy=False) @ (self._margins * within).T

    def allowed(self, own: np.ndarray, within: Mask | bool = True) -> Mask:
        """(premises, options): which rules may be proposed. All of them are true."""
        return self.margins(own, within) > _LEAST_MARGIN

    def untrue(self, base: RuleBase, own: Mask) -> Indices:
        """The positions of the rules that are not true."""
        return np.flatnonzero(self.margins(own)[np.arange(len(base)), base.consequents] <= _LEAST_MARGIN)

    @abstractmethod
    def descriptions(self, own: Mask) -> list[int]:
        """The options that best describe these rows, each in its own sense. The first is true if any is."""

    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase:
        """The base with one more rule, which concludes this option."""
        return base.adding(premise, weight, option)

    def labels(self, base: RuleBase) -> Indices:
        """A number for each rule, equal among rules that conclude the same."""
        return base.consequents


class ClassConclusions(Conclusions):
    """The chance of each class is a softmax of its votes. The one parameter is the logarithm of its sharpness."""

    penalties = 0.5, 2.0, 0.7

    def __init__(self, classes: Indices, row_weights: Array, rows: float) -> None:
        self.classes, self._rows = classes, np.arange(len(classes))
        self.options, self.start = np.eye(classes.max() + 1), np.log(_LOG_ODDS[1:2])
        self._members = self.options[:, classes]
        super().__init__(self._members > 0, row_weights, rows)
        self.sizes = self._members @ self.row_weights
        self.null_deviance = float(-2 * self.row_weights @ np.log(self.sizes[classes] / self.effective_rows))
        shares = self.sizes[:, None] / self.effective_rows
        self._surpluses = ((self._members - shares - _LEAST_LIFT * (1 - shares)) * self.row_weights).astype(np.float32)

    def allowed(self, own: np.ndarray, within: Mask | bool = True) -> Mask:
        """A rule must also raise its class's share, which for the largest class may be over half to begin with."""
        return super().allowed(own, within) & (own.astype(np.float32, copy=False) @ (self._surpluses * within).T > 0)

    def descriptions(self, own: Mask) -> list[int]:
        """The commonest class of these rows, and the one whose share they raise the most."""
        return [int(self.margins(own[None]).argmax()), int((self._surpluses @ own).argmax())]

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

    def bounds(self, base: RuleBase, own: Mask) -> tuple[Array, Array]:
        return np.log(_LOG_ODDS[:1]), np.log(_LOG_ODDS[2:])


class WordConclusions(Conclusions):
    """Each rule names one of the output's terms.

    `levels` are the values that the terms stand for, and `degrees` are the targets' in them, as (terms, rows).
    """

    penalties = 1.0, 1.7, 0.7
    start = np.zeros(0)

    def __init__(self, targets: Array, levels: Array, degrees: Array, row_weights: Array, rows: float) -> None:
        super().__init__(degrees > LEAST_DEGREE, row_weights, rows)
        self.targets, self.mean = targets, float(np.average(targets, weights=row_weights))
        self.unit = float(np.average(np.square(targets - self.mean), weights=row_weights)) ** 0.5 or 1.0
        #: Both are in standard deviations from the mean.
        self._standard, self._levels = (targets - self.mean) / self.unit, (levels - self.mean) / self.unit
        self._roots = np.sqrt(self.row_weights)
        self.options = np.column_stack([self._levels, np.ones(len(levels))])
        self.null_deviance = self.deviance(self.effective_rows)[0]
        # Two tests for each side of a word: a quarter of the rows reach its value, or half have it or a further word.
        nearest = self._levels[degrees.argmax(axis=0)]
        gaps, word_gaps = self._standard - self._levels[:, None], nearest - self._levels[:, None]
        sides = [(gaps <= 0) - 0.25, (word_gaps <= 0) - 0.5, (gaps >= 0) - 0.25, (word_gaps >= 0) - 0.5]
        self._sides = (np.vstack(sides) * self.row_weights).astype(np.float32)

    def margins(self, own: np.ndarray, within: Mask | bool = True) -> Array:
        """A word must also not overstate: its value is in the middle half of the rows, or it is their median's."""
        sums = own.astype(np.float32, copy=False) @ (self._sides * within).T
        sides = sums.reshape(len(own), 2, 2, -1).max(axis=2).min(axis=1)
        return np.minimum(super().margins(own, within), sides)

    def descriptions(self, own: Mask) -> list[int]:
        """Of the words that are true of these rows, the nearest to their mean."""
        mean = (own * self.row_weights) @ self._standard / (own @ self.row_weights + 1e-12)
        return [int(np.lexsort([np.abs(self._levels - mean), ~self.allowed(own[None])[0]])[0])]

    def values(self, base: RuleBase) -> tuple[Array, Array]:
        """The rules' values, and their derivatives as (rules, parameters)."""
        return self._levels[base.consequents], np.zeros((len(base), 0))

    def residuals(self, base: RuleBase, votes: Array) -> Residuals:
        (values, slopes), total = self.values(base), votes.sum(axis=0) + 1e-12
        answers, scale = values @ votes / total, self._roots / total
        errors = (answers - self._standard) * self._roots
        return Residuals(errors, np.array([scale, -answers * scale]), slopes.T @ votes * scale)

    def rmse(self, base: RuleBase, votes: Array) -> float:
        return float(np.linalg.norm(self.residuals(base, votes).errors) / self.effective_rows**0.5 * self.unit)

    def deviance(self, squares: float) -> tuple[float, float]:
        variance = squares / self.effective_rows + _NEGLIGIBLE**2
        return self.effective_rows * float(np.log(variance)), 1 / variance

    def vote_kinds(self, base: RuleBase) -> Array:
        return np.column_stack([self.values(base)[0], np.ones(len(base))])

    def bounds(self, base: RuleBase, own: Mask) -> tuple[Array, Array]:
        return self.start, self.start


class ConstantConclusions(WordConclusions):
    """Each rule starts from a word, but then has a constant of its own, within the middle half of its rows' targets.

    The rows must be in the order of their targets.
    """

    def values(self, base: RuleBase) -> tuple[Array, Array]:
        return base.parameters[base.consequents], np.eye(len(base.parameters))[base.consequents]

    def middle_half(self, own: Mask) -> tuple[Indices, Indices]:
        """The rows at the lower and at the upper quartile of each rule's own rows."""
        below = (own * self.row_weights).cumsum(axis=1)
        return (below > below[:, -1:] / 4).argmax(axis=1), (below >= below[:, -1:] * 0.75).argmax(axis=1)

    def bounds(self, base: RuleBase, own: Mask) -> tuple[Array, Array]:
        low, high = base.parameters.copy(), base.parameters.copy()
        low[base.consequents], high[base.consequents] = (self._standard[rows] for rows in self.middle_half(own))
        return low, high

    def untrue(self, base: RuleBase, own: Mask) -> Indices:
        return np.flatnonzero(~own.any(axis=1))

    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase:
        parameters = np.append(base.parameters[base.consequents], self._levels[option])
        return replace(base.adding(premise, weight, 0), consequents=np.arange(len(parameters)), parameters=parameters)

    def labels(self, base: RuleBase) -> Indices:
        return np.round(4 * self.values(base)[0]).astype(np.intp)
