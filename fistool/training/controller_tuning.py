"""Tuning a controller: first the best plain PID, then its own gains from there, and then gains and terms together."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

import fistool
from fistool.display import Block, Facts, TextTable
from fistool.engine.options import Options
from fistool.engine.plan import Plan, plan_for
from fistool.errors import FistoolError, require_choice, warn
from fistool.model import FIS, Array
from fistool.model.controller import FuzzyPID, PIDGains, fuzzy_pid, linear_system, reach
from fistool.training import DEFAULT_EVALUATIONS
from fistool.training.result import TuningResult
from fistool.training.space.search_space import Candidate, SearchSpace
from fistool.training.space.symmetry import is_symmetric
from fistool.training.space.terms import Freeze, labels_of

#: The parts of the evaluations that go to the plain PID, and to the controller's gains alone.
_PID_SHARE, _GAINS_SHARE = 0.2, 0.05
#: Rough PIDs lie a factor of 3 or more apart, so a search from one takes up to this many times the usual steps.
#: Each multiple needs about this many evaluations to converge.
_ROUGH_STRIDE, _EVALUATIONS_PER_STRIDE = 5, 100
#: The plain PID's range of errors, in steps. That is wide enough for it never to clip.
_LINEAR_RANGE = 20
#: A gain moves by at most this power of e in one search.
_MOST_MOVE = 8.0
#: The summary says that fuzzy gains nothing unless its cost is at most this part of the plain PID's.
_WORTHWHILE = 0.97
_IF_UNSTABLE = "try a longer duration, wider limits, a smaller step, faster sampling or another structure"


class _TrialController(FuzzyPID):
    """A candidate. Its system is built only if the cost asks for it, which takes longer than a simulation."""

    def __init__(self, start: FuzzyPID, gains: Any, system: Any) -> None:
        vars(self).update(structure=start.structure, dt=start.dt, limits=start.limits, gains=gains, system=system)
        vars(self).update(settings=start.settings._replace(**gains._asdict()))

    @property
    def fis(self) -> FIS:
        return self.system.fis


class ControllerSpace:
    """A controller as a vector: the logarithms of the factors on its gains, and then any entries of its system.

    So a gain keeps its sign, and one that is 0 stays so. The entry for `error` widens or narrows both inputs'
    ranges and leaves the slopes as they are, so that the search can change those two things separately.

    `stride` multiplies the search's steps in the gains.
    """

    def __init__(self, controller: FuzzyPID, frozen: Sequence[str], terms: SearchSpace | None, stride: float) -> None:
        self.controller, self._terms, self.start, self._stride = controller, terms, plan_for(controller.fis), stride
        gains = controller.gains
        names = [name for name in controller.gain_names if getattr(gains, name) and name not in frozen]
        self._count = len(names)
        #: (gains, entries): how the logarithm of each gain follows the entries.
        self._slopes = np.array([[gain == name for name in names] for gain in gains._fields], dtype=float)
        for follower, slope in (("rate", 1), ("output", -1)):
            if {"error", follower} <= set(names):
                self._slopes[gains._fields.index(follower), names.index("error")] = slope
        self.values = np.append(np.zeros(self._count), [] if terms is None else terms.values)

    def __len__(self) -> int:
        return len(self.values)

    def projected(self, vectors: Array) -> list[Candidate]:
        return self.from_scaled(self.scaled(vectors))

    def from_scaled(self, moves: Array) -> list[Candidate]:
        logarithms = np.clip(self._stride * moves[:, : self._count], -_MOST_MOVE, _MOST_MOVE)
        if self._terms is None:
            return [Candidate(row, self.start.numbers) for row in logarithms]
        systems = self._terms.from_scaled(moves[:, self._count :])
        return [
            Candidate(np.append(row, each.vector), each.numbers) for row, each in zip(logarithms, systems, strict=True)
        ]

    def scaled(self, vectors: Array) -> Array:
        gains = vectors[:, : self._count] / self._stride
        return gains if self._terms is None else np.hstack([gains, self._terms.scaled(vectors[:, self._count :])])

    def plan_of(self, candidate: Candidate) -> Plan:
        if self._terms is None:
            return self.start
        return self._terms.plan_of(candidate._replace(vector=candidate.vector[self._count :]))

    def gains_of(self, candidate: Candidate) -> Any:
        gains = self.controller.gains
        return gains._make((np.array(gains) * np.exp(self._slopes @ candidate.vector[: self._count])).tolist())

    def compiled(self, candidate: Candidate, compiler: Any) -> FuzzyPID:
        """What the cost is called with."""
        system = self.controller.system if self._terms is None else compiler.for_plan(self.plan_of(candidate))
        return _TrialController(self.controller, self.gains_of(candidate), system)

    def controller_of(self, candidate: Candidate) -> FuzzyPID:
        fis = self.controller.fis if self._terms is None else self.plan_of(candidate).system()
        return self.controller.replace(fis=fis, gains=self.gains_of(candidate))


class _Improver:
    """Keeps the best controller of those that it tries or finds by a search. `tuner` is a `tuner.Tuner`."""

    def __init__(self, tuner: Any, cost: Callable[[FuzzyPID], Any], stride: float = 1.0) -> None:
        self._tuner, self._cost, self._stride, self.least = tuner, cost, stride, math.inf
        self.best: Any = None

    def try_each(self, controllers: Iterable[FuzzyPID]) -> None:
        for each in controllers:
            cost = self._tuner.evaluate(self._cost, each)
            if self.best is None or cost < self.least:
                self.best, self.least = each, cost

    def search(
        self, frozen: Sequence[str], most: int, terms: Any = None, method: str = "cmaes", population: Any = None
    ) -> None:
        """Move the gains that are not frozen, and the entries of the SearchSpace `terms` if there is one."""
        space, options = ControllerSpace(self.best, frozen, terms, self._stride), Options(**self.best.options)
        records = self._tuner.search(space, self._cost, options, self.least, method, population, most)
        # The default cost tries only a few sizes of step, so the best candidate that is robust for all sizes is kept.
        if hasattr(self._cost, "is_robust"):
            robust = (each for each in reversed(records) if self._cost.is_robust(space.controller_of(each[0])))
            if best := next(robust, None):
                records = [each for each in records if each[1] >= best[1]]
            elif self._cost.is_robust(self.best):
                records = []
        if found := self._tuner.best_without_new_gap(space, records):
            self.best, self.least = space.controller_of(found[0]), found[1]


def actions_of(controller: FuzzyPID) -> str:
    """Which of "pid" the controller has, and so the plain PID that it is compared with."""
    gains, structure = controller.settings, controller.structure
    if structure == "pi":
        return "pi"
    has_integral = gains.integral or gains.ki or gains.ki_change
    has_derivative = gains.kd or gains.kd_change if structure == "scheduled" else gains.rate
    return "p" + ("i" if has_integral else "") + ("d" if has_derivative else "")


def _rough_pids(cost: Any, actions: str) -> list[PIDGains]:
    """Gains of all plausible sizes for a RobustCost's plant. The best of them starts the search."""
    kps = cost.control_scale / cost.step * np.array([1, 0.3, 3, 0.1, 10, 30, 100, -0.3, -3, -30])
    integral_times = cost.time_scale * np.array([0.6, 0.2, 3] if "i" in actions else [math.inf])
    # The longest is for a double integrator, such as a ball on a beam, which the others leave unstable.
    derivative_times = cost.time_scale * np.array([0.2, 0.03, 1] if "d" in actions else [0])
    combinations = itertools.product(kps, integral_times, derivative_times)
    return [PIDGains(kp, kp / ti, kp * td, td / 5) for kp, ti, td in combinations]


def _best_plain(tuner: Any, cost: Any, starts: list[PIDGains], like: FuzzyPID, step: float) -> _Improver:
    """Search for the best plain PID with the sample time and the limits of `like`."""
    most, stride = round(_PID_SHARE * tuner.budget), 1
    if len(starts) > 1:
        # An unfinished PID would flatter the fuzzy controller, so it has first call on a small budget.
        most = max(most, min(round(_PID_SHARE * DEFAULT_EVALUATIONS), tuner.budget // 2))
        stride = min(max(most // _EVALUATIONS_PER_STRIDE, 1), _ROUGH_STRIDE)
    plain = _Improver(tuner, cost, stride)
    starts, system = starts[: max(most // 2, 1)], linear_system(3)
    make = partial(fuzzy_pid, dt=like.dt, limits=like.limits, error_range=_LINEAR_RANGE * abs(step), terms=3)
    # With one system for all of them, it is compiled once.
    plain.try_each(make(kp, ki, kd, filter=filter).replace(fis=system) for kp, ki, kd, filter in starts)
    plain.search(["error"], max(most - len(starts), 0))
    kp, ki, kd, filter = like.linearised(span=0.5)
    if kp and len(starts) > 1:  # the user's own gains may lie in a deeper valley
        plain.try_each([own := make(kp, ki, kd, filter=filter).replace(fis=system)])
        if plain.best is own:
            plain.search(["error"], most // 2)
    return plain


def _robust_cost(tuner: Any, plant: Any, like: FuzzyPID, actions: str, scenario: dict[str, Any]) -> Any:
    """The default cost. Its runs have the usual length, doubled up to the duration while the best PID does not settle.

    In longer runs than the loop needs, the noise outweighs the step and the load, and an integrator counts as slow.
    The runs of a plant that is a function last for the duration, since nothing else tells how slow it is.
    """
    from fistool.control.cost import RobustCost  # SciPy's signal module is slow to import
    from fistool.control.simulation import usual_duration

    longest = RobustCost(like, plant, **scenario)
    duration = usual_duration(longest.plant, like.dt)
    while longest.plant.matrix and round(duration / like.dt) < longest.count:
        cost = RobustCost(like, plant, **scenario | {"duration": duration})
        # Its costs cannot be compared with the final one's, so this search stays out of the user's history.
        aside = type(tuner)(DEFAULT_EVALUATIONS, workers=1, seed=0, progress=False, callback=None)
        # Only integral action takes every plant to the reference.
        pid = _best_plain(aside, cost, _rough_pids(cost, actions + "i"), like, cost.step).best
        if aside.stop_reason == "interrupted":
            raise KeyboardInterrupt
        if fistool.simulate(pid, plant, duration=duration / 2, reference=cost.reference).settling_time < math.inf:
            return cost
        duration *= 2
    return longest


def search_best_pid(tuner: Any, plant: Any, dt: float, limits: Any, actions: str, scenario: dict[str, Any]) -> FuzzyPID:
    require_choice("actions", actions, ("p", "pi", "pd", "pid"))
    like = fuzzy_pid(1, dt=dt, limits=limits).with_gains(output=0)  # it has no gains of its own to try
    cost = _robust_cost(tuner, plant, like, actions, scenario)
    best = _best_plain(tuner, cost, _rough_pids(cost, actions), like, cost.step).best
    if not fistool.simulate(best, plant, duration=scenario.get("duration"), reference=cost.reference).stable:
        warn(f"no {actions.upper()} that was tried gives a stable loop; {_IF_UNSTABLE}")
    return best


def matched_gains(controller: FuzzyPID, target: PIDGains, error_range: float) -> dict[str, float]:
    """The gains with which a controller acts about as this PID does, and its system spans errors up to this one."""
    (kp, ki, kd, filter), fis, old = target, controller.fis, controller.gains
    gains = {"error": math.copysign(reach(fis.inputs[0]) / error_range, old.error), "filter": filter}
    if controller.structure == "scheduled":
        # The rate's range is that of an error which dies away within the integral time.
        integral_time = abs(kp / ki) if ki else abs(4 * kd / kp) or controller.dt
        gains["rate"] = math.copysign(reach(fis.inputs[-1]) * integral_time / error_range, old.rate)
        at_rest = np.atleast_1d(controller.system(*[0.0] * len(fis.inputs)))
        for name, value in (("kp", kp), ("ki", ki), ("kd", kd)):
            at = getattr(controller.settings, f"{name}_at")
            # An output's whole range changes its gain by a half.
            change = value / 2 / np.ptp(fis.outputs[at].range) if getattr(old, f"{name}_change") else 0.0
            gains |= {name: value - change * at_rest[at], f"{name}_change": change}
        return gains
    # With gains of 1, a PD's kp and kd are the slopes of the system's own surface.
    bare = FuzzyPID(fis, "pd", dt=controller.dt)
    slopes = bare.replace(gains=dict.fromkeys(bare.gain_names, 1)).linearised(span=0.5)
    on_error, on_rate = (ki, kp) if controller.structure == "pi" else (kp, kd)
    if slopes.kp:
        gains["output"] = on_error / (gains["error"] * slopes.kp)
    if slopes.kp and slopes.kd and on_error:
        gains["rate"] = on_rate / (gains["output"] * slopes.kd)
    return gains | {"integral": ki}


def _frozen_gains(controller: FuzzyPID, labels: list[str]) -> list[str]:
    names = [label.removeprefix("gains.") for label in labels if label.startswith("gains.")]
    for name in names:
        require_choice("freeze: a gain", name, controller.gain_names)
    return list(controller.gain_names) if "gains" in labels else names


def tune_controller(
    tuner: Any,
    start: FuzzyPID,
    plant: Any,
    cost: Any,
    scenario: dict[str, Any],
    method: str,
    population: int | None,
    freeze: Freeze,
    symmetric: bool | None,
    rules: bool,
) -> "ControllerResult":
    """`tune` for a controller, with either a plant or a cost."""
    labels = labels_of(freeze)
    frozen, others = _frozen_gains(start, labels), [each for each in labels if each.partition(".")[0] != "gains"]
    terms = SearchSpace(plan_for(start.fis), others, is_symmetric(start.fis) if symmetric is None else symmetric, rules)
    if plant is not None:
        cost = _robust_cost(tuner, plant, start, actions_of(start), scenario)
        starts, step = _rough_pids(cost, actions_of(start)), abs(cost.step)
    else:
        if type(cost).__module__.startswith("numba"):
            raise FistoolError(
                "cost: for a controller it is plain Python, which can call the compiled fistool.simulate"
            )
        # The cost may drive hardware, so no wild gains are tried.
        starts, step = [start.linearised(span=0.5)], start.error_range
    fuzzy = _Improver(tuner, cost)
    fuzzy.try_each([start])
    plain = None
    if starts[0].kp and step < math.inf:
        plain = _best_plain(tuner, cost, starts, start, step)
    if plain and plain.least < math.inf:
        free = [name for name in start.gain_names if name not in frozen]
        for width in (1, 2, 0.5):
            gains = matched_gains(start, plain.best.linearised(), width * step)
            fuzzy.try_each([start.replace(gains={name: gains[name] for name in free if name in gains})])
    fuzzy.search(frozen, round(_GAINS_SHARE * tuner.budget))
    fuzzy.search(frozen, tuner.budget, terms, method, population)

    linear, linear_cost = (plain.best, plain.least) if plain and plain.least < math.inf else (None, math.inf)
    result = ControllerResult(
        fis=fuzzy.best.fis,
        controller=fuzzy.best,
        start=start,
        linear=linear,
        linear_cost=linear_cost,
        _robust_cost=None if plant is None else cost,
        _duration=scenario.get("duration"),
        **tuner.finish(fuzzy.least),
    )
    if result.trouble:
        warn(result.trouble)
    return result


@dataclass(frozen=True, repr=False, kw_only=True)
class ControllerResult(TuningResult):
    """The best controller that `tune` found, beside the one that it started from and the best plain PID."""

    controller: FuzzyPID
    start: FuzzyPID  # type: ignore[assignment]
    #: The best plain PID under the same cost, with those of P, I and D that the controller has. It is None if the
    #: tuning stopped before it, or if the start has no proportional action for a cost of one's own to begin with.
    linear: FuzzyPID | None
    linear_cost: float
    #: The default cost, if there was a plant.
    _robust_cost: Any
    #: The duration that the user gave. The cost's own runs may be shorter.
    _duration: float | None = None

    @property
    def plant(self) -> Any:
        """The Plant, or None after a cost of one's own."""
        return self._robust_cost and self._robust_cost.plant

    @property
    def scenario(self) -> dict[str, Any]:
        """The `duration`, `reference` and `load` with which the plant was simulated."""
        if not (cost := self._robust_cost):
            return {}
        return {"duration": self._duration or cost.count * cost.dt, "reference": cost.reference, "load": cost.load}

    @cached_property
    def other_costs(self) -> dict[str, float]:
        """On a plant, the cost of each of the `controllers` for sizes of step that the search never saw."""
        cost = self._robust_cost
        return {name: cost.at_other_steps(each) for name, each in self.controllers.items()} if cost else {}

    @property
    def controllers(self) -> dict[str, FuzzyPID]:
        """The start, the best plain PID and the result, by their headings."""
        plain = {f"best {actions_of(self.start).upper()}": self.linear} if self.linear else {}
        return {"start": self.start, **plain, "tuned": self.controller}

    @cached_property
    def responses(self) -> dict[str, Any]:
        """Each of the `controllers` on the plant, without noise."""
        if self.plant is None:
            raise FistoolError("this controller was tuned on a cost of your own, so there is no plant to simulate")
        return {name: fistool.simulate(each, self.plant, **self.scenario) for name, each in self.controllers.items()}

    @cached_property
    def margins(self) -> dict[str, Any]:
        """The margins of each of the `controllers`."""
        step = {key: self.scenario.get(key) for key in ("duration", "reference")}
        return {name: fistool.margins(each.controller, self.plant, **step) for name, each in self.responses.items()}

    @property
    def trouble(self) -> str:
        """What makes the result unfit for its plant, if anything does."""
        if self.plant is None:
            return ""
        margins, response = self.margins["tuned"], self.responses["tuned"]
        if not margins.stable:
            return f"the tuned loop is unstable; {_IF_UNSTABLE}"
        if margins.gain < 1.5 or margins.delay < 2 * self.controller.dt:
            return "the tuned loop is fragile: it does not stand 1.5 times the gain, or two more samples of delay"
        if math.isnan(margins.gain) or (response.settling_time == math.inf and "i" in actions_of(self.controller)):
            return "the tuned loop does not settle in half the duration; check the duration, the step and the limits"
        return ""

    @property
    def verdict(self) -> str:
        """Whether fuzzy control was worth it, in a sentence. It is empty if there is `trouble`."""
        if self.trouble or not (self.linear and self.linear_cost > 0):
            return ""
        share, plain = self.cost / self.linear_cost, f"the best plain {actions_of(self.start).upper()}"
        comparison = f"costs {share:.2f} times as much as {plain}"
        if self.other_costs:
            _, linear, tuned = self.other_costs.values()
            comparison += f", and {tuned / linear:.2f} times at other steps"
            share = max(share, tuned / linear)
        if round(share, 2) <= _WORTHWHILE:
            return f"The tuned controller {comparison}."
        return f"Fuzzy control gains nothing here: it {comparison}."

    def _column(self, name: str, cost: float) -> dict[str, str]:
        controller = self.controllers[name]
        column = {"cost": f"{cost:.4g}"}
        if self.plant is not None:
            column["cost at other steps"] = f"{self.other_costs[name]:.4g}"
            figures = self.responses[name].facts()
            column |= {label: figures.get(label, "unstable") for label in ("overshoot", "settling time")}
            column |= self.margins[name].facts()
        gains = controller.linearised()._asdict()
        column |= {f"k{action} near rest": f"{gains[f'k{action}']:.3g}" for action in actions_of(self.start)}
        return column | {
            f"steepest {gain}": f"{slope:.3g}" for gain, slope in _steepest_slopes(controller, self.start).items()
        }

    def _page(self) -> list[Block]:
        costs = [self.start_cost, self.linear_cost, self.cost] if self.linear else [self.start_cost, self.cost]
        columns = [self._column(name, cost) for name, cost in zip(self.controllers, costs, strict=True)]
        rows = [["", *self.controllers], *([label, *(each[label] for each in columns)] for label in columns[0])]
        facts = {"take care": self.trouble} if self.trouble else {}
        if self.plant is not None:
            facts["tuned for"] = "a step to {reference:g} and a load of {load:.3g}, in {duration:g}".format(
                **self.scenario
            )
        facts |= {label: text for label, text in self.facts().items() if "cost" not in label}
        return [TextTable(rows), self.verdict, Facts(facts.items())]


def _steepest_slopes(controller: FuzzyPID, like: FuzzyPID) -> dict[str, float]:
    """The largest gain on the error, and on its rate if `like` has a derivative, anywhere within the ranges."""
    error, rate = (each if each < math.inf else 1.0 for each in (controller.error_range, controller.rate_range))
    (fine, spacing), coarse = np.linspace(-1, 1, 801, retstep=True), np.linspace(-1, 1, 21)
    direct_by_error, _ = controller.actions(error * fine, rate * coarse[:, None])
    direct_by_rate, growth_by_rate = controller.actions(error * coarse[:, None], rate * fine)

    def steepest(surface: Array, width: float) -> float:
        return float(abs(np.diff(surface)).max() / (width * spacing))

    if controller.structure == "pi":  # once it is integrated, its gain on the rate is one on the error
        return {"slope by error": steepest(growth_by_rate, rate)}
    slopes = {"slope by error": steepest(direct_by_error, error)}
    if "d" in actions_of(like):
        slopes["slope by rate"] = steepest(direct_by_rate, rate)
    return slopes
