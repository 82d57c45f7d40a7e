"""`train`: it checks the data against the system's ranges, chooses a method, and runs that in the training loop."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fistool.display import Progress
from fistool.engine.plan import Plan, plan_for
from fistool.errors import FistoolError, counted, excerpt, require_choice, require_count, require_number, warn
from fistool.model import FIS, Array, System
from fistool.model.operators import JUMPING_DEFUZZIFIERS
from fistool.model.trees import require_system_or_tree
from fistool.training import MATLAB_METHODS, METHODS
from fistool.training.least_squares import consequent_solver
from fistool.training.lm import GeneralMarquardt, squared_errors
from fistool.training.lm_sugeno import Marquardt, with_restarts
from fistool.training.loop import Callback, Run, Step, StopReason, run
from fistool.training.matlab_methods import StepSize, descend
from fistool.training.network import Network, free_parameters, is_network
from fistool.training.optimisers import OPTIMISERS, PopulationSearch
from fistool.training.result import TrainingResult
from fistool.training.sample import Sample, serial_blas, split, target_units
from fistool.training.space.constraints import ExtraRanges
from fistool.training.space.search_space import Candidate, SearchSpace
from fistool.training.space.symmetry import lost_symmetry
from fistool.training.space.terms import Freeze, Freezer, labels_of

#: Data are far outside a range when they are this part of it beyond its end.
_FAR = 0.5
#: A message names at most this many variables.
_MOST_NAMED = 3


def _first_few(remarks: list[str], separator: str) -> str:
    text, more = separator.join(remarks[:_MOST_NAMED]), len(remarks) - _MOST_NAMED
    return f"{text} (and {counted(more, 'more variable')})" if more > 0 else text


def far_outside(system: System, sample: Sample) -> str:
    """A warning that names the variables whose data seem to be in other units, or nothing."""
    kinds = [system.systems[system.wiring.ports[signal].member].type for signal in system.wiring.outputs]
    # A Sugeno output's range does not bound its answers.
    bounded = [True] * len(system.inputs) + [kind == "mamdani" for kind in kinds]
    variables, remarks = system.inputs + system.outputs, []
    for variable, column, is_bounded in zip(variables, [*sample.inputs, *sample.targets], bounded, strict=True):
        low, high = variable.range
        far = np.count_nonzero(np.abs(column - variable.midpoint) > (0.5 + _FAR) * (high - low))
        if is_bounded and far:
            remarks.append(
                f"{excerpt(variable.name)} is far outside its range [{low:g} {high:g}] in {counted(int(far), 'row')}"
                f" (the data run from {column.min():g} to {column.max():g})"
            )
    return f"{_first_few(remarks, '; ')}: check that the data are in the system's units" if remarks else ""


def widened(fis: FIS, sample: Sample, freeze: Freeze) -> tuple[FIS, str]:
    """The system with ranges that hold the rows, and a line that says what changed.

    A frozen variable keeps its range. An output's range is widened only if an input's is, since it bounds no answer.
    It is kept if some row fires no rule, since that row's answer is the middle of the range.
    """
    variables, freezer = list(fis.inputs + fis.outputs), Freezer(plan_for(fis), freeze)
    is_outside = np.zeros(len(sample), dtype=bool)
    changes: list[str] = []
    has_gaps = cache(lambda: sample.errors(fis)[1] > 0)
    for at, column in enumerate([*sample.inputs, *sample.targets]):
        name, (low, high) = variables[at].name, variables[at].range
        ends = min(low, float(column.min())), max(high, float(column.max()))
        is_output = at >= len(fis.inputs)
        if ends == (low, high) or freezer.is_frozen(0, [name, "consequents" if is_output else "premises"]):
            continue
        if is_output and (not changes or has_gaps()):
            continue
        variables[at] = replace(variables[at], range=ends)
        is_outside |= (column < low) | (column > high)
        changes.append(f"{excerpt(name)} from [{low:g} {high:g}] to [{ends[0]:g} {ends[1]:g}]")
    if not changes:
        return fis, ""
    rows = f"{is_outside.sum():,} of {counted(len(sample), 'row')} {'is' if is_outside.sum() == 1 else 'are'} outside"
    wider = fis.replace(inputs=variables[: len(fis.inputs)], outputs=variables[len(fis.inputs) :])
    return wider, f"{_first_few(changes, ', ')}, as {rows}"


def method_for(system: System, method: str | None = None, symmetric: bool = False, rules: bool = False) -> str:
    """The default method, or the given one if it can do the job."""
    jumping = [each.defuzz_method for each in system.systems if each.defuzz_method in JUMPING_DEFUZZIFIERS]
    if method is None:
        return "cmaes" if jumping or rules else "lm"
    require_choice("method", method, METHODS)
    advice = "leave out {method}, and one that fits is chosen"
    if method in MATLAB_METHODS and not is_network(system):
        cause = "takes only type-1 Sugeno systems as MATLAB has them"
        if isinstance(system, FIS) and system.type == "mamdani":
            advice += ", or convert the system with {fistool.to_sugeno}"
    elif method in MATLAB_METHODS and symmetric:
        cause = "cannot keep a system symmetric"
    elif method not in OPTIMISERS and rules:
        cause = "follows slopes, and conclusions have none"
    elif method not in OPTIMISERS and jumping:
        cause = f"follows slopes, and the defuzzifier {jumping[0]} has none"
    else:
        return method
    raise FistoolError(f"the method {method!r} {cause}", advice=advice)


def train(
    fis: System,
    X: Any,
    y: Any,
    *,
    method: str | None = None,
    epochs: int | None = None,
    validation: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    error_goal: float = 0,
    step_size: float = 0.01,
    step_increase: float = 1.1,
    step_decrease: float = 0.9,
    freeze: Freeze = None,
    symmetric: bool = False,
    rules: bool = False,
    population: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> TrainingResult:
    """Tune any system or tree on rows X with targets y. Ctrl-C keeps the best so far.

    A type-1 Sugeno system's ranges are widened if inputs lie outside, except by MATLAB's methods and with `symmetric`.

    method: "lm" regularises itself and stops in time, and is the default wherever the output has slopes to follow.
        "cmaes" (the default elsewhere), "pso" and "ga" search. "hybrid" and "backprop" are MATLAB's, for Sugeno.
    epochs: the most epochs, which for a search are generations of `population` candidates.
    validation: (X, y) that choose which epoch's system is returned, and take no other part.
    sample_weight: how much each row's squared error counts, in training and in the training RMSE.
    error_goal: stop once the training RMSE is no more than this.
    step_size, step_increase, step_decrease: the first move's length and how it adapts, for MATLAB's methods.
    freeze: what must not change: "premises", "consequents", "variable", "variable.term", "variable.term.parameter",
        in a tree also "member" and "member/variable"; or a list of these.
    symmetric, rules: as for `parameters`.
    seed: for the searches, and for the other starting points that "lm" tries when the fit is poor.
    progress: whether to show a bar; by default, after two seconds, in a terminal or a notebook.
    callback: called with each Epoch; training stops if it returns True.
    """
    require_system_or_tree(fis)
    method, freeze = method_for(fis, method, symmetric, rules), labels_of(freeze)
    epochs = METHODS[method] if epochs is None else epochs
    require_count("epochs", epochs, 0)
    require_count("seed", seed, 0)
    require_number("error_goal", error_goal, 0)
    step = StepSize(step_size, step_increase, step_decrease)
    plan = plan_for(fis)
    sample, checking = Sample.matching(fis, X, y, least=2, weights=sample_weight), Sample.validation(fis, validation)
    remark, widening, network = far_outside(fis, sample), "", None
    # Other systems keep their ranges, which are sampled, clipped to, or mirrored about. MATLAB leaves them alone too.
    if isinstance(fis, FIS) and is_network(fis) and not symmetric:
        wider = fis
        if method not in MATLAB_METHODS:
            wider, widening = widened(fis, sample, freeze)
            plan = plan_for(wider)
        if not rules:  # the consequents can then be solved for
            network, free = Network(wider), free_parameters(wider, freeze)
    # The validation rows choose by the figure that the method lowers.
    units = np.ones(len(sample.targets)) if method in MATLAB_METHODS else target_units(sample)

    def scored(model: Any, squares: Array) -> Step[Any]:
        return Step.of(model, squares, float(np.sqrt(np.mean(squares / units**2))))

    def evaluated(model: Any, rows: Sample = sample) -> Step[Any]:
        """A model is a network's `Parameters`, or else a plan."""
        if network is None:
            return scored(model, squared_errors(model, rows))
        return scored(model, network.squared_errors(model, split(rows, network.width)))

    steps: Iterator[Step[Any]]
    with serial_blas(), np.errstate(all="ignore"), Progress(progress) as bar:
        if network is None:
            space, start = SearchSpace(plan, freeze, symmetric, rules, _extra_ranges(plan, sample)), evaluated(plan)
            if method == "lm":
                steps = GeneralMarquardt(space, sample).descent()
            else:
                search = PopulationSearch(space, method, population, seed)
                steps = _search_steps(search, lambda candidate: evaluated(space.plan_of(candidate)))
        elif method in MATLAB_METHODS:
            start = Step(network.start, math.inf, math.inf)
            steps = descend(network, sample, free, step, hybrid=method == "hybrid")
        elif method == "lm":
            marquardt = Marquardt(network, sample, free, keeps_meaning=True)
            start, steps = marquardt.start(), with_restarts(marquardt, network, sample, free, seed)
        else:
            space, start = SearchSpace(plan, [*freeze, "consequents"]), evaluated(network.start)
            search, solve = PopulationSearch(space, method, population, seed), consequent_solver(network, sample, free)
            steps = _search_steps(search, lambda candidate: scored(*solve(candidate.numbers[: len(free.premises)])))
        validate = None if checking is None else partial(evaluated, rows=checking)
        state: Run[Any] = run(
            steps, start, epochs, error_goal=error_goal, bar=bar, callback=callback, validate=validate
        )
    tuned = state.best.model.system() if network is None else network.system(state.best.model)
    symmetry = lost_symmetry(fis, tuned, "symmetric=True")
    count = len(space) if network is None else int(sum(mask.sum() for mask in (free.premises, *free.consequents)))
    if (
        too_few := _too_few_rows(count if state.epochs else 0, sample)
    ) and method in MATLAB_METHODS:  # the others regularise themselves
        warn(too_few, advice="use fewer terms, or {fistool.fit}, which chooses a small rule base")
    return state.result(tuned, sample, checking, remark, symmetry=symmetry, widened=widening, too_few_rows=too_few)


def _too_few_rows(parameters: int, sample: Sample) -> str:
    """A remark, if more parameters were free to change than there are targets to fit."""
    if parameters <= sample.targets.size:
        return ""
    size = f"{counted(parameters, 'parameter')} were trained on {counted(len(sample), 'row')}"
    return f"{size}, so the error on new rows may be far above the training error"


def _search_steps(
    search: PopulationSearch, evaluate: Callable[[Candidate], Step[Any]]
) -> Generator[Step[Any], None, StopReason]:
    """A search as epochs, each of which is a generation and gives the best model so far."""

    def objective(candidates: Sequence[Candidate]) -> Iterator[float]:
        return (evaluate(each).score for each in candidates)

    best, step = search.best, evaluate(search.best)
    search.evaluate(lambda _: [step.score], [best])
    if not len(best.vector):  # the consequents may still have been solved for
        yield step
    if search.cost < np.inf:
        for _ in search.generations(objective):
            if search.best is not best:
                best, step = search.best, evaluate(search.best)
            yield step
    return "converged"


def _extra_ranges(plan: Plan, sample: Sample) -> ExtraRanges:
    """How far each output's consequents may go: past the targets, since the output is a weighted mean of them."""
    wiring = plan.source.wiring
    ports = [wiring.ports[signal] for signal in wiring.outputs]
    pairs = zip(ports, sample.targets, strict=True)
    return {(at.member, at.variable): (own.min() - np.ptp(own), own.max() + np.ptp(own)) for at, own in pairs}
