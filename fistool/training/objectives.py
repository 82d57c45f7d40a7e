"""A system's error on the training rows, in the form that `train` and the searches minimise."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from fistool.engine.batch import Pipeline, evaluate_block
from fistool.engine.options import Options
from fistool.engine.plan import Plan
from fistool.model import Array, System
from fistool.training.least_squares import SETTLING_ROUNDS, Prior, Regression
from fistool.training.loop import Step, StopReason
from fistool.training.network import Free, Network, Parameters
from fistool.training.optimisers import PopulationSearch
from fistool.training.sample import Sample, split, summed, target_units
from fistool.training.space.search_space import Candidate, SearchSpace

Model = TypeVar("Model")
_QUIET = Options(out_of_range="ignore")
#: How often a candidate's ridge penalties are improved, from those of the starting system.
_PENALTY_ROUNDS = 2


class Misfit(Protocol[Model]):
    """How far a kind of model is from the targets, which is all that `train` needs to know of it."""

    @property
    def start(self) -> Model: ...

    def model(self, plan: Plan) -> Model:
        """The best model that has this plan's terms."""

    def squared(self, model: Model, sample: Sample) -> Array:
        """Each output's mean squared error."""

    def system(self, model: Model) -> System: ...


def errors_of(pipeline: Pipeline, block: Sample) -> Array:
    """(outputs, rows): the targets less the outputs, or 0 in a gap of an output whose default is NaN."""
    outputs = evaluate_block(pipeline, block.inputs, 0, _QUIET).middles
    return np.where(np.isnan(outputs), 0, block.targets - outputs)


class PlanMisfit:
    """For any system or tree, whose every number is in the plan."""

    def __init__(self, start: Plan) -> None:
        self.start = start

    def model(self, plan: Plan) -> Plan:
        return plan

    def squared(self, model: Plan, sample: Sample) -> Array:
        pipeline = Pipeline(model)
        blocks = split(sample, max(engine.bank.count for engine in pipeline.engines))
        return summed(lambda block: [np.square(errors_of(pipeline, block)).sum(axis=1)], blocks)[0] / len(sample)

    def system(self, model: Plan) -> System:
        return model.system()


class SugenoMisfit:
    """For a type-1 Sugeno system, whose consequents follow from its input terms by ridge regression."""

    def __init__(self, network: Network, sample: Sample, free: Free) -> None:
        self.start, self._network, self._sample, self._free = network.start, network, sample, free
        self._priors: list[Prior] = []

    def model(self, plan: Plan) -> Parameters:
        if not self._priors:
            self._prepare()
        premises, consequents = plan.numbers[plan.structures[0].inputs.params], []
        for prior, penalties, own in zip(
            self._priors, self._penalties, self._regression.equations(premises)[0], strict=True
        ):
            prior.penalties = penalties
            consequents.append(prior.design.coefficients(prior.solve(own, _PENALTY_ROUNDS, 0, 1)[0].unknowns))
        return Parameters(premises, consequents)

    def _prepare(self) -> None:
        """Settle the penalties on the starting system. Only the searches need them."""
        self._priors = [Prior(self._network, self._sample, *pair) for pair in enumerate(self._free.consequents)]
        self._regression = Regression(self._network, self._sample, [prior.design for prior in self._priors])
        for prior, own in zip(self._priors, self._regression.equations(self.start.premises)[0], strict=True):
            prior.solve(own, SETTLING_ROUNDS, 0, 1)
        self._penalties = [prior.penalties for prior in self._priors]

    def squared(self, model: Parameters, sample: Sample) -> Array:
        is_solved_on = self._priors and sample is self._sample  # the network then has these blocks' firing at hand
        blocks = self._regression.blocks if is_solved_on else split(sample, self._network.width)
        return self._network.squared_errors(model, blocks)

    def system(self, model: Parameters) -> System:
        return self._network.system(model)


def judged(misfit: Misfit[Model], model: Model, sample: Sample, units: Array) -> Step[Model]:
    """A step whose score counts each output's errors in its `units`."""
    squares = misfit.squared(model, sample)
    return Step.of(model, squares, float(np.sqrt(np.mean(squares / units**2))))


def searched(
    misfit: Misfit[Any], space: SearchSpace, search: PopulationSearch, sample: Sample
) -> Generator[Step[Any], None, StopReason]:
    """An epoch is a generation, and gives the best model so far."""
    units = target_units(sample)
    weights = 1 / units**2

    def model_of(candidate: Candidate) -> Any:
        return misfit.model(space.plan_of(candidate))

    def objective(candidates: Sequence[Candidate]) -> Iterator[float]:
        return (float(misfit.squared(model_of(each), sample) @ weights) for each in candidates)

    best = search.best
    search.evaluate(objective, [best])
    step = judged(misfit, model_of(best), sample, units)
    if not len(space):  # the consequents may still have been solved for
        yield step
    if search.cost < np.inf:
        for _ in search.generations(objective):
            if search.best is not best:
                best, step = search.best, judged(misfit, model_of(search.best), sample, units)
            yield step
    return "converged"
