"""The population-based searches: CMA-ES, a particle swarm and a genetic algorithm.

Each is a generator that yields a generation of points, and is sent their projections onto the constraints and their
costs. Points are in scaled coordinates, in which the starting system is at 0. CMA-ES comes from the package `cmaes`.
The other two are a few lines each, for which pymoo would add eleven more packages to the install.
"""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

import numpy as np

from fistool.errors import require_count
from fistool.model import Array
from fistool.training.loop import StopReason
from fistool.training.space.search_space import Candidate

Generations = Generator[Array, tuple[Array, Array], None]
#: The function to minimise, which gives a cost for each candidate, in order.
Objective = Callable[[Sequence[Candidate]], Iterable[float]]

#: The standard deviation of the first generation. CMA-ES moves to its mean and leaves the start, so it takes less.
_SPREAD, _CMA_SPREAD = 0.4, 0.2
#: Past this many entries, a few thousand evaluations cannot learn their covariances, so only variances adapt.
_MOST_CORRELATED = 20
#: Clerc and Kennedy's constriction factor and acceleration coefficient, with which a swarm converges.
_INERTIA, _ACCELERATION = 0.7298, 1.4962


def cmaes(entries: int, size: int, rng: np.random.Generator) -> Generations:
    """Hansen's covariance matrix adaptation, restarted from the best point whenever it has converged."""
    from cmaes import CMA, SepCMA

    best, least = np.zeros(entries), math.inf
    while True:
        kind = CMA if entries <= _MOST_CORRELATED else SepCMA
        strategy = kind(best, _CMA_SPREAD, seed=int(rng.integers(2**31)), population_size=size)
        while True:
            points, costs = yield np.array([strategy.ask() for _ in range(size)])
            if costs.min() < least:
                best, least = points[costs.argmin()].copy(), costs.min()
            if np.isinf(costs).all():  # there is no direction to follow
                break
            strategy.tell(list(zip(points, costs, strict=True)))
            if strategy.should_stop():
                break


def pso(entries: int, size: int, rng: np.random.Generator) -> Generations:
    """Each particle is drawn toward the best point that it has seen, and the best that any has.

    A particle moves all its entries at once, which on a rough cost may never succeed. So a generation that makes no
    progress is followed by one of mutations of the best point.
    """
    points, costs = yield _first_generation(entries, size, rng)
    bests, least, speeds = points.copy(), costs.copy(), _SPREAD * rng.normal(size=points.shape)
    while True:
        own, social = _ACCELERATION * rng.random((2, size, entries))
        leader, record = least.argmin(), least.min()
        speeds = _INERTIA * speeds + own * (bests - points) + social * (bests[leader] - points)
        moved, costs = yield points + speeds
        speeds, points, better = moved - points, moved, costs <= least
        bests[better], least[better] = points[better], costs[better]
        if least.min() == record:
            mutants, costs = yield bests[leader] + _mutations(entries, size, rng)
            if costs.min() < record:
                bests[leader], least[leader] = mutants[costs.argmin()], costs.min()


def ga(entries: int, size: int, rng: np.random.Generator) -> Generations:
    """Parents won by tournament, blend crossover, Gaussian mutation, and the survival of the best of old and new."""
    points, costs = yield _first_generation(entries, size, rng)
    while True:
        fittest = np.argsort(costs, kind="stable")[:size]
        points, costs = points[fittest], costs[fittest]
        mothers, fathers = points[rng.integers(size, size=(2, 2, size)).min(axis=0)]
        children = mothers + rng.uniform(-0.5, 1.5, points.shape) * (fathers - mothers)
        children, their_costs = yield children + _mutations(entries, size, rng)
        points, costs = np.vstack([children, points]), np.append(their_costs, costs)


def _mutations(entries: int, count: int, rng: np.random.Generator) -> Array:
    """Moves that each change about two entries, by steps of all sizes."""
    mutates = rng.random((count, entries)) < 2 / entries
    return mutates * rng.normal(size=(count, entries)) * 10 ** rng.uniform(-1.5, 0, (count, 1))


def _first_generation(entries: int, size: int, rng: np.random.Generator) -> Array:
    """The starting system, and others around it."""
    return np.vstack([np.zeros(entries), _SPREAD * rng.normal(size=(size - 1, entries))])


OPTIMISERS = {"cmaes": cmaes, "pso": pso, "ga": ga}


class PopulationSearch:
    """Runs an optimiser on a space. The best candidate is kept after every evaluation, so Ctrl-C loses nothing."""

    def __init__(self, space: Any, method: str, population: int | None, seed: int, cost: float = math.inf) -> None:
        """`space` is a SearchSpace or is like one, and `cost` is that of its start, if that is known."""
        self._space, self._method, self._seed = space, method, seed
        if population is None:
            population = 4 + int(3 * math.log(max(len(space), 1))) if method == "cmaes" else 30
        self.population = require_count("population", population, 4)
        self.best, self.cost, self.evaluations = space.projected(space.values[None])[0], cost, 0
        #: Each candidate that was the best for a while, with its cost.
        self.records: list[tuple[Candidate, float]] = []

    def evaluate(self, objective: Objective, candidates: Sequence[Candidate]) -> Array:
        """The candidates' costs. One that is NaN or infinite counts as the worst."""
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
        """Run the search, and yield after each generation once some cost has been finite."""
        space = self._space
        if not len(space):
            return "converged"
        optimiser = OPTIMISERS[self._method](len(space), self.population, np.random.default_rng(self._seed))
        points = next(optimiser)
        while left := int(min(evaluations - self.evaluations, len(points))):
            candidates = space.from_scaled(points[:left])
            costs = self.evaluate(objective, candidates)
            if self.cost < math.inf:
                yield None
            if left == len(points):
                projected = space.scaled(np.array([candidate.vector for candidate in candidates]))
                with np.errstate(all="ignore"):
                    points = optimiser.send((projected, costs))
        return "evaluations"
