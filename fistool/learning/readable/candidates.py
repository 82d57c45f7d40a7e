"""Which further rules promise the most, by a beam search on the slopes of the errors."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.learning.readable.conclusions import Conclusions
from fistool.learning.readable.rule_base import WEIGHTS, RuleBase
from fistool.learning.readable.tuning import Tuner
from fistool.learning.readable.vocabulary import Conditions
from fistool.model import Array

#: For each length, a shortlist of premises is judged closely, and the best few of those are lengthened.
_SHORTLIST, _BEAM = 60, 6
#: A rule must cover this many weighted rows, though never less or more than these shares of all the rows.
_LEAST_ROWS, _LEAST_PARTS = 8, (0.01, 0.05)
#: What a rule pays more if it makes the votes surer but puts no more rows in their class.
_IDLE_PRICE = 0.8


class Prices:
    """How much deviance a rule must remove to be kept.

    The more conditions there are to choose from, the more the best gains by luck, and so the higher the prices are.
    Rules of one condition are cheap: they are the easiest to read, and the likeliest to hold for new rows.
    """

    def __init__(self, conditions: Conditions, conclusions: Conclusions) -> None:
        self._inputs, choice = conditions.inputs, float(np.log(len(conditions.all)))
        self._rule, self._further_condition, self._input = (each * choice for each in conclusions.prices)
        self.idler = _IDLE_PRICE * choice

    def of(self, premises: Indices) -> float:
        further, inputs = np.count_nonzero(premises[:, 1:]), len(set(self._inputs[premises[premises > 0]].tolist()))
        return self._rule * len(premises) + self._further_condition * further + self._input * inputs

    def of_each(self, premises: Indices, present: Indices) -> Array:
        """What each premise would add to the price of those `present`."""
        is_new = ~np.isin(self._inputs, self._inputs[np.append(present, 0)])
        further = np.count_nonzero(premises[:, 1:], axis=1)
        return self._rule + self._further_condition * further + self._input * is_new[premises].sum(axis=1)


class Candidate(NamedTuple):
    #: The deviance that it promises to cut, less the price of its conditions.
    worth: float
    premise: Indices
    weight: float
    option: int


class Scout:
    """Looks for a rule to add to a tuned base, allowing for how the base's own numbers would then move."""

    def __init__(self, conditions: Conditions, conclusions: Conclusions, base: RuleBase, prices: Prices) -> None:
        self._conditions, self._conclusions, self._prices = conditions, conclusions, prices
        self._premises = base.premises
        tuner = Tuner(conditions, conclusions, base)
        point = tuner.at(base)
        slopes, root = tuner.slopes(point), np.sqrt(point.precision)
        curvature, _ = tuner.normal_equations(point, slopes)
        #: The directions in which tuning the present numbers can move the errors, as rows at most of length 1.
        self._reach = (np.linalg.inv(np.linalg.cholesky(curvature)) @ slopes * root).astype(np.float32)
        self._errors = (point.answer.errors * root).astype(np.float32)
        self._errors -= (self._reach @ self._errors) @ self._reach
        caution = conclusions.caution(base.weights @ point.strengths)
        pulls = conclusions.options() @ point.answer.pulls * (root * caution)
        self._pulls = pulls.astype(np.float32)  # precise enough to rank rules by, and twice as fast
        self._degrees: np.ndarray = conditions.degrees(base.ranks).astype(np.float32)
        self._squares = np.square(self._degrees)

    def _gains(self, cuts: Array, sizes: Array) -> tuple[Array, Array]:
        """The gain and the weight of each rule, where a weight w removes 2 w cut - w^2 size of the squared error."""
        weights = (cuts / (sizes + 1e-6)).clip(WEIGHTS[0], 2 * WEIGHTS[1])
        return weights * (2 * cuts - weights * sizes), weights

    def _longer(self, parents: Indices, options: Indices) -> tuple[Indices, Indices]:
        """The most promising premises that are a parent and one more condition, with their options."""
        strengths = self._degrees[parents].prod(axis=1)
        pulls = strengths[:, None] * self._pulls[options]
        pulls = pulls.reshape(-1, pulls.shape[-1])
        gains, _ = self._gains(-(pulls * self._errors) @ self._degrees.T, np.square(pulls) @ self._squares.T)
        gains, inputs = gains.reshape(len(parents), len(options), -1), self._conditions.inputs
        for own, parent in zip(gains, strengths, strict=True):
            own -= 0.5 * np.square(self._conclusions.untruths(self._degrees, parent)[:, options].T)
        best, chosen = gains.max(axis=1), options[gains.argmax(axis=1)]
        best[(inputs[parents][:, :, None] == inputs).any(axis=1)] = -np.inf  # the 0s of a parent bar condition 0
        order = np.argsort(-best, axis=None, kind="stable")[:_SHORTLIST]
        rows, added = np.unravel_index(order[np.isfinite(best.flat[order])], best.shape)
        premises = parents[rows]
        premises[:, -1] = added
        return np.sort(premises)[:, ::-1], chosen[rows, added]

    def _judged(self, premises: Indices, options: Indices, least: float) -> Iterator[Candidate]:
        strengths = self._degrees[premises].prod(axis=1)
        untruths = self._conclusions.untruths(strengths)[np.arange(len(options)), options]
        pulls = strengths * self._pulls[options]
        sizes = np.square(pulls).sum(axis=1)
        sizes -= 0.95 * np.square(pulls @ self._reach.T).sum(axis=1)
        gains, weights = self._gains(-pulls @ self._errors, sizes)
        worths = gains - untruths**2 - self._prices.of_each(premises, self._premises)
        found = map(Candidate, worths.tolist(), premises, np.minimum(weights, WEIGHTS[1]).tolist(), options.tolist())
        return compress(found, strengths @ self._conclusions.counts >= least)

    def candidates(self, seeds: Indices, option: int | None, is_thorough: bool) -> list[Candidate]:
        """The candidates, best first. With an `option`, they are those that conclude it, however few their rows.

        The premises in `seeds`, less any one condition, are lengthened along with the beam.

        A thorough search also lengthens conditions that promise nothing alone, as those of an exclusive or.
        """
        longest = seeds.shape[1]
        options = np.arange(len(self._pulls)) if option is None else np.array([option])
        stems = {tuple(np.append(np.delete(seed, at), 0).tolist()) for seed in seeds for at in range(longest)}
        low, high = (part * self._conclusions.evidence for part in _LEAST_PARTS)
        least = min(max(_LEAST_ROWS, low), high) if option is None else 1e-6
        found: dict[tuple[int, ...], Candidate] = {}
        beam = {(0,) * longest}
        for length in range(longest):
            parents = beam | {stem for stem in stems if longest - stem.count(0) == length}
            if not parents:
                break
            longer = sorted(self._judged(*self._longer(np.array(sorted(parents)), options), least), key=_falling)
            found |= {tuple(each.premise.tolist()): each for each in reversed(longer)}
            width = _SHORTLIST if is_thorough and not length else _BEAM
            beam = {tuple(each.premise.tolist()) for each in longer[:width]}
        return sorted(found.values(), key=_falling)


def _falling(candidate: Candidate) -> float:
    return -candidate.worth
