"""What rules conclude, and how wrong their joint answer is.

Each rule votes with its weight times its strength. The answer is the mean of the rules' values by those votes, or the
class with the most. Errors are scaled so that the sum of their squares gives a deviance, which is minus twice a log
likelihood: the scale on which a further rule has a price.

A rule's *untruth* is how badly its conclusion describes its own rows. It is penalised, so that each rule is true when
it is read alone. *Candour* is the weight of that penalty.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.learning.readable.rule_base import RuleBase
from fistool.model import Array
from fistool.training.training_data import rms

#: More rows count as this many, so that a rule is kept for a gain that matters and not merely for one that is sure.
_MOST_EVIDENCE = 1_200
#: The candour for classes, and the share of a blind guess's wrong rows that a rule may have without a penalty.
_CLASS_CANDOUR, _FORGIVEN = 0.3, 0.55
#: How sure a whole vote makes a class, as log odds: at the least, at the start and at the most.
_SURENESS = 1.0, 6.0, 12.0
#: Inputs have no price until a row counts this many times, as it does in a class with a seventh of the rows.
_HARMLESS_WEIGHT = 2.0


class Answer(NamedTuple):
    """A kind of vote is a class. For numbers there are two kinds: the numerator and the denominator of the mean."""

    errors: Array
    #: (kinds of vote, rows): how fast each error grows with a vote.
    pulls: Array
    #: (settings, rows): how fast it grows with each setting.
    slopes: Array


def row_sums(strengths: Array, amounts: Array, within: Array | None) -> Array:
    """(premises, kinds of amount): the amounts of each premise's rows, by how strongly they meet it."""
    return strengths @ (amounts if within is None else amounts * within).T.astype(strengths.dtype, copy=False)


class Conclusions(ABC):
    """One kind of conclusion. `counts` tells how much each row counts, and `rows` how many the whole table has."""

    #: The price of a rule, of each condition after its first, and of each input in use. `Prices` scales them.
    prices: tuple[float, float, float]

    def __init__(self, counts: Array, rows: int) -> None:
        self.evidence = min(rows, _MOST_EVIDENCE)
        self.counts = counts * (self.evidence / counts.sum())

    @abstractmethod
    def answer(self, base: RuleBase, votes: Array) -> Answer:
        """The errors of these votes, which are (rules, rows)."""

    @abstractmethod
    def rmse(self, base: RuleBase, votes: Array) -> float:
        """The error in the target's own units, for the history."""

    @abstractmethod
    def deviance(self, squares: float) -> tuple[float, float]:
        """The deviance for this sum of squared errors, and how fast it grows with that sum."""

    @abstractmethod
    def blind_deviance(self) -> float:
        """The deviance of the best answer that heeds no input."""

    @abstractmethod
    def mixtures(self, base: RuleBase) -> Array:
        """(rules, kinds of vote): how much of each kind a rule's vote is."""

    @abstractmethod
    def options(self) -> Array:
        """(options, kinds of vote): what a new rule might conclude."""

    @abstractmethod
    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase: ...

    @abstractmethod
    def bounds(self, base: RuleBase) -> tuple[Array, Array]:
        """The least and the greatest value of each setting."""

    @abstractmethod
    def start(self) -> Array:
        """The settings of a base without rules."""

    @abstractmethod
    def sides(self, base: RuleBase) -> Indices:
        """A number for each rule, equal among rules that say the same."""

    def caution(self, totals: Array) -> Array | float:
        """The share of its slope's promise that a new vote keeps, in rows that have these totals of votes."""
        return 1.0

    def lawful(self, base: RuleBase, settings: Array) -> Array:
        """The nearest settings that are allowed."""
        return settings.clip(*self.bounds(base))

    @abstractmethod
    def untruths(self, strengths: Array, within: Array | None = None) -> Array:
        """(premises, options): how far the option is from true of the premise's rows. Its square is a deviance.

        `within` is a strength that every premise is multiplied by.
        """

    @abstractmethod
    def prior(self, base: RuleBase, strengths: Array) -> tuple[Array, Array]:
        """Each rule's untruth, and (rules, settings), its slopes."""


class Classes(Conclusions):
    """The chance of each class is a softmax of its votes; the one setting is the log of its sharpness."""

    def __init__(self, classes: Indices, counts: Array, rows: int) -> None:
        super().__init__(counts, rows)
        self.classes, self._rows = classes, np.arange(len(classes))
        self._options = np.eye(classes.max() + 1)
        self._members = self._options[:, classes]
        self._masses, self._candour = self._members * self.counts, np.sqrt(_CLASS_CANDOUR * self.evidence)
        self._forgiven = _FORGIVEN * (1 - self._masses.sum(axis=1) / self.evidence)
        # A rare class's rows count several times each, and so does what an idle input gains on them by luck. The
        # second largest class sets the price, so that a tiny third one does not keep useful inputs from the large two.
        weights = np.sort(self._masses.max(axis=1)[self._masses.any(axis=1)])
        self.prices = 0.5, 2.0, max(float(weights[:2].max()) - _HARMLESS_WEIGHT, 0)

    def totals(self, base: RuleBase, votes: Array) -> Array:
        """Each class's votes, as (classes, rows)."""
        return self._options[:, base.verdicts] @ votes

    def answer(self, base: RuleBase, votes: Array) -> Answer:
        totals, sharpness = self.totals(base, votes), np.exp(base.settings[0])
        chances = np.exp(sharpness * (totals - totals.max(axis=0)))
        chances /= chances.sum(axis=0)
        errors = np.sqrt(1e-12 - 2 * self.counts * np.log(chances[self.classes, self._rows] + 1e-200).clip(max=0))
        pulls = (chances - self._members) * (sharpness * self.counts / errors)
        return Answer(errors, pulls, (pulls * totals).sum(axis=0, keepdims=True))

    def rmse(self, base: RuleBase, votes: Array) -> float:
        return rms(1 - self.totals(base, votes)[self.classes, self._rows] / (votes.sum(axis=0) + 1e-12))

    def deviance(self, squares: float) -> tuple[float, float]:
        return squares, 1.0

    def blind_deviance(self) -> float:
        return float(-2 * self.counts @ np.log(self._masses.sum(axis=1)[self.classes] / self.evidence))

    def mixtures(self, base: RuleBase) -> Array:
        return self._options[base.verdicts]

    def options(self) -> Array:
        return self._options

    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase:
        return base.adding(premise, weight, option)

    def untruths(self, strengths: Array, within: Array | None = None) -> Array:
        masses = row_sums(strengths, self._masses, within)
        wrong = 1 - masses / (masses.sum(axis=1, keepdims=True) + 1e-12)
        return self._candour * np.maximum(wrong - self._forgiven, 0)

    def prior(self, base: RuleBase, strengths: Array) -> tuple[Array, Array]:
        return self.untruths(strengths)[np.arange(len(base)), base.verdicts], np.zeros((len(base), 1))

    def bounds(self, base: RuleBase) -> tuple[Array, Array]:
        return np.log(_SURENESS[:1]), np.log(_SURENESS[2:])

    def start(self) -> Array:
        return np.log(_SURENESS[1:2])

    def sides(self, base: RuleBase) -> Indices:
        return base.verdicts
