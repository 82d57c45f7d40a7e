"""Looking for new gaps on trial rows, where no constraint on the numbers can rule them out.

Each member of a tree keeps firing wherever it did. But an earlier member's output can move to where it never did.
"""

import numpy as np

from fistool.engine.arrays import Mask
from fistool.engine.batch import Engine, Pipeline, member_blocks, pipeline_for
from fistool.engine.options import Options
from fistool.engine.plan import Plan
from fistool.model import Array, Variable
from fistool.training.space.term_edges import Axis

_QUIET = Options(out_of_range="ignore")
#: An output that moves stays this far from a gap, in ranges, since it may go further between two trial rows.
_CLEARANCE = 0.03
#: How many rows show whether a member has a gap of its own.
_MEMBER_ROWS = 4096


def _trial_columns(variables: tuple[Variable, ...], count: int) -> Array:
    """(inputs, rows): half are spread evenly, and half lie on corners and ends, where gaps and extremes are."""
    rng, columns = np.random.default_rng(0), []
    # Roberts's sequence leaves smaller holes than random rows. SciPy's sequences take a second to import.
    ratio = 2.0
    for _ in range(30):  # it settles on the root of x ** (inputs + 1) = x + 1
        ratio = (1 + ratio) ** (1 / (len(variables) + 1))
    for power, variable in enumerate(variables, 1):
        corners = [value for term in variable.terms for value in term.corners]
        telling = np.clip([*variable.range, *corners], *variable.range)
        even = np.interp(np.arange(count // 2) / ratio**power % 1, (0, 1), variable.range)
        columns.append(np.append(even, rng.choice(telling, count // 2)))
    return np.array(columns)


def _unfired(engine: Engine, columns: Array) -> Mask:
    """(outputs, rows): where no rule gives a value."""
    with np.errstate(all="ignore"):
        return engine.run(columns)[1] == 0


class GapWatch:
    """Compares plans with the starting one, on so many rows within its inputs' ranges."""

    def __init__(self, start: Plan, rows: int) -> None:
        self._columns = _trial_columns(start.source.inputs, rows)
        self._start = member_blocks(pipeline_for(start.source), self._columns, 0, _QUIET)

    def still_fires(self, plan: Plan) -> bool:
        """Whether each member gives a value wherever it did."""
        blocks = member_blocks(Pipeline(plan), self._columns, 0, _QUIET)
        return not any(self._is_new(member, block.unfired) for member, (_, block) in blocks.items())

    def keeps_clear(self, plan: Plan) -> bool:
        """Whether each member gives a value wherever it did, and would if its inputs had moved a little further."""
        pipeline = Pipeline(plan)
        for member, (inputs, block) in member_blocks(pipeline, self._columns, 0, _QUIET).items():
            if self._is_new(member, block.unfired):
                return False
            engine, moves = pipeline.engines[member], np.nan_to_num(inputs - self._start[member][0])
            spans = engine.high - engine.low
            further = _CLEARANCE * spans * np.sign(moves) * (np.abs(moves) > 1e-12 * spans)
            if further.any() and self._is_new(member, _unfired(engine, inputs + further)):
                return False
        return True

    def _is_new(self, member: int, unfired: Mask | None) -> bool:
        before = self._start[member][1].unfired
        return unfired is not None and bool((unfired if before is None else unfired & ~before).any())


def _reach(plan: Plan, axis: Axis, lower: Array, upper: Array) -> tuple[float, float]:
    """The least and greatest value that an output can take, with its numbers anywhere within these bounds."""
    fis, variable = plan.structures[axis.member].fis, axis.variable
    if fis.type == "mamdani" or variable.clip:
        ends = list(variable.range)
    elif fis.defuzz_method != "wtsum" and all(term.shape == "constant" for term in variable.terms):
        ends = [bounds[each.slots[0]] for each in axis.outlines for bounds in (lower, upper)]
    else:
        ends = [-np.inf, np.inf]
    return np.nanmin([*ends, variable.fallback]), np.nanmax([*ends, variable.fallback])


def risky_feeders(plan: Plan, axes: list[Axis], lower: Array, upper: Array) -> set[int]:
    """The members that feed, directly or not, one that has a gap or that can be fed a value outside its range."""
    wiring, risky = plan.source.wiring, set()
    outputs = {(axis.member, axis.position): axis for axis in axes if axis.is_output}
    for member in reversed(wiring.order):
        inputs, ports = plan.structures[member].fis.inputs, [wiring.ports[each] for each in wiring.sources[member]]
        fed = [(own, outputs[at.member, at.variable]) for own, at in zip(inputs, ports, strict=True) if at.is_output]
        if not fed:
            continue
        engine = pipeline_for(plan.source).engines[member]
        is_at_risk = member in risky or _unfired(engine, _trial_columns(inputs, _MEMBER_ROWS)).any()
        for variable, source in fed:
            low, high = _reach(plan, source, lower, upper)
            if is_at_risk or not (variable.clip or variable.range[0] <= low <= high <= variable.range[1]):
                risky.add(source.member)
    return risky
