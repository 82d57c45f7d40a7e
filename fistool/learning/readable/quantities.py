"""What rules conclude of a number: a constant each, one of some given values, or a word."""

from dataclasses import replace

import numpy as np

from fistool.engine.arrays import Indices
from fistool.learning.readable.conclusions import Answer, Conclusions, row_sums
from fistool.learning.readable.rule_base import RuleBase
from fistool.learning.readable.vocabulary import Peaks
from fistool.model import Array
from fistool.training.training_data import rms

#: Errors below this part of the target's spread are not worth more rules.
_NEGLIGIBLE = 0.02
#: How hard a rule's value is drawn to the mean of its own rows, so that each rule is true when read alone.
_CANDOUR = 0.02
#: Beyond this distance from that mean, in standard deviations, the excess is counted again, with this weight.
_FORGIVEN, _STERNNESS = 0.6, 1.2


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
        return self._candour * (gaps + _STERNNESS * (gaps - gaps.clip(-_FORGIVEN, _FORGIVEN)))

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
        return self._untruth(gaps), self._candour * (1 + _STERNNESS * (np.abs(gaps) > _FORGIVEN))[:, None] * slopes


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
