"""The search for a rule base: add the best rule while it gains more than its price, and then revise the older ones."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress, islice, permutations
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.learning.readable.conclusions import USUAL_WEIGHT, WEIGHTS, Answer, Classes, Conclusions, RuleBase
from fistool.learning.readable.problem import Conditions
from fistool.model import Array

# Levenberg-Marquardt on a rule base's weights, its conclusions' settings and the peaks that its rules use.


#: The priors' standard deviations: of a peak's rank around its home, and of a weight's logarithm around the usual one.
_RANK_SPREAD, _WEIGHT_SPREAD = 0.05, 0.4
#: A step that cuts the deviance by less is the last.
_SETTLED = 0.3


class Point(NamedTuple):
    """A rule base with all that it makes of the rows."""

    base: RuleBase
    #: Where every peak lies, and how fast it moves with its rank.
    peaks: Array
    speeds: Array
    #: (ramps in use, rows)
    ramps: Array
    #: (most conditions, rules, rows)
    degrees: Array
    #: (rules, rows)
    strengths: Array
    answer: Answer
    #: How far each number is from what its prior expects, and then each rule's untruth. Their squares are penalties.
    doubts: Array
    #: (rules, settings): how fast each untruth grows with each setting.
    doubt_slopes: Array
    #: How fast the deviance grows with the squared errors.
    precision: float


class Tuner:
    """Tunes rule bases that have the same premises. Its numbers are the log weights, the ranks and then the settings.

    A *slot* is one condition of one rule. Its degree is a sum of rows of the basis that `Conditions` describes.
    """

    def __init__(self, conditions: Conditions, conclusions: Conclusions, base: RuleBase) -> None:
        self._conditions, self._conclusions = conditions, conclusions
        slots = base.premises[:, base.premises.any(axis=0)].T
        self._shape, slots = slots.shape, slots.ravel()
        ends = np.concatenate([conditions.plus[slots], conditions.minus[slots], [1]])
        used, places = np.unique(ends, return_inverse=True)
        signs, each = np.where(conditions.negated[slots], -1.0, 1.0), np.arange(len(slots))
        #: (slots, rows of the basis in use): the sign with which each row enters each slot.
        self._mix = np.zeros((len(slots), len(used)))
        self._mix[each, places[: len(slots)]] += signs
        self._mix[each, places[len(slots) : -1]] -= signs
        self._mix[:, places[-1]] += signs < 0
        is_fixed = used < len(conditions.fixed)
        self._fixed, self._ramps = conditions.fixed[used[is_fixed]], used[~is_fixed] - len(conditions.fixed)
        feet = conditions.ramp_feet[self._ramps]
        #: The peaks at either end of those ramps, and the position among them of each ramp's foot.
        self._moving = np.array(sorted({*feet.tolist(), *(feet + 1).tolist()}), dtype=np.intp)
        self._feet = np.searchsorted(self._moving, feet)
        self._stiffness = np.repeat([1 / _WEIGHT_SPREAD, 1 / _RANK_SPREAD], [len(base), len(self._moving)])
        self._home = np.append(np.full(len(base), np.log(USUAL_WEIGHT)), conditions.peaks.home[self._moving])

    def _numbers(self, base: RuleBase) -> Array:
        return np.concatenate([np.log(base.weights), base.ranks[self._moving], base.settings])

    def at(self, base: RuleBase) -> Point:
        peaks, speeds = self._conditions.peaks.values(base.ranks)
        ramps = self._conditions.ramps(self._ramps, peaks)
        degrees = (self._mix @ np.concatenate([self._fixed, ramps])).reshape(*self._shape, -1)
        strengths = degrees.prod(axis=0)
        answer = self._conclusions.answer(base, strengths * base.weights[:, None])
        doubts, slopes = self._conclusions.prior(base, strengths)
        doubts = np.concatenate([(self._numbers(base)[: len(self._home)] - self._home) * self._stiffness, doubts])
        deviance, precision = self._conclusions.deviance(float(answer.errors @ answer.errors))
        base = replace(base, misfit=deviance + float(doubts @ doubts))
        return Point(base, peaks, speeds, ramps, degrees, strengths, answer, doubts, slopes, precision)

    def slopes(self, point: Point) -> Array:
        """(numbers, rows): how fast each error grows with each number."""
        base, ramps, degrees = point.base, point.ramps, point.degrees
        by_strength = (self._conclusions.mixtures(base) * base.weights[:, None]) @ point.answer.pulls
        # A strength is a product of degrees, so its slope by one of them is the product of the others.
        by_degree = np.empty_like(degrees)
        by_degree[:] = by_strength
        for slot, other in permutations(range(len(degrees)), 2):
            by_degree[slot] *= degrees[other]
        peaks, speeds = point.peaks[self._moving], point.speeds[self._moving]
        by_ramp = self._mix[:, len(self._fixed) :].T @ by_degree.reshape(len(self._mix), -1)
        by_ramp *= (ramps > 0) & (ramps < 1)
        by_ramp /= (peaks[self._feet] - peaks[self._feet + 1])[:, None]
        by_top, by_peak = by_ramp * ramps, np.zeros((len(peaks), ramps.shape[1]))
        by_peak[self._feet] = by_ramp - by_top
        by_peak[self._feet + 1] += by_top
        return np.concatenate([by_strength * point.strengths, by_peak * speeds[:, None], point.answer.slopes])

    def normal_equations(self, point: Point, slopes: Array) -> tuple[Array, Array]:
        """Half the misfit's curvature and gradient."""
        curvature, gradient = point.precision * (slopes @ slopes.T), point.precision * (slopes @ point.answer.errors)
        own = len(self._home)
        diagonal = curvature.reshape(-1)[:: len(curvature) + 1]
        diagonal[:own] += self._stiffness**2
        diagonal[own:] += 1e-3  # so that a setting which no rule uses leaves the equations solvable
        curvature[own:, own:] += point.doubt_slopes.T @ point.doubt_slopes
        gradient[:own] += self._stiffness * point.doubts[:own]
        gradient[own:] += point.doubts[own:] @ point.doubt_slopes
        return curvature, gradient

    def _moved(self, base: RuleBase, numbers: Array) -> RuleBase:
        ranks, own = self._conditions.peaks.home.copy(), len(self._home)
        ranks[self._moving] = numbers[len(base) : own]
        weights, settings = np.exp(numbers[: len(base)]), self._conclusions.lawful(base, numbers[own:])
        return replace(base, weights=weights, ranks=self._conditions.peaks.lawful(ranks), settings=settings)

    def tuned(self, base: RuleBase, steps: int, goal: float = np.inf) -> RuleBase:
        """The base after up to so many steps. It gives up early if the misfit falls too slowly to reach `goal`."""
        peaks, (least, most) = self._conditions.peaks, self._conclusions.bounds(base)
        low = np.concatenate([np.full(len(base), np.log(WEIGHTS[0])), peaks.low[self._moving], least])
        high = np.concatenate([np.full(len(base), np.log(WEIGHTS[1])), peaks.high[self._moving], most])
        point, damping = self.at(base), 0.02
        for left in range(steps - 1, -1, -1):
            curvature, gradient = self.normal_equations(point, self.slopes(point))
            numbers, before = self._numbers(point.base), point.base.misfit
            free = np.flatnonzero(np.where(gradient > 0, numbers > low + 1e-9, numbers < high - 1e-9))
            curvature = curvature[free][:, free]
            for _ in range(3):
                moved = numbers.copy()
                moved[free] -= np.linalg.solve(curvature + damping * np.diag(curvature.diagonal()), gradient[free])
                trial = self.at(self._moved(base, moved.clip(low, high)))
                if trial.base.misfit < before:
                    point, damping = trial, damping / 4
                    break
                damping *= 10
            gain = before - point.base.misfit
            if gain < _SETTLED or point.base.misfit - gain * min(left, 2) > goal:
                break
        return point.base


# Which further rules promise the most, by a beam search on the slopes of the errors.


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


#: So many candidates are tuned, for so many steps, before one is chosen; the choice is then tuned further.
_TRIED, _TRIAL_STEPS, _STEPS = 3, 3, 6
#: Growth goes on past this many rules in a row that do not pay, as two may pay together.
_PATIENCE = 3
_REVISIONS = 2
#: A trial that lowers the cost by less than this is not worth the change.
_SLIGHT = 0.5
#: The search is made again from another input if the first rules gave less than this share of the whole gain.
_WEAK_START = 0.08


class Search:
    """Looks for up to `most_rules` rules, each with up to `longest` conditions."""

    def __init__(self, conditions: Conditions, conclusions: Conclusions, most_rules: int, longest: int) -> None:
        self.conditions, self.conclusions, self.most_rules, self._longest = conditions, conclusions, most_rules, longest
        self.prices = Prices(conditions, conclusions)
        #: How many classes there are, each of which must have a rule.
        self._classes = len(set(conclusions.classes.tolist())) if isinstance(conclusions, Classes) else 0
        self.most_steps = 2 * (_REVISIONS + 1) * (most_rules + 1)

    def ignored(self, base: RuleBase) -> int:
        """How many classes no rule concludes."""
        return max(self._classes - len(set(base.verdicts.tolist())), 0)

    def cost(self, base: RuleBase) -> float:
        """What the search brings down. Nothing makes up for a class that no rule concludes."""
        return base.misfit + self.prices.of(base.premises) + 1e6 * self.ignored(base)

    def tuned(self, base: RuleBase, steps: int = _STEPS, rival: RuleBase | None = None) -> RuleBase:
        """The base with its numbers tuned. Tuning gives up early if it is not on course to beat the `rival`."""
        goal = np.inf if rival is None else self.cost(rival) - self.cost(replace(base, misfit=0))
        return Tuner(self.conditions, self.conclusions, base).tuned(base, steps, goal)

    def votes(self, base: RuleBase) -> Array:
        """Each rule's weight times its strength, as (rules, rows)."""
        return Tuner(self.conditions, self.conclusions, base).at(base).strengths * base.weights[:, None]

    def best(self, trials: Iterable[RuleBase], rival: RuleBase | None = None) -> RuleBase | None:
        """The best of the trials once tuned, if it beats the rival."""
        best = rival
        for trial in trials:
            trial = self.tuned(trial, _TRIAL_STEPS, best)
            if best is None or self.cost(trial) < self.cost(best) - _SLIGHT:
                best = trial
        return None if best is None or best is rival else self.tuned(best)

    def echoes(self, base: RuleBase, rule: int) -> bool:
        """Whether another rule has the same premise, or says the same of more or fewer rows."""
        premises, sides, implies = base.premises.tolist(), self.conclusions.sides(base), self.conditions.implies
        own = premises[rule]
        return any(
            other == own or (sides[at] == sides[rule] and (implies(own, other) or implies(other, own)))
            for at, other in enumerate(premises)
            if at != rule
        )

    def _alone(self, condition: int) -> Indices:
        """The premise that has only this condition."""
        return np.array([condition] + [0] * (self._longest - 1))

    def with_truest(self, base: RuleBase, added: Iterable[int], weight: float, degrees: Array) -> RuleBase:
        """The base with a rule for each of these conditions, which concludes what is truest of its rows."""
        for at in added:
            truest = int(self.conclusions.untruths(degrees[[at]]).argmin())
            base = self.conclusions.adding(base, self._alone(at), weight, truest)
        return base

    def first(self, chosen: int | None = None) -> RuleBase:
        """Rules that divide one input, the `chosen` or the best. So some rule fires everywhere, as one always will."""
        conditions, none = self.conditions, np.zeros(0, dtype=np.intp)
        premises, settings = none.reshape(0, self._longest), self.conclusions.start()
        empty = RuleBase(premises, np.zeros(0), none, settings, conditions.peaks.home)
        divisions = [list(pair) for pair in enumerate(conditions.opposites) if pair[0] < pair[1]]
        for at in range(len(conditions.vocabularies)) if self._classes > 2 else ():
            terms = np.flatnonzero((conditions.inputs == at) & ~conditions.negated).tolist()
            if 2 < len(terms) <= self._classes and conditions.cover([[each] for each in terms]):
                divisions.append(terms)
        divisions = [each for each in divisions if conditions.inputs[each[0]] == chosen] or divisions
        degrees, bases = conditions.degrees(empty.ranks), []
        for division in divisions:
            base = self.with_truest(empty, division, USUAL_WEIGHT, degrees)
            errors = self.conclusions.answer(base, degrees[division]).errors
            if len(base) + self.ignored(base) <= self.most_rules:
                bases.append((errors @ errors, base))
        bases.sort(key=lambda each: each[0])
        return min((self.tuned(base) for _, base in bases[:_TRIED]), key=self.cost)

    def _additions(
        self, base: RuleBase, seeds: Indices, banned: Indices | None = None, is_thorough: bool = False
    ) -> Iterator[RuleBase]:
        """The base with one more rule, the most promising first. A class that has no rule yet comes first."""
        scout, option = Scout(self.conditions, self.conclusions, base, self.prices), None
        if isinstance(self.conclusions, Classes) and self.ignored(base):
            sizes = np.bincount(self.conclusions.classes, self.conclusions.counts)
            sizes[base.verdicts] = -1
            option = int(sizes.argmax())
        for each in scout.candidates(seeds, option, is_thorough):
            if banned is None or (each.premise != banned).any():
                trial = self.conclusions.adding(base, each.premise, each.weight, each.option)
                if not self.echoes(trial, len(base)):
                    yield trial

    def _shortenings(self, base: RuleBase, rule: int) -> Iterator[RuleBase]:
        """The base with one condition of this rule struck out."""
        premise = base.premises[rule]
        for at in range(length) if (length := np.count_nonzero(premise)) > 1 else ():
            shorter = base.with_premise(rule, np.append(np.delete(premise, at), 0))
            if not self.echoes(shorter, rule):
                yield shorter

    def _other_covers(self, base: RuleBase, rule: int) -> Iterator[RuleBase]:
        """In place of a rule that would leave a gap, another of one condition that closes it."""
        rest, inputs, degrees = base.without(rule), self.conditions.inputs, self.conditions.degrees(base.ranks)
        for at in np.flatnonzero(np.isin(inputs, inputs[rest.lone_conditions])).tolist():
            is_other = (self._alone(at) != base.premises[rule]).any()
            if is_other and self.conditions.cover([*rest.premises.tolist(), [at]]):
                trial = self.with_truest(rest, [at], base.weights[rule], degrees)
                if not self.echoes(trial, len(rest)):
                    yield trial

    def likeliest(self, trials: Iterable[RuleBase], count: int) -> list[RuleBase]:
        """The trials that cost least before any tuning."""
        return sorted((self.tuned(each, 0) for each in trials), key=self.cost)[:count]

    def revised(self, base: RuleBase, rule: int) -> RuleBase:
        """The base with one rule dropped, shortened or replaced, if that is better. A new rule comes last."""
        rest, premise = base.without(rule), base.premises[rule]
        trials = self.likeliest(self._shortenings(base, rule), 1)
        if not self.conditions.cover(rest.premises.tolist()):
            return self.best([*trials, *self.likeliest(self._other_covers(base, rule), 2)], base) or base
        rest = self.tuned(rest, 2)
        if self.cost(rest) < self.cost(base):
            return self.tuned(rest)
        return self.best([*trials, *islice(self._additions(rest, premise[None], premise), _TRIED - 1)], base) or base

    def revision(self, base: RuleBase) -> RuleBase:
        """The base after each of its rules has been revised once."""
        for premise in base.premises:
            for rule in np.flatnonzero((base.premises == premise).all(axis=1))[:1]:
                base = self.revised(base, int(rule))
        return base

    def _growth(self, base: RuleBase) -> Iterator[RuleBase]:
        """Add rules one by one, and yield each base that is the best so far."""
        best, misses = base, 0
        while len(base) < self.most_rules and misses < _PATIENCE:
            grown = self.best(islice(self._additions(base, base.premises[-3:], is_thorough=misses == 1), _TRIED))
            if grown is None:
                return
            base, misses = grown, misses + 1
            if self.cost(base) < self.cost(best):
                best, misses = base, 0
                yield best

    def _climb(self, base: RuleBase) -> Iterator[RuleBase]:
        """Grow and revise in turn, until a revision changes nothing."""
        for _ in range(_REVISIONS):
            for base in self._growth(base):  # noqa: B020
                yield base
            before, base = base, self.revision(base)
            if base is before:
                return
            yield base
        yield from self._growth(base)

    def steps(self, first: RuleBase) -> Iterator[RuleBase]:
        """Ever better rule bases."""
        best = first
        for best in self._climb(first):
            yield best
        # Where no input tells much alone, the first rules were chosen by chance, and the rest were built around them.
        inputs = self.conditions.inputs
        busiest = int(np.bincount(inputs[best.premises[best.premises > 0]]).argmax())
        blind = self.conclusions.blind_deviance()
        if busiest != inputs[first.premises[0, 0]] and blind - first.misfit < _WEAK_START * (blind - best.misfit):
            for base in self._climb(self.first(busiest)):
                if self.cost(base) < self.cost(best):
                    yield (best := base)
