"""Which terms can take over from each other, so that some rule still fires when one of them draws back."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fistool.engine.batch import pipeline_for
from fistool.engine.membership import membership
from fistool.engine.plan import Plan
from fistool.model import FIS, Connective
from fistool.model.conditions import Compound, CompoundRule, statements, walk

#: A term holds where its degree is above this, which is too far from underflow for a tail to get there.
_HOLDS = 1e-12


def missed_terms(plan: Plan, member: int) -> list[list[int]]:
    """For each output, the terms that are 0 at every sample."""
    fis = plan.structures[member].fis
    if fis.type == "sugeno":
        return [[] for _ in fis.outputs]
    pairs = zip(fis.outputs, pipeline_for(plan.source).engines[member].outputs, strict=True)
    return [[at for at in range(len(own.terms)) if not stage.aggregators[0].curves[at].any()] for own, stage in pairs]


class Cover:
    """One term can take over from another if, for each rule on the other, there is a like rule on it."""

    def __init__(self, fis: FIS, missed: list[list[int]]) -> None:
        """`missed` has, for each output, the terms that give it no value."""
        #: For an input and a term's number (0 for none): the other conditions, and the output, of each rule on it.
        self._contexts: defaultdict[tuple[int, int], set[tuple]] = defaultdict(set)
        for indices, output in _conjunctions(fis, missed):
            for at, index in enumerate(indices):
                self._contexts[at, index].add((output, indices[:at] + indices[at + 1 :]))
        #: The terms that some rule has under a NOT, as (whether of an output, variable, term).
        self.negated: set[tuple[bool, int, int]] = set()
        for number, rule in enumerate(fis.rules):
            sides = [(True, rule.conclusions)] + ([] if isinstance(rule, CompoundRule) else [(False, rule.conditions)])
            for is_output, clauses in sides:
                self.negated.update(
                    (is_output, at, each.term) for at, each in enumerate(clauses) if each and each.negated
                )
            if isinstance(rule, CompoundRule):  # it is like no other rule, and a NOT anywhere may apply to any term
                has_not = any(isinstance(part, Compound) and part.operation == "not" for part in walk(rule.condition))
                for at, clause in statements(rule):
                    self._contexts[at, clause.term + 1].add((number, clause.term, None))
                    self.negated.update([(False, at, clause.term)] * (has_not or clause.negated))
        #: An input and those of its terms that fire rules everywhere on their own, as service does in the tipper.
        self._backbone = next(self._backbones(fis), None)
        if self._backbone:
            self.negated = {each for each in self.negated if each[0]}

    def _backbones(self, fis: FIS) -> Iterator[tuple[int, set[int]]]:
        """Each input whose terms, in rules with no other condition, cover its whole range."""
        outputs = range(1 if fis.type == "sugeno" else len(fis.outputs))
        alone = {(output, (0,) * (len(fis.inputs) - 1)) for output in outputs}
        for at, variable in enumerate(fis.inputs):
            terms = {k: term for k, term in enumerate(variable.terms) if alone <= self._contexts[at, k + 1]}
            if not terms:
                continue
            corners = np.clip([value for term in terms.values() for value in term.params], *variable.range)
            points = np.append(np.linspace(*variable.range, 101), corners)
            if np.max([membership(fis, term, points) for term in terms.values()], axis=0).min() > _HOLDS:
                yield at, set(terms)

    def is_needed(self, input: int, term: int) -> bool:
        """Whether a gap might open if this term drew back with none to take over."""
        return not self._backbone or (input == self._backbone[0] and term in self._backbone[1])

    def is_used(self, input: int, term: int) -> bool:
        return bool(self._contexts[input, term + 1])

    def takes_over(self, input: int, heir: int, term: int) -> bool:
        """Whether some rule still fires where `term` has drawn back, as long as `heir` holds there."""
        if self._backbone:
            return self.is_needed(input, heir) or not self.is_needed(input, term)
        return self._contexts[input, term + 1] - self._contexts[input, heir + 1] <= self._contexts[input, 0]


def _conjunctions(fis: FIS, missed: list[list[int]]) -> Iterator[tuple[tuple[int, ...], int]]:
    """The rules as AND rules for one output each. A hedge does not change where a term is 0, and is left out."""
    for rule in fis.rules:
        if not rule.weight or isinstance(rule, CompoundRule):
            continue
        indices = tuple(map(int, rule.antecedent))
        parts = [indices]
        if rule.connective is Connective.OR:
            parts = [(0,) * at + (own,) + (0,) * (len(indices) - at - 1) for at, own in enumerate(indices) if own]
        said = enumerate(rule.conclusions)
        outputs = [0] if fis.type == "sugeno" else [at for at, each in said if each and each.term not in missed[at]]
        yield from ((part, output) for part in parts for output in outputs)
