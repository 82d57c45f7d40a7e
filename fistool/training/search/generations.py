"""A search as steps for the training loop."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence

import numpy as np

from fistool.errors import require_count
from fistool.model import Array
from fistool.training.loop import StopReason
from fistool.training.search.optimisers import OPTIMISERS, usual_population
from fistool.training.space.search_space import Candidate, SearchSpace

#: What is to be made small: a cost for each candidate, in order.
Objective = Callable[[Sequence[Candidate]], Iterable[float]]


class Search:
    """Keeps the best candidate after every evaluation, so that an interrupted generation loses nothing."""

    def __init__(self, space: SearchSpace, method: str, population: int | None, seed: int) -> None:
        self._space, self._method, self._seed = space, method, seed
        usual = usual_population(method, len(space))
        self.population = usual if population is None else require_count("population", population, 4)
        self.best, self.cost, self.evaluations = space.repaired(space.values[None])[0], math.inf, 0
        #: Each candidate that was the best for a while, with its cost.
        self.records: list[tuple[Candidate, float]] = []

    def judge(self, objective: Objective, candidates: Sequence[Candidate]) -> Array:
        """Their costs. One that is NaN or infinite counts as the worst."""
        costs = np.full(len(candidates), np.inf)
        for at, cost in enumerate(objective(candidates)):
            self.evaluations += 1
            if math.isfinite(cost):
                costs[at] = cost
            if costs[at] < self.cost:
                self.best, self.cost = candidates[at], float(cost)
                self.records.append((self.best, self.cost))
        return costs

    def generations(self, objective: Objective, evaluations: float = math.inf) -> Generator[None, None, StopReason]:
        """Pauses after each generation, from the first that has a finite cost to show."""
        space = self._space
        if not len(space):
            return "converged"
        optimiser = OPTIMISERS[self._method](len(space), self.population, np.random.default_rng(self._seed))
        points = next(optimiser)
        while left := int(min(evaluations - self.evaluations, len(points))):
            candidates = space.moved(points[:left])
            costs = self.judge(objective, candidates)
            if self.cost < math.inf:
                yield None
            if left == len(points):
                repaired = space.moves(np.array([candidate.vector for candidate in candidates]))
                with np.errstate(all="ignore"):
                    points = optimiser.send((repaired, costs))
        return "evaluations"
