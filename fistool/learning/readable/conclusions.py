"""What rules conclude, and how wrong their joint answer is.

Each rule votes with its weight times its strength. The answer is the mean of the rules' values by those votes, or the
class with the most. Errors are scaled so that the sum of their squares gives a deviance, which is minus twice a log
likelihood: the scale on which a further rule has a price.

A rule's *untruth* is how badly its conclusion describes its own rows. It is penalised, so that each rule is true when
it is read alone. *Candour* is the weight of that penalty.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.learning.readable.problem import Peaks
from fistool.model import Array
from fistool.training.sample import rms

# A rule base while it is being learnt.


#: The least and the most weight of a rule.
WEIGHTS = 0.01, 1.0
#: The weight that the first rules start with, and toward which every weight is drawn.
USUAL_WEIGHT = 0.2


@dataclass(frozen=True, eq=False)
class RuleBase:
    #: (rules, most conditions): the numbers of each rule's conditions, falling, so that the 0s that pad it come last.
    premises: Indices
    weights: Array
    #: Each rule's class or word, or the position of its own constant among the `settings`.
    verdicts: Indices
    #: The numbers that the conclusions have to learn.
    settings: Array
    #: Where the peaks of the inputs' terms lie among their columns' values, from 0 to 1.
    ranks: Array
    #: The deviance plus the priors' penalties. Tuning sets it.
    misfit: float = np.inf

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def lone_conditions(self) -> Indices:
        """The conditions that are the whole premise of a rule."""
        return self.premises[~self.premises[:, 1:].any(axis=1), 0]

    def keeping(self, rules: Indices | list[int]) -> "RuleBase":
        return replace(self, premises=self.premises[rules], weights=self.weights[rules], verdicts=self.verdicts[rules])

    def without(self, rule: int) -> "RuleBase":
        return self.keeping([at for at in range(len(self)) if at != rule])

    def adding(self, premise: Indices, weight: float, verdict: int) -> "RuleBase":
        premises, weights = np.vstack([self.premises, np.sort(premise)[::-1]]), np.append(self.weights, weight)
        return replace(self, premises=premises, weights=weights, verdicts=np.append(self.verdicts, verdict))

    def with_premise(self, rule: int, premise: Indices) -> "RuleBase":
        premises = self.premises.copy()
        premises[rule] = np.sort(premise)[::-1]
        return replace(self, premises=premises)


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


# What rules conclude of a number: a constant each, one of some given values, or a word.


#: Errors below this part of the target's spread are not worth more rules.
_NEGLIGIBLE = 0.02
#: How hard a rule's value is drawn to the mean of its own rows, so that each rule is true when read alone.
_CANDOUR = 0.02
#: Beyond this distance from that mean, in standard deviations, the excess is counted again, with this weight.
_NUMBER_FORGIVEN, _STERNNESS = 0.6, 1.2


class Constants(Conclusions):
    """Each rule has a value of its own within the targets' range, which is a setting, in standard deviations."""

    prices = 0.3, 1.7, 0.7

    def __init__(self, targets: Array, counts: Array, rows: int) -> None:
        super().__init__(counts, rows)
        self.given, self.mean, self.unit = targets, float(targets.mean()), float(targets.std()) or 1.0
        self.targets, self._roots = self.standard(targets), np.sqrt(self.counts)
        self._levels = np.quantile(self.targets, [0, 0.07, 0.25, 0.5, 0.75, 0.93, 1])
        self._moments = np.array([self.targets * self.counts, self.counts])
        self._candour = np.sqrt(_CANDOUR * self.evidence)

    def standard(self, values: Array) -> Array:
        return (values - self.mean) / self.unit

    def values(self, base: RuleBase) -> tuple[Array, Array]:
        """The rules' values, and (rules, settings), their slopes."""
        return base.settings[base.verdicts], np.eye(len(base.settings))[base.verdicts]

    def answer(self, base: RuleBase, votes: Array) -> Answer:
        (values, slopes), total = self.values(base), votes.sum(axis=0) + 1e-12
        answers, scale = values @ votes / total, self._roots / total
        pulls = np.array([scale, -answers * scale])
        return Answer((answers - self.targets) * self._roots, pulls, slopes.T @ votes * scale)

    def rmse(self, base: RuleBase, votes: Array) -> float:
        return rms(self.answer(base, votes).errors / self._roots) * self.unit

    def deviance(self, squares: float) -> tuple[float, float]:
        variance = squares / self.evidence + _NEGLIGIBLE**2
        return self.evidence * float(np.log(variance)), 1 / variance

    def blind_deviance(self) -> float:
        return self.deviance(self.evidence)[0]

    def mixtures(self, base: RuleBase) -> Array:
        return np.column_stack([self.values(base)[0], np.ones(len(base))])

    def options(self) -> Array:
        return np.column_stack([self._levels, np.ones(len(self._levels))])

    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase:
        settings = np.append(base.settings[base.verdicts], self._levels[option])
        return replace(base.adding(premise, weight, 0), verdicts=np.arange(len(settings)), settings=settings)

    def caution(self, totals: Array) -> Array:
        return totals / (totals + 0.2 * np.median(totals))

    def _means(self, strengths: Array, within: Array | None = None) -> Array:
        totals, masses = row_sums(strengths, self._moments, within).T
        return totals / (masses + 1e-12)

    def _untruth(self, gaps: Array) -> Array:
        return self._candour * (gaps + _STERNNESS * (gaps - gaps.clip(-_NUMBER_FORGIVEN, _NUMBER_FORGIVEN)))

    def untruths(self, strengths: Array, within: Array | None = None) -> Array:
        return np.abs(self._untruth(self._levels - self._means(strengths, within)[:, None]))

    def bounds(self, base: RuleBase) -> tuple[Array, Array]:
        return np.full(len(base.settings), self._levels[0]), np.full(len(base.settings), self._levels[-1])

    def start(self) -> Array:
        return np.zeros(0)

    def sides(self, base: RuleBase) -> Indices:
        return np.round(4 * self.values(base)[0]).astype(np.intp)

    def prior(self, base: RuleBase, strengths: Array) -> tuple[Array, Array]:
        values, slopes = self.values(base)
        gaps = values - self._means(strengths)
        return self._untruth(gaps), self._candour * (1 + _STERNNESS * (np.abs(gaps) > _NUMBER_FORGIVEN))[
            :, None
        ] * slopes


class Levels(Constants):
    """Each rule names one of the values that are given."""

    def __init__(self, targets: Array, counts: Array, rows: int, values: Array) -> None:
        super().__init__(targets, counts, rows)
        self._levels = self.standard(values)

    def levels(self, settings: Array) -> tuple[Array, Array]:
        """The words' values, and (words, settings), their slopes."""
        return self._levels, np.zeros((len(self._levels), 0))

    def values(self, base: RuleBase) -> tuple[Array, Array]:
        levels, slopes = self.levels(base.settings)
        return levels[base.verdicts], slopes[base.verdicts]

    def adding(self, base: RuleBase, premise: Indices, weight: float, option: int) -> RuleBase:
        return base.adding(premise, weight, option)

    def sides(self, base: RuleBase) -> Indices:
        return base.verdicts

    def nearest(self, values: Array) -> Indices:
        return np.abs(values[:, None] - self._levels).argmin(axis=1)


class Words(Levels):
    """Each rule names one of some triangles that sum to 1, and means its centroid. The settings rank their peaks."""

    def __init__(self, targets: Array, counts: Array, rows: int, table: Array, count: int) -> None:
        self.peaks = Peaks([table], [count], nearest=0.5)
        # A triangle's centroid is the mean of its corners, and an outer triangle has two corners at the range's end.
        corners = np.eye(count) + np.eye(count, k=1) + np.eye(count, k=-1)
        corners[0, 0] = corners[-1, -1] = 2
        self._centroids = corners / 3
        super().__init__(targets, counts, rows, self._centroids @ self.peaks.values(self.start())[0])

    def levels(self, settings: Array) -> tuple[Array, Array]:
        peaks, speeds = self.peaks.values(settings)
        return self.standard(self._centroids @ peaks), self._centroids * (speeds / self.unit)

    def bounds(self, base: RuleBase) -> tuple[Array, Array]:
        return self.peaks.low, self.peaks.high

    def lawful(self, base: RuleBase, settings: Array) -> Array:
        return self.peaks.lawful(settings)

    def start(self) -> Array:
        return np.linspace(0, 1, len(self._centroids))
