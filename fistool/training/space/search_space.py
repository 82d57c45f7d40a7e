"""The free numbers of a system as the vector that an optimiser moves, and `parameters`, which offers it to users.

An *entry* is a position in that vector, and a *slot* is a position in the plan's numbers. Several slots follow one
entry where a symmetry or a pair of equal lags ties them together. Each entry has a *scale*, which is the size of a
typical move. Optimisers work in *scaled* coordinates: the distance from the start, divided by the scale.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fistool.data.frames import numeric
from fistool.display import Block, Displayable, TextTable
from fistool.engine.arrays import Indices, Mask
from fistool.engine.batch import Engine, Pipeline, member_blocks, pipeline_for
from fistool.engine.options import Options
from fistool.engine.plan import Plan, Structure, plan_for
from fistool.errors import FistoolError, counted, excerpt
from fistool.model import Array, Clause, System, Variable
from fistool.model.display import short_number
from fistool.training.space.constraints import ExtraRanges, Inequalities, TermConstraints, missed_terms
from fistool.training.space.symmetry import Mirror, mirror_of
from fistool.training.space.terms import (
    Freeze,
    Freezer,
    VariableAxis,
    axes_of,
    free_numbers,
    labels_of,
    prefix,
    slot_names,
    steep_slots,
)

_QUIET = Options(out_of_range="ignore")
#: An output that moves stays this far from a gap, in ranges, since it may go further between two trial rows.
_CLEARANCE = 0.03
#: How many rows show whether a member has a gap of its own, and how many each candidate of a tree is tried on.
_MEMBER_ROWS, _TRIAL_ROWS = 4096, 2048
#: The fractions of their move that a tree's earlier members try in turn, if the whole move opens a gap.
_RETREATS = (0.5, 0.25, 0.1, 0.0)
#: How many times its scale the height of a linear consequent may move. That is the output's range.
_HEIGHT_MOVE = 4


class _Choices(NamedTuple):
    """The conclusions that are searched for one output."""

    member: int
    output: int
    rules: Indices
    #: The terms to choose from, the lowest first.
    terms: Indices
    #: Where these conclusions stand among all that are searched.
    entries: slice


class RuleConclusions:
    """The rules' conclusions as entries, each of which is a term's rank in its output, from 1.

    A conclusion with a NOT or a hedge stays as it is.
    """

    def __init__(self, plan: Plan, axes: list[VariableAxis], freezer: Freezer, mirror: Mirror | None) -> None:
        self._mirror = mirror
        self._structures = plan.structures
        self._choices: list[_Choices] = []
        self.names: list[str] = []
        #: The member that each entry belongs to.
        self.members: list[int] = []
        values: list[float] = []
        upper: list[float] = []
        for axis in (each for each in axes if each.is_output):
            missed = missed_terms(plan, axis.member)[axis.position]  # to conclude one of these would open a gap
            terms = [term for term in range(len(axis.outlines)) if term not in missed]
            terms.sort(key=lambda term: axis.outlines[term].centre)
            places = self._free_places(axis, terms, freezer)
            rules, entries = np.array(list(places), dtype=np.intp), slice(len(values), len(values) + len(places))
            self._choices.append(_Choices(axis.member, axis.position, rules, np.array(terms, dtype=np.intp), entries))
            self.names += (f"{prefix(plan, axis.member)}rule{at + 1}.{axis.variable.name}" for at in places)
            self.members += [axis.member] * len(places)
            values += places.values()
            upper += [len(terms) + 0.499] * len(places)
        # With these bounds, rounding gives every term an equal share of the interval.
        self.values, self.lower, self.upper = np.array(values, float), np.full(len(values), 0.501), np.array(upper)

    def _free_places(self, axis: VariableAxis, terms: list[int], freezer: Freezer) -> dict[int, int]:
        """For each rule whose conclusion is searched, its term's place. Of two opposite rules, the first leads."""
        rules, mirror = self._structures[axis.member].fis.rules, self._mirror
        frozen = [
            freezer.is_rule_frozen(axis.member, at, axis.variable.name, "conclusions") for at in range(len(rules))
        ]
        place_of = {Clause(term): place for place, term in enumerate(terms, 1)} if len(terms) > 1 else {}
        places = {}
        for at, rule in enumerate(rules):
            image = mirror.rules[axis.member][at] if mirror else at
            if frozen[at] or frozen[image] or (mirror and image <= at):
                continue
            if (conclusion := rule.conclusions[axis.position]) in place_of:
                places[at] = place_of[conclusion]
        return places

    def structures(self, places: Array) -> tuple[Structure, ...]:
        """The plan's structures, with the conclusions that these places round to."""
        structures, ranks = list(self._structures), np.rint(places).astype(np.intp) - 1
        for member, output, rules, terms, entries in self._choices:
            sides, chosen = list(structures[member].outputs), terms[ranks[entries]]
            literal_of = sides[output].literal_of.copy()
            literal_of[rules, 0] = chosen
            if mirror := self._mirror:
                literal_of[mirror.rules[member][rules], 0] = mirror.conclusions[member][output][chosen]
            sides[output] = replace(sides[output], literal_of=literal_of)
            structures[member] = replace(structures[member], outputs=tuple(sides))
        return tuple(structures)


def _trial_columns(variables: tuple[Variable, ...], count: int) -> Array:
    """(inputs, rows): half are spread evenly, and half lie on corners and ends, where gaps and extremes are."""
    rng, columns = np.random.default_rng(0), []
    # Roberts's sequence leaves smaller holes than random rows. SciPy's sequences take a second to import.
    ratio = 2.0
    for _ in range(30):  # it settles on the root of x ** (inputs + 1) = x + 1
        ratio = (1 + ratio) ** (1 / (len(variables) + 1))
    for power, variable in enumerate(variables, 1):
        corners = [value for term in variable.terms for value in term.corners]
        corners_and_ends = np.clip([*variable.range, *corners], *variable.range)
        even = np.interp(np.arange(count // 2) / ratio**power % 1, (0, 1), variable.range)
        columns.append(np.append(even, rng.choice(corners_and_ends, count // 2)))
    return np.array(columns)


def _unfired(engine: Engine, columns: Array) -> Mask:
    """(outputs, rows): where no rule gives a value."""
    with np.errstate(all="ignore"):
        return engine.run(columns)[1] == 0


class GapCheck:
    """Looks for new gaps on trial rows within the inputs' ranges, where no constraint can rule them out.

    Each member of a tree keeps firing wherever it did, but an earlier member's output can move to where it never did.
    """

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
        if unfired is None:
            return False
        return bool(unfired.any() if before is None else (unfired & ~before).any())


def _reach(plan: Plan, axis: VariableAxis, lower: Array, upper: Array) -> tuple[float, float]:
    """The least and greatest value that an output can take, with its numbers anywhere within these bounds."""
    fis, variable = plan.structures[axis.member].fis, axis.variable
    if fis.type == "mamdani" or variable.clip:
        ends = list(variable.range)
    elif fis.defuzz_method != "wtsum" and all(term.shape == "constant" for term in variable.terms):
        ends = [bounds[each.slots[0]] for each in axis.outlines for bounds in (lower, upper)]
    else:
        ends = [-np.inf, np.inf]
    return np.nanmin([*ends, variable.fallback]), np.nanmax([*ends, variable.fallback])


def risky_feeders(plan: Plan, axes: list[VariableAxis], lower: Array, upper: Array) -> set[int]:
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


class Candidate(NamedTuple):
    """A vector that satisfies the constraints, and the plan's numbers for it."""

    vector: Array
    numbers: Array


class SearchSpace:
    """The numbers that `train`, `tune` and `parameters` vary. `ParameterSpace` says what the entries mean."""

    def __init__(
        self,
        plan: Plan,
        freeze: Freeze = None,
        symmetric: bool = False,
        rules: bool = False,
        extra_ranges: ExtraRanges | None = None,
    ) -> None:
        self.start, numbers, freeze = plan, plan.numbers, labels_of(freeze)
        self._arguments = plan, freeze, symmetric, rules, extra_ranges
        self._axes = axes = axes_of(plan)
        freezer = Freezer(plan, freeze)
        free = free_numbers(plan, axes, freezer, rules)
        mirror = mirror_of(plan, axes) if symmetric else None
        gathered = TermConstraints(plan, axes, free, extra_ranges)
        self._conclusions = choices = RuleConclusions(plan, axes if rules else [], freezer, mirror)
        freezer.require_all_matched()
        self._constraints = limits = gathered.constraints(mirror)

        moves, leader, signs = _ties(axes, numbers, limits.lower < limits.upper, mirror)
        #: The slot that leads each entry.
        self._slots, entry = np.unique(leader[moves], return_inverse=True)
        following = csr_array((signs[moves], (np.flatnonzero(moves), entry)), shape=(len(numbers), len(self._slots)))
        self._entry_of, self._signs = np.zeros(len(numbers), dtype=np.intp), signs * moves
        self._entry_of[moves] = entry
        is_height = np.isinf(limits.upper)  # only the constant of a linear consequent has no bounds of its own
        tilts = _tilts(plan, axes, is_height)
        #: (numbers, entries): how each of the plan's numbers follows the entries that are not conclusions.
        self.slopes: csr_array = following - tilts @ following
        #: Whether an entry is its slot's number as it stands, and not a height.
        self._is_plain = ~is_height[self._slots]

        #: The scale of each of the plan's numbers.
        self.number_scales = gathered.scales
        values, scales = (numbers + tilts @ numbers)[self._slots], gathered.scales[self._slots]
        lower = np.where(self._is_plain, limits.lower[self._slots], values - _HEIGHT_MOVE * scales)
        upper = np.where(self._is_plain, limits.upper[self._slots], values + _HEIGHT_MOVE * scales)
        #: The starting vector, its bounds, and the size of a typical move for each entry.
        self.values = _read_only(np.append(values, choices.values))
        self.lower = _read_only(np.append(lower, choices.lower))
        self.upper = _read_only(np.append(upper, choices.upper))
        self.scales = _read_only(np.append(np.minimum(scales, upper - lower), np.ones(len(choices.values))))

        members = np.searchsorted([span.stop for span in plan.spans], self._slots, side="right")
        feeders = risky_feeders(plan, axes, limits.lower, limits.upper)
        #: The entries that could move a member's output into a gap of a later member.
        self._is_risky = np.isin(np.append(members, choices.members), list(feeders))

    @cached_property
    def _gap_check(self) -> GapCheck:
        return GapCheck(self.start, _TRIAL_ROWS)

    @cached_property
    def is_steep(self) -> Mask:
        """For each entry that is not a conclusion, whether it belongs to an edge that starts nearly vertical."""
        return np.isin(self._slots, steep_slots(self._axes, self.start.numbers))

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = slot_names(self.start, self._axes)
        return (*(names[slot] for slot in self._slots.tolist()), *self._conclusions.names)

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> Any:
        return SearchSpace, self._arguments

    def projected(self, vectors: Array, safe: Array | None = None) -> list[Candidate]:
        """The feasible candidate nearest to each row.

        One that opens a gap between members retreats toward `safe`: a candidate's vector, by default the start.
        """
        candidates = self._constrained(vectors)
        if not self._is_risky.any():
            return candidates
        return [self._without_new_gap(each, self.values if safe is None else safe) for each in candidates]

    def _without_new_gap(self, candidate: Candidate, safe: Array) -> Candidate:
        risky_move = np.where(self._is_risky, candidate.vector - safe, 0)
        unmoved = np.where(self._is_risky, safe, candidate.vector)
        for each in (candidate, *self._constrained(unmoved + np.outer(_RETREATS, risky_move))):
            if self._gap_check.keeps_clear(self.plan_of(each)):
                return each
        return self._constrained(safe[None])[0]

    def _constrained(self, vectors: Array) -> list[Candidate]:
        """The rows within each member's own constraints. A whole generation takes little longer than one row."""
        vectors, count = np.minimum(np.maximum(vectors, self.lower), self.upper), len(self._slots)
        numbers = self.start.numbers + (self.slopes @ (vectors - self.values)[:, :count].T).T
        entries, slots = np.flatnonzero(self._is_plain), self._slots[self._is_plain]
        numbers[:, slots] = vectors[:, entries]  # the sum above can round
        numbers = self._constraints.projected(numbers)
        vectors[:, entries] = numbers[:, slots]
        return list(map(Candidate, vectors, np.ascontiguousarray(numbers)))

    def from_scaled(self, moves: Array, safe: Array | None = None) -> list[Candidate]:
        """The candidate for each row of scaled coordinates."""
        return self.projected(self.values + moves * self.scales, safe)

    def scaled(self, vectors: Array) -> Array:
        """The scaled coordinates of these vectors."""
        return (vectors - self.values) / self.scales

    def limits(self, numbers: Array) -> Inequalities:
        """The constraints on a small step from these numbers, in scaled coordinates."""
        return self._constraints.linearised(numbers, self._entry_of, self._signs * self.scales[self._entry_of])

    def plan_of(self, candidate: Candidate) -> Plan:
        structures = self.start.structures
        if len(candidate.vector) > len(self._slots):
            structures = self._conclusions.structures(candidate.vector[len(self._slots) :])
        return Plan(self.start.source, structures, candidate.numbers, self.start.spans)

    def compiled(self, candidate: Candidate, compiler: Any) -> Any:
        """What `tune` calls the cost with."""
        return compiler.for_plan(self.plan_of(candidate))


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _ties(axes: list[VariableAxis], numbers: Array, moves: Mask, mirror: Mirror | None) -> tuple[Mask, Indices, Array]:
    """Which slots can still move, the slot that each follows, and with which sign. Tied slots follow the first."""
    leader, signs = np.arange(len(numbers)), np.ones(len(numbers))
    # A Gaussian's equal lags stay equal, and a term with one edge has use for only one lag.
    for outline in (each for axis in axes for each in axis.outlines if each.lower):
        _, left, right = outline.lower
        has_one_lag = outline.term.shape == "gaussmf" or len(outline.edges) == 1
        if has_one_lag and numbers[left] == numbers[right] and moves[left]:
            leader[right] = left
    if mirror is None:
        return moves & moves[leader], leader, signs
    signs = np.where(leader[mirror.image] < leader, mirror.signs, signs)
    leader = np.minimum(leader, leader[mirror.image])
    is_own_opposite = (mirror.image == np.arange(len(numbers))) & (mirror.signs < 0)
    return moves & moves[leader] & ~is_own_opposite, leader, signs


def _tilts(plan: Plan, axes: list[VariableAxis], is_height: Mask) -> csr_array:
    """What each slope adds to its line's height at the middle of the inputs' ranges."""
    entries = [
        (variable.midpoint, outline.slots[-1], slot)
        for axis in axes
        for outline in axis.outlines
        if outline.term.shape == "linear" and is_height[outline.slots[-1]]
        for slot, variable in zip(outline.slots, plan.structures[axis.member].fis.inputs, strict=False)
    ]
    values, rows, columns = np.reshape(entries, (-1, 3)).T
    return csr_array((values, (rows.astype(np.intp), columns.astype(np.intp))), shape=(len(is_height),) * 2)


def parameters(fis: System, *, freeze: Freeze = None, symmetric: bool = False, rules: bool = False) -> "ParameterSpace":
    """A system or a tree as a vector with bounds, for any optimiser.

    Every vector gives a valid system, in which the terms keep their order, no gap opens, no output term slips
    between the sample points, and shoulders stay shoulders.

    freeze: what must not change, as for `train`.
    symmetric: keep a controller odd about the middle of its ranges. The vector is then half as long.
    rules: also vary the rules' weights and conclusions.
    """
    return ParameterSpace(SearchSpace(plan_for(fis), freeze, symmetric, rules))


class ParameterSpace(Displayable):
    """A system as a vector with bounds. Make one with `parameters`.

    The entries are the parameters themselves, in their own units, and then any conclusions.

    The one exception is the constant of a linear consequent, whose entry is the line's height at the middle of the
    inputs' ranges: that way a change of slope tilts the line, and does not throw it out of the output's range.

    names: what each entry is called. `freeze` takes these names too.
    values: the vector of the starting system.
    lower, upper: the bounds of each entry.
    scales: the size of a typical move for each entry, which suits an optimiser's first steps.
    """

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self.values, self.lower, self.upper, self.scales = space.values, space.lower, space.upper, space.scales

    @property
    def names(self) -> tuple[str, ...]:
        return self._space.names

    def system(self, vector: Any) -> System:
        """The system for this vector. Entries past their bounds are clipped, and those that have crossed meet."""
        entries = numeric(vector, "vector").astype(float)
        if entries.shape != self.values.shape:
            raise FistoolError(f"vector: expected {counted(len(self), 'number')}, found the shape {entries.shape}")
        if (is_nan := np.isnan(entries)).any():
            raise FistoolError(f"vector: the entry for {excerpt(self.names[is_nan.argmax()])} is NaN")
        (candidate,) = self._space.projected(entries[None])
        return self._space.plan_of(candidate).system()

    def __len__(self) -> int:
        return len(self._space)

    def _page(self) -> list[Block]:
        heading = f"{counted(len(self), 'parameter')} of {excerpt(self._space.start.source.name)}"
        columns = (map(short_number, each) for each in (self.values, self.lower, self.upper))
        rows = [("name", "value", "lower", "upper"), *zip(self.names, *columns, strict=True)]
        return [TextTable(rows, heading=heading)]
