"""The search for a rule base: add the best rule while that lowers the cost, and then revise the older ones.

`RuleSearch` leads it. `BeamSearch` proposes the rules to add, and `RuleTuner` tunes each rule base that is tried.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress, islice, permutations, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices, Mask
from fistool.learning.readable.conclusions import (
    MAX_WEIGHT,
    MIN_WEIGHT,
    USUAL_WEIGHT,
    ClassConclusions,
    Conclusions,
    Residuals,
    RuleBase,
)
from fistool.learning.readable.problem import Conditions
from fistool.model import Array

#: The priors' standard deviations: of a peak's rank around its start, and of a log weight around the usual one.
_RANK_SPREAD, _WEIGHT_SPREAD = 0.05, 0.6
#: A step of tuning that cuts the loss by less than this is the last.
_TOLERANCE = 0.3
#: For each length of premise, a shortlist is scored closely, and the best few of those are lengthened.
_SHORTLIST, _BEAM_WIDTH = 45, 4
#: A new rule's predicted effect is halved on a row that has this share of the median row's votes.
_DAMPING = 0.2
#: A rule must cover this many rows, or in a small table this share of them.
_LEAST_ROWS, _LEAST_SHARE = 8, 0.05
#: So many candidates are tuned, for so many steps, before one is chosen. That one is then tuned further.
_TRIED, _TRIAL_STEPS, _STEPS = 3, 3, 6
#: Growth goes on past this many rules in a row that do not lower the cost, as two may do so together.
_PATIENCE = 3
_REVISIONS = 2
#: To make a rule true, the ranks of its peaks are tried at these distances.
_NUDGES = -0.1, -0.03, -0.01, 0.01, 0.03, 0.1
#: No gain in accuracy makes up for a class without a rule, and no class is worth a rule that is not true.
_MISSING_CLASS_COST, _UNTRUE_COST = 1e5, 1e8
#: The search is made again from another input if the first rules gave less than this share of the whole gain.
_WEAK_START = 0.08


class RuleBaseState(NamedTuple):
    """A rule base with all that it makes of the rows."""

    base: RuleBase
    #: Where every peak lies, and its derivative by its rank.
    peaks: Array
    peak_slopes: Array
    #: (ramps in use, rows)
    ramps: Array
    #: (most conditions, rules, rows)
    degrees: Array
    #: (rules, rows)
    strengths: Array
    residuals: Residuals
    #: (rules, rows): each rule's own rows.
    own: Mask
    #: How far each number is from what its prior expects. The loss adds their squares.
    penalties: Array
    #: The derivative of the deviance by the sum of the squared errors.
    precision: float


class RuleTuner:
    """Levenberg-Marquardt on the log weights, the ranks and the parameters of rule bases with the same premises.

    A slot is one condition of one rule. Its degree is a sum of rows of the basis that `Conditions` describes.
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
        self._prior_scales = np.repeat([1 / _WEIGHT_SPREAD, 1 / _RANK_SPREAD], [len(base), len(self._moving)])
        self._prior_means = np.append(np.full(len(base), np.log(USUAL_WEIGHT)), conditions.peaks.start[self._moving])

    def _numbers(self, base: RuleBase) -> Array:
        return np.concatenate([np.log(base.weights), base.ranks[self._moving], base.parameters])

    def forward(self, base: RuleBase) -> RuleBaseState:
        peaks, peak_slopes = self._conditions.peaks.values(base.ranks)
        ramps = self._conditions.ramps(self._ramps, peaks)
        degrees = (self._mix @ np.concatenate([self._fixed, ramps])).reshape(*self._shape, -1)
        strengths, own = degrees.prod(axis=0), degrees.min(axis=0) >= 0.5
        base = replace(base, parameters=base.parameters.clip(*self._conclusions.bounds(base, own)))
        residuals = self._conclusions.residuals(base, strengths * base.weights[:, None])
        penalties = (self._numbers(base)[: len(self._prior_means)] - self._prior_means) * self._prior_scales
        deviance, precision = self._conclusions.deviance(float(residuals.errors @ residuals.errors))
        untrue = tuple(self._conclusions.untrue(base, own).tolist())
        base = replace(base, loss=deviance + float(penalties @ penalties), untrue=untrue)
        return RuleBaseState(base, peaks, peak_slopes, ramps, degrees, strengths, residuals, own, penalties, precision)

    def jacobian(self, state: RuleBaseState) -> Array:
        """(numbers, rows): the derivative of each error by each number."""
        base, ramps, degrees = state.base, state.ramps, state.degrees
        by_strength = (self._conclusions.vote_kinds(base) * base.weights[:, None]) @ state.residuals.by_vote
        # A strength is a product of degrees, so its derivative by one of them is the product of the others.
        by_degree = np.empty_like(degrees)
        by_degree[:] = by_strength
        for slot, other in permutations(range(len(degrees)), 2):
            by_degree[slot] *= degrees[other]
        peaks = state.peaks[self._moving]
        by_ramp = self._mix[:, len(self._fixed) :].T @ by_degree.reshape(len(self._mix), -1)
        by_ramp *= (ramps > 0) & (ramps < 1)
        by_ramp /= (peaks[self._feet] - peaks[self._feet + 1])[:, None]
        by_top, by_peak = by_ramp * ramps, np.zeros((len(peaks), ramps.shape[1]))
        by_peak[self._feet] = by_ramp - by_top
        by_peak[self._feet + 1] += by_top
        by_rank = by_peak * state.peak_slopes[self._moving, None]
        return np.concatenate([by_strength * state.strengths, by_rank, state.residuals.by_parameter])

    def normal_equations(self, state: RuleBaseState, jacobian: Array) -> tuple[Array, Array]:
        """Half the curvature and half the gradient of the loss."""
        curvature = state.precision * (jacobian @ jacobian.T)
        gradient = state.precision * (jacobian @ state.residuals.errors)
        with_prior = len(self._prior_means)
        diagonal = curvature.reshape(-1)[:: len(curvature) + 1]
        diagonal[:with_prior] += self._prior_scales**2
        diagonal[with_prior:] += 1e-3  # so that a parameter which no rule uses leaves the equations solvable
        gradient[:with_prior] += self._prior_scales * state.penalties
        return curvature, gradient

    def _with_numbers(self, base: RuleBase, numbers: Array) -> RuleBase:
        ranks, with_prior = self._conditions.peaks.start.copy(), len(self._prior_means)
        ranks[self._moving] = numbers[len(base) : with_prior]
        weights, parameters = np.exp(numbers[: len(base)]), numbers[with_prior:]
        return replace(base, weights=weights, ranks=self._conditions.peaks.projected(ranks), parameters=parameters)

    def _peaks_of(self, rules: list[int]) -> Indices:
        """The positions among the numbers of the peaks on which these rules depend."""
        slots = self._mix[:, len(self._fixed) :].reshape(*self._shape, len(self._ramps))[:, rules]
        feet = self._feet[slots.any(axis=(0, 1))]
        return self._shape[1] + np.append(feet, feet + 1)

    def nudged(self, base: RuleBase, rule: int) -> Iterator[RuleBase]:
        """The base with each of this rule's peaks moved up or down, which may change the rule's own rows."""
        numbers = self._numbers(base)
        for at, shift in product(np.unique(self._peaks_of([rule])), _NUDGES):
            moved = numbers.copy()
            moved[at] += shift
            yield self.forward(self._with_numbers(base, moved)).base

    def tuned(self, base: RuleBase, steps: int, goal: float = np.inf) -> RuleBase:
        """The base after up to so many steps. It gives up early if the loss falls too slowly to reach `goal`.

        No step makes a true rule untrue. If one would, that rule's peaks are damped more from then on.
        """
        state, damping, peaks = self.forward(base), 0.02, self._conditions.peaks
        restraints = np.zeros(len(self._numbers(base)))
        for steps_left in reversed(range(steps)):
            least, most = self._conclusions.bounds(state.base, state.own)
            low = np.concatenate([np.full(len(base), np.log(MIN_WEIGHT)), peaks.low[self._moving], least])
            high = np.concatenate([np.full(len(base), np.log(MAX_WEIGHT)), peaks.high[self._moving], most])
            curvature, gradient = self.normal_equations(state, self.jacobian(state))
            numbers, before = self._numbers(state.base), state.base.loss
            free = np.flatnonzero(np.where(gradient > 0, numbers > low + 1e-9, numbers < high - 1e-9))
            curvature = curvature[free][:, free]
            for _ in range(5):
                moved, dampings = numbers.copy(), (damping + restraints[free]) * curvature.diagonal()
                moved[free] -= np.linalg.solve(curvature + np.diag(dampings), gradient[free])
                trial = self.forward(self._with_numbers(base, moved.clip(low, high)))
                if spoilt := sorted(set(trial.base.untrue) - set(state.base.untrue)):
                    held = self._peaks_of(spoilt)
                    restraints[held] = 20 * restraints[held] + 1
                elif trial.base.loss < before:
                    state, damping = trial, damping / 4
                    break
                else:
                    damping *= 10
            gain = before - state.base.loss
            if gain < _TOLERANCE or state.base.loss - gain * min(steps_left, 2) > goal:
                break
        return state.base


class ComplexityPenalty:
    """How much deviance a rule must remove to be kept.

    The more conditions there are to choose from, the more the best gains by luck, and so the higher the penalty is.
    Rules of one condition have the least: they are the easiest to read, and the likeliest to hold for new rows.
    """

    def __init__(self, conditions: Conditions, conclusions: Conclusions) -> None:
        self._inputs, self.unit = conditions.inputs, float(np.log(len(conditions.all)))
        self._rule, self._further_condition, self._input = (each * self.unit for each in conclusions.penalties)

    def total(self, premises: Indices) -> float:
        further, inputs = np.count_nonzero(premises[:, 1:]), len(set(self._inputs[premises[premises > 0]].tolist()))
        return self._rule * len(premises) + self._further_condition * further + self._input * inputs

    def increases(self, premises: Indices, present: Indices) -> Array:
        """What each premise would add to the total of those `present`."""
        is_new = ~np.isin(self._inputs, self._inputs[np.append(present, 0)])
        further = np.count_nonzero(premises[:, 1:], axis=1)
        return self._rule + self._further_condition * further + self._input * is_new[premises].sum(axis=1)


class CandidateRule(NamedTuple):
    #: The change in the cost that a linear approximation predicts.
    cost: float
    premise: Indices
    weight: float
    option: int
    is_true: bool


class BeamSearch:
    """Looks for a rule to add to a tuned base, allowing for how the base's own numbers would then move."""

    def __init__(
        self, conditions: Conditions, conclusions: Conclusions, base: RuleBase, penalty: ComplexityPenalty
    ) -> None:
        self._conditions, self._conclusions, self._penalty = conditions, conclusions, penalty
        self._premises = base.premises
        tuner = RuleTuner(conditions, conclusions, base)
        state = tuner.forward(base)
        jacobian, root = tuner.jacobian(state), np.sqrt(state.precision)
        curvature, _ = tuner.normal_equations(state, jacobian)
        # Single precision is enough to rank rules by, and twice as fast.
        #: The directions in which tuning the present numbers can move the errors, as rows at most of length 1.
        self._directions = (np.linalg.inv(np.linalg.cholesky(curvature)) @ jacobian * root).astype(np.float32)
        self._errors = (state.residuals.errors * root).astype(np.float32)
        self._errors -= (self._directions @ self._errors) @ self._directions
        slopes = conclusions.options @ state.residuals.by_vote * root
        if not isinstance(conclusions, ClassConclusions):
            # In a weighted mean, the derivative overstates the effect of a new vote on a row that has few votes.
            totals = base.weights @ state.strengths
            slopes *= totals / (totals + _DAMPING * np.median(totals))
        #: (options, rows): the derivative of each error by a vote for each option.
        self._slopes = slopes.astype(np.float32)
        self._degrees: np.ndarray = conditions.degrees(state.peaks).astype(np.float32)
        self._squares, self._own = np.square(self._degrees), (self._degrees >= 0.5).astype(np.float32)

    def _gains(self, cuts: Array, sizes: Array) -> tuple[Array, Array]:
        """The gain and the weight of each rule, where a weight w removes 2 w cut - w^2 size of the squared error."""
        weights = (cuts / (sizes + 1e-6)).clip(MIN_WEIGHT, 2 * MAX_WEIGHT)
        return weights * (2 * cuts - weights * sizes), weights

    def _shortlist(self, parents: Indices, options: Indices) -> tuple[Indices, Indices, Mask]:
        """The most promising premises that are a parent and one more condition, their options, and which are true.

        Rules that are not true are listed as well, since a further condition may make them so.
        """
        strengths = self._degrees[parents].prod(axis=1)
        slopes = (strengths[:, None] * self._slopes[options]).reshape(-1, len(self._errors))
        gains, _ = self._gains(-(slopes * self._errors) @ self._degrees.T, np.square(slopes) @ self._squares.T)
        gains, inputs = gains.reshape(len(parents), len(options), -1), self._conditions.inputs
        parents_rows = self._own[parents].min(axis=1) > 0
        is_true = np.array([self._conclusions.allowed(self._own, rows).T[options] for rows in parents_rows])
        is_new = (inputs[parents][:, :, None] != inputs).all(axis=1)  # the 0s of a parent bar condition 0
        found = []
        for allowed, count in (is_true, _SHORTLIST), (~is_true, _SHORTLIST // 3):
            own_gains = np.where(allowed & is_new[:, None], gains, -np.inf)
            best = own_gains.max(axis=1)
            order = np.argsort(-best, axis=None, kind="stable")[:count]
            rows, added = np.unravel_index(order[np.isfinite(best.flat[order])], best.shape)
            found.append([rows, own_gains[rows, :, added].argmax(axis=1), added])
        rows, chosen, added = np.hstack(found)
        premises = parents[rows]
        premises[:, -1] = added
        return np.sort(premises)[:, ::-1], options[chosen], is_true[rows, chosen, added]

    def _scored(self, premises: Indices, options: Indices, is_true: Mask, least_rows: float) -> list[CandidateRule]:
        """Those of these rules that have enough rows of their own, best first."""
        slopes = self._degrees[premises].prod(axis=1) * self._slopes[options]
        # Nearly all of what the present rules could do as well is taken off, but not all, for the sake of rounding.
        sizes = np.square(slopes).sum(axis=1) - 0.95 * np.square(slopes @ self._directions.T).sum(axis=1)
        gains, weights = self._gains(-slopes @ self._errors, sizes)
        costs = self._penalty.increases(premises, self._premises) - gains
        weights, rows = np.minimum(weights, MAX_WEIGHT), self._own[premises].min(axis=1) @ self._conclusions.row_weights
        found = map(CandidateRule, costs.tolist(), premises, weights.tolist(), options.tolist(), is_true.tolist())
        return sorted(compress(found, rows >= least_rows), key=attrgetter("cost"))

    def candidates(self, seeds: Indices, option: int | None) -> list[CandidateRule]:
        """The true rules that might be added, best first. With an `option`, they are those that conclude that class.

        The premises in `seeds`, less any one condition, are lengthened along with the beam.
        """
        options = np.arange(len(self._slopes))
        least_rows = min(_LEAST_ROWS, _LEAST_SHARE * self._conclusions.effective_rows)
        if option is not None and isinstance(self._conclusions, ClassConclusions):
            options, least_rows = np.array([option]), min(least_rows, self._conclusions.sizes[option] / 2)
        longest = self._premises.shape[1]
        found: dict[tuple[int, ...], CandidateRule] = {}
        stems = {(*np.delete(seed, at).tolist(), 0) for seed in seeds for at in range(longest)}
        beam = {(0,) * longest}
        for length in range(longest):
            beam |= {stem for stem in stems if np.count_nonzero(stem) == length}
            if not beam:
                break
            longer = self._scored(*self._shortlist(np.array(sorted(beam)), options), least_rows)
            true, untrue = ([each for each in longer if each.is_true == wanted] for wanted in (True, False))
            found |= {tuple(each.premise.tolist()): each for each in reversed(true)}
            beam = {tuple(each.premise.tolist()) for each in true[:_BEAM_WIDTH] + untrue[:_BEAM_WIDTH]}
        return sorted(found.values(), key=attrgetter("cost"))


class RuleSearch:
    """Looks for up to `max_rules` rules, each with up to `longest` conditions."""

    def __init__(self, conditions: Conditions, conclusions: Conclusions, max_rules: int, longest: int) -> None:
        self.conditions, self.conclusions, self.max_rules, self._longest = conditions, conclusions, max_rules, longest
        self.penalty = ComplexityPenalty(conditions, conclusions)
        #: The classes, each of which should have a rule, from the largest to the smallest.
        sizes = conclusions.sizes if isinstance(conclusions, ClassConclusions) else np.zeros(0)
        self._classes = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
        self.most_steps = 2 * (_REVISIONS + 1) * (max_rules + 1)

    def missing_classes(self, base: RuleBase) -> list[int]:
        """The classes that no rule concludes."""
        return [each for each in self._classes if each not in base.consequents]

    def cost(self, base: RuleBase) -> float:
        """What the search minimises."""
        faults = _MISSING_CLASS_COST * len(self.missing_classes(base)) + _UNTRUE_COST * len(base.untrue)
        return base.loss + self.penalty.total(base.premises) + faults

    def tuned(self, base: RuleBase, steps: int = _STEPS, rival: RuleBase | None = None) -> RuleBase:
        """The base with its numbers tuned. Tuning gives up early if it is not on course to beat the `rival`."""
        goal = np.inf if rival is None else self.cost(rival) - self.cost(replace(base, loss=0, untrue=()))
        return RuleTuner(self.conditions, self.conclusions, base).tuned(base, steps, goal)

    def votes(self, base: RuleBase) -> Array:
        """Each rule's weight times its strength, as (rules, rows)."""
        return RuleTuner(self.conditions, self.conclusions, base).forward(base).strengths * base.weights[:, None]

    def nudged(self, base: RuleBase) -> RuleBase:
        """The base after a peak of each rule that is not true has been moved, where that makes it true."""
        tuner = RuleTuner(self.conditions, self.conclusions, base)
        base = tuner.forward(base).base
        for rule in base.untrue:
            base = min([base, *tuner.nudged(base, rule)], key=self.cost)
        return base

    def best(self, trials: Iterable[RuleBase], rival: RuleBase | None = None) -> RuleBase | None:
        """The best of the trials once tuned, if it beats the rival."""
        best = rival
        for trial in trials:
            trial = self.tuned(trial, _TRIAL_STEPS, best)
            if best is None or self.cost(trial) < self.cost(best):
                best = trial
        return None if best is None or best is rival else self.tuned(best)

    def cheapest(self, trials: Iterable[RuleBase], count: int = _TRIED) -> list[RuleBase]:
        """The trials that cost least before any tuning."""
        return sorted((self.tuned(each, 0) for each in trials), key=self.cost)[:count]

    def is_redundant(self, base: RuleBase, rule: int) -> bool:
        """Whether another rule has the same premise, or concludes the same of more or fewer rows."""
        premises, labels, implies = base.premises.tolist(), self.conclusions.labels(base), self.conditions.implies
        own = premises[rule]
        return any(
            other == own or (labels[at] == labels[rule] and (implies(own, other) or implies(other, own)))
            for at, other in enumerate(premises)
            if at != rule
        )

    def _degrees(self, base: RuleBase) -> Array:
        return self.conditions.degrees(self.conditions.peaks.values(base.ranks)[0])

    def _described(self, base: RuleBase, conditions: list[int], degrees: Array) -> Iterator[RuleBase]:
        """The base with a rule for each of these conditions, once for each way of describing their rows."""
        descriptions = [self.conclusions.descriptions(degrees[each] >= 0.5) for each in conditions]
        for options in dict.fromkeys(zip(*descriptions, strict=True)):
            trial = base
            for condition, option in zip(conditions, options, strict=True):
                premise = np.array([condition] + [0] * (self._longest - 1))
                trial = self.conclusions.adding(trial, premise, USUAL_WEIGHT, option)
            yield trial

    def first(self, chosen: int | None = None) -> RuleBase:
        """Rules that divide one input among them, the `chosen` or the best. So some rule fires everywhere."""
        conditions, none = self.conditions, np.zeros(0, dtype=np.intp)
        premises, ranks = none.reshape(0, self._longest), conditions.peaks.start
        divisions = [each for each in conditions.divisions if len(each) <= self.max_rules]
        divisions = [each for each in divisions if conditions.inputs[each[0]] == chosen] or divisions
        empty, bases = RuleBase(premises, np.zeros(0), none, self.conclusions.start, ranks), []
        for start in self._narrowings(empty):
            degrees = self._degrees(start)
            for division in divisions:
                # A division is as promising as its best description, since the others can be revised.
                described, votes = list(self._described(start, division, degrees)), degrees[division] * USUAL_WEIGHT
                squares = min(np.square(self.conclusions.residuals(base, votes).errors).sum() for base in described)
                for base in described:
                    untrue = tuple(self.conclusions.untrue(base, degrees[division] >= 0.5).tolist())
                    bases.append(replace(base, loss=self.conclusions.deviance(squares)[0], untrue=untrue))

        def rank(base: RuleBase) -> tuple[bool, float]:
            leaves_no_room = len(base) + len(self.missing_classes(base)) > self.max_rules
            return leaves_no_room, self.cost(base)

        # The likeliest are tried even if they are not true yet, or leave a class out, since either may be mended.
        likeliest = sorted(bases, key=lambda base: base.loss + self.penalty.total(base.premises))[:_TRIED]
        return min((self.tuned(self.nudged(base)) for base in [*likeliest, min(bases, key=rank)]), key=rank)

    def _gap_fillers(self, rest: RuleBase) -> Iterator[RuleBase]:
        """A base that has a gap, with each rule of one condition that closes it."""
        inputs, degrees = self.conditions.inputs, self._degrees(rest)
        alone = rest.premises[~rest.premises[:, 1:].any(axis=1), 0]
        for condition in np.flatnonzero(np.isin(inputs, inputs[alone])).tolist():
            if self.conditions.cover([*rest.premises.tolist(), [condition]]):
                trial = next(self._described(rest, [condition], degrees))
                if not self.is_redundant(trial, len(rest)):
                    yield trial

    def _narrowings(self, base: RuleBase) -> list[RuleBase]:
        """The base with ever narrower outer words, since a rare class or value may fill half of one only then."""
        way = self.conditions.peaks.outermost - base.ranks
        return [replace(base, ranks=base.ranks + share * way) for share in (0, 0.5, 1)]

    def _additions(self, base: RuleBase, seeds: Indices, banned: Indices | None = None) -> Iterator[RuleBase]:
        """The base with one more rule, the most promising first. A class that has no rule yet comes first."""
        openings = product(self.missing_classes(base), self._narrowings(base))
        for option, start in [*openings, (None, base)]:
            for each in BeamSearch(self.conditions, self.conclusions, start, self.penalty).candidates(seeds, option):
                if banned is None or (each.premise != banned).any():
                    trial = self.conclusions.adding(start, each.premise, each.weight, each.option)
                    if not self.is_redundant(trial, len(base)):
                        yield trial

    def _variants(self, base: RuleBase, rule: int) -> Iterator[RuleBase]:
        """The base with this rule given another true conclusion, or one condition fewer and any true conclusion."""
        rest, premise, label = base.without(rule), base.premises[rule], self.conclusions.labels(base)[rule]
        shorter = [np.append(np.delete(premise, at), 0) for at in np.flatnonzero(premise)] if premise[1:].any() else []
        premises = np.array([premise, *shorter])
        own = self._degrees(base)[premises].min(axis=1) >= 0.5
        for at, option in np.argwhere(self.conclusions.allowed(own)).tolist():
            trial = self.conclusions.adding(rest, premises[at], base.weights[rule], option)
            if (at or self.conclusions.labels(trial)[-1] != label) and not self.is_redundant(trial, len(rest)):
                yield trial

    def revised_rule(self, base: RuleBase, rule: int) -> RuleBase:
        """The base with one rule dropped, changed or replaced, if that lowers the cost."""
        rest, premise = base.without(rule), base.premises[rule]
        variants = self.cheapest(self._variants(base, rule), _TRIED - 1)
        if not self.conditions.cover(rest.premises.tolist()):
            others = (each for each in self._gap_fillers(rest) if (each.premises[-1] != premise).any())
            return self.best([*variants, *self.cheapest(others, _TRIED - 1)], base) or base
        rest = self.tuned(rest, 2)
        if self.cost(rest) < self.cost(base) and rule not in base.untrue:
            return self.tuned(rest)
        base = min(base, rest, key=self.cost)
        return self.best([*variants, *islice(self._additions(rest, premise[None], premise), _TRIED - 1)], base) or base

    def revised(self, base: RuleBase) -> RuleBase:
        """The base after each of its rules has been revised once."""
        for premise in base.premises:
            rule = base.premises.tolist().index(premise.tolist())  # revised rules move to the end
            base = self.revised_rule(base, rule)
        return base

    def _growth(self, base: RuleBase) -> Iterator[RuleBase]:
        """Add rules one by one, and yield each base that is the best so far."""
        best, misses = base, 0
        while len(base) < self.max_rules and misses < _PATIENCE:
            grown = self.best(islice(self._additions(base, base.premises[-3:]), _TRIED))
            if grown is None:
                return
            base, misses = grown, misses + 1
            if self.cost(base) < self.cost(best):
                best, misses = base, 0
                yield best

    def _local_search(self, base: RuleBase) -> Iterator[RuleBase]:
        """Ever better rule bases, from growing and revising in turn, until a revision changes nothing."""
        for _ in range(_REVISIONS):
            for grown in self._growth(base):
                base = grown
                yield base
            before, base = base, self.revised(base)
            if base is before:
                return
            yield base
        yield from self._growth(base)

    def steps(self, first: RuleBase) -> Iterator[RuleBase]:
        """The rule bases of a local search from the first rules, and then perhaps those of another."""
        best = first
        for best in self._local_search(first):
            yield best
        # Where no input tells much alone, as in an exclusive or, the first rules were chosen by chance.
        inputs, null = self.conditions.inputs, self.conclusions.null_deviance
        busiest = int(np.bincount(inputs[best.premises[best.premises > 0]]).argmax())
        if busiest != inputs[first.premises[0, 0]] and null - first.loss < _WEAK_START * (null - best.loss):
            yield from self._local_search(self.first(busiest))
