"""A rule base while it is being learnt."""

from dataclasses import dataclass, replace

import numpy as np

from fistool.engine.arrays import Indices
from fistool.model import Array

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
