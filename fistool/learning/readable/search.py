"""The search for a rule base: add the best rule while it gains more than its price, and then revise the older ones."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from fistool.engine.arrays import Indices
from fistool.learning.readable.candidates import Prices, Scout
from fistool.learning.readable.conclusions import Classes, Conclusions
from fistool.learning.readable.rule_base import USUAL_WEIGHT, RuleBase
from fistool.learning.readable.tuning import Tuner
from fistool.learning.readable.vocabulary import Conditions
from fistool.model import Array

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
