"""The constraints that keep a tuned system's meaning, and the projection of numbers onto them.

- Terms keep their order: their tops, their left feet and their right feet each stay in the order that they had.
- No gap opens. A foot retreats only as far as another term takes over from it, and otherwise only moves outward.
  A tail keeps reaching halfway to the next term. A term under a NOT does not rise to 1 in new places.
- An output term stays wide enough to hold a sample.
- A shoulder stays where it is, and so does a vertical edge.

`TermConstraints` derives these from a system, as `Constraints`. An argument `numbers` is one plan's vector of numbers,
or has a row for each of several plans.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fistool.engine.arrays import Indices, Mask
from fistool.engine.batch import pipeline_for
from fistool.engine.firing import membership
from fistool.engine.plan import Plan
from fistool.model import FIS, Array, Connective
from fistool.model.clauses import Clauses
from fistool.model.conditions import Compound, CompoundRule, statements, walk
from fistool.model.sampling import chosen_sampling
from fistool.model.shapes import SHAPES, Role
from fistool.training.space.symmetry import Mirror
from fistool.training.space.terms import LEFT, RIGHT, SAME_PLACE, Edge, Outline, VariableAxis, weight_slots

#: Violated inequalities are added to the active set in at most this many rounds.
_ROUNDS = 20
#: A term covers a point where its degree is above this, which leaves a wide margin against underflow.
_LEAST_DEGREE = 1e-12


class Inequalities(NamedTuple):
    """Constraints on a vector x. Each row says that sum(factors * x[entries]) + slack >= 0."""

    entries: Indices
    factors: Array
    slack: Array

    def nearest(self, free: Array, solve: Callable[[Array], Array]) -> Array:
        """Minimise a quadratic subject to the inequalities, given its unconstrained minimum `free`.

        `solve` multiplies by the inverse of the quadratic's matrix. If `free` is feasible, it is returned itself.
        SciPy's general solvers would not reuse the caller's factor, so the dual problem is given to `nnls`.
        """
        best, active = free, np.zeros(len(self.slack), dtype=bool)
        for _ in range(_ROUNDS):
            violated = ((self.factors * best[self.entries]).sum(axis=1) + self.slack < -1e-12) & ~active
            if not violated.any():
                break
            from scipy.optimize import nnls  # slow to import, and many runs violate no inequality

            active |= violated
            rows = np.zeros((np.count_nonzero(active), len(free)))
            np.add.at(rows, (np.arange(len(rows))[:, None], self.entries[active]), self.factors[active])
            # Each inequality pushes x in one direction, by a Lagrange multiplier that may not be negative.
            pushes = solve(rows.T)
            coupling = rows @ pushes
            sizes = np.sqrt(coupling.diagonal())
            # Inequalities can repeat each other, hence the small ridge.
            upper, failed = lapack.dpotrf(coupling / np.outer(sizes, sizes) + 1e-10 * np.eye(len(sizes)))
            wanted = lapack.dtrtrs(upper, -(rows @ free + self.slack[active]) / sizes, trans=1)[0]
            if failed or not np.isfinite(wanted).all():
                break
            best = free + pushes @ (nnls(upper, wanted, maxiter=50 * len(sizes))[0] / sizes)
        return best


class Orders(NamedTuple):
    """Pairs of slots for which numbers[after] - numbers[before] >= margins."""

    before: Indices
    after: Indices
    margins: Array

    def slack(self, numbers: Array) -> Array:
        return numbers.take(self.after, -1) - (numbers.take(self.before, -1) + self.margins)

    def pushed_up(self, numbers: Array) -> Array:
        """The least numbers that are in order and no lower than these."""
        # With the rows end to end, one pass serves them all.
        flat, starts = numbers.flatten(), np.arange(0, numbers.size, numbers.shape[-1])[:, None]
        before, after = starts + self.before, starts + self.after
        while np.count_nonzero((wanted := flat[before] + self.margins) > flat[after]):
            np.maximum.at(flat, after.ravel(), wanted.ravel())
        return flat.reshape(numbers.shape)


class Reaches(NamedTuple):
    """Tails that stay wide enough to reach a place: |numbers[widths]| ** powers >= factors * (far - near).

    A sigmoid's slope stands for its width, with the power -1.
    """

    widths: Indices
    powers: Array
    near: Indices
    far: Indices
    factors: Array

    def sizes(self, numbers: Array) -> tuple[Array, Array]:
        """The widths as they are, and the least that they may be."""
        distances = numbers.take(self.far, -1) - numbers.take(self.near, -1)
        return np.abs(numbers.take(self.widths, -1)) ** self.powers, self.factors * distances


class Constraints:
    """Bounds, orders and reaches, which the starting numbers satisfy. A fixed number has equal bounds."""

    def __init__(self, start: Array, lower: Array, upper: Array, orders: Orders, reaches: Reaches) -> None:
        count, (before, after, margins) = len(start), orders
        self._orders, self._reaches = orders, reaches
        # On [numbers, -numbers], one pass pushes the numbers up into order, and a copy of them down.
        self._both_ways = Orders(
            np.append(before, after + count), np.append(after, before + count), np.tile(margins, 2)
        )
        # Each bound makes room for the numbers that must lie beyond it.
        floors, ceilings = self._both_ways.pushed_up(np.append(lower, -upper)).reshape(2, -1)
        self.lower, self.upper = np.minimum(floors, start), np.maximum(-ceilings, start)
        # Every constraint as a row of three slots: the lower bounds, the upper, the orders and the reaches.
        self._movable = free = np.flatnonzero(self.lower < self.upper)
        rows = [(free,) * 3, (free,) * 3, (after, before, before), (reaches.widths, reaches.far, reaches.near)]
        self._slots = np.vstack([np.column_stack(each) for each in rows])
        self._factors = np.repeat([[1.0, 0, 0], [-1, 0, 0], [1, -1, 0]], [len(free), len(free), len(after)], axis=0)

    def projected(self, numbers: Array) -> Array:
        """Nearby numbers that satisfy every constraint. Numbers that already do are unchanged."""
        numbers = np.minimum(np.maximum(numbers, self.lower), self.upper)
        if np.count_nonzero(self._orders.slack(numbers) < 0):
            both, count = self._both_ways.pushed_up(np.hstack([numbers, -numbers])), len(self.lower)
            # Both are in order, and so is their mean, in which numbers that had crossed meet halfway.
            middle = (both[..., :count] - both[..., count:]) / 2
            numbers = np.minimum(np.maximum(middle, self.lower), self.upper)
        if len(self._reaches.widths):
            sizes, least = self._reaches.sizes(numbers)
            # Of two demands on one width, the greater is written last.
            *rows, short = np.argwhere(sizes < least)[np.argsort(least[sizes < least])].T
            places, widths = (*rows, self._reaches.widths[short]), least[*rows, short] ** self._reaches.powers[short]
            numbers[places] = np.copysign(widths, numbers[places])
        return numbers

    def linearised(self, numbers: Array, entries: Indices, slopes: Array) -> Inequalities:
        """The constraints on a small step in a vector, where number i changes by `slopes[i]` times `entries[i]`."""
        free, reaches, fixed = self._movable, self._reaches, self._factors
        sizes, least = reaches.sizes(numbers)
        by_width = reaches.powers * sizes / numbers[reaches.widths]
        factors = np.vstack([fixed, np.column_stack([by_width, -reaches.factors, reaches.factors])])
        slack = [(numbers - self.lower)[free], (self.upper - numbers)[free], self._orders.slack(numbers), sizes - least]
        return Inequalities(entries[self._slots], factors * slopes[self._slots], np.maximum(np.concatenate(slack), 0))


def missed_terms(plan: Plan, member: int) -> list[list[int]]:
    """For each output, the terms that are 0 at every sample."""
    fis = plan.structures[member].fis
    if fis.type == "sugeno":
        return [[] for _ in fis.outputs]
    pairs = zip(fis.outputs, pipeline_for(plan.source).engines[member].outputs, strict=True)
    return [[at for at in range(len(own.terms)) if not stage.aggregators[0].curves[at].any()] for own, stage in pairs]


class Cover:
    """Tells which terms can take over from each other, so that some rule still fires when one of them retreats.

    One term can take over from another if each rule on the other has a counterpart, with the same other conditions.
    """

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
            self.negated.update((True, *place) for place in _negated(rule.conclusions))
            if not isinstance(rule, CompoundRule):
                self.negated.update((False, *place) for place in _negated(rule.conditions))
                continue
            # A compound rule has no counterpart, and a NOT anywhere in it may apply to any of its terms.
            has_not = any(isinstance(part, Compound) and part.operation == "not" for part in walk(rule.condition))
            for at, clause in statements(rule):
                self._contexts[at, clause.term + 1].add((number, clause.term, None))
                if has_not or clause.negated:
                    self.negated.add((False, at, clause.term))
        #: An input and those of its terms that fire rules everywhere on their own, as service does in the tipper.
        self._covering_input = next(self._covering_inputs(fis), None)
        if self._covering_input:
            self.negated = {each for each in self.negated if each[0]}

    def _covering_inputs(self, fis: FIS) -> Iterator[tuple[int, set[int]]]:
        """Each input whose terms, in rules with no other condition, cover its whole range."""
        outputs = range(1 if fis.type == "sugeno" else len(fis.outputs))
        alone = {(output, (0,) * (len(fis.inputs) - 1)) for output in outputs}
        for at, variable in enumerate(fis.inputs):
            terms = {k: term for k, term in enumerate(variable.terms) if alone <= self._contexts[at, k + 1]}
            if not terms:
                continue
            corners = np.clip([value for term in terms.values() for value in term.params], *variable.range)
            points = np.append(np.linspace(*variable.range, 101), corners)
            if np.max([membership(fis, term, points) for term in terms.values()], axis=0).min() > _LEAST_DEGREE:
                yield at, set(terms)

    def is_needed(self, input: int, term: int) -> bool:
        """Whether a gap might open if this term retreated with none to take over."""
        return not self._covering_input or (input == self._covering_input[0] and term in self._covering_input[1])

    def is_used(self, input: int, term: int) -> bool:
        return bool(self._contexts[input, term + 1])

    def takes_over(self, input: int, successor: int, term: int) -> bool:
        """Whether some rule still fires where `term` has retreated, as long as `successor` is above 0 there."""
        if self._covering_input:
            return self.is_needed(input, successor) or not self.is_needed(input, term)
        return self._contexts[input, term + 1] - self._contexts[input, successor + 1] <= self._contexts[input, 0]


def _negated(clauses: Clauses) -> list[tuple[int, int]]:
    return [(at, clause.term) for at, clause in enumerate(clauses) if clause and clause.negated]


def _conjunctions(fis: FIS, missed: list[list[int]]) -> Iterator[tuple[tuple[int, ...], int]]:
    """The rules as AND rules for one output each. A hedge does not change where a term is 0, and is left out."""
    for rule in fis.rules:
        if not rule.weight or isinstance(rule, CompoundRule):
            continue
        indices = tuple(map(int, rule.antecedent))
        parts = [indices]
        if rule.connective is Connective.OR:
            parts = [(0,) * at + (own,) + (0,) * (len(indices) - at - 1) for at, own in enumerate(indices) if own]
        conclusions = enumerate(rule.conclusions)
        outputs = (
            [0] if fis.type == "sugeno" else [at for at, each in conclusions if each and each.term not in missed[at]]
        )
        yield from ((part, output) for part in parts for output in outputs)


#: The distance between two ordered numbers may shrink to this fraction, which lets a gain rise twentyfold.
_LEAST_FRACTION = 0.05
#: How far a top may move, in ranges. It is under a half, so that a term at one end stays in that half.
_TOP_MOVE = 0.4
#: How far a foot may move, in ranges.
_FOOT_MOVE = 1.0
#: How far an input's bell or sigmoid may stand outside the range, in ranges.
_OVERHANG = 0.25
#: A tail counts as reaching this many widths, where a Gaussian has fallen to 0.01.
_REACH = 3.0
#: A sigmoid's width is this over its slope, so that it too has fallen to 0.01 at its reach.
_SIGMOID_WIDTH = 1.5
#: A tail that no other term takes over from stays this wide, in ranges, so that it cannot round to 0 inside one.
_LONE_WIDTH = 1 / 16
#: An edge narrower than this, in ranges, is vertical.
_VERTICAL = 1e-5
#: The least weight of a rule, so that it goes on firing, and the least height of a lower function.
_LEAST_WEIGHT = 0.05
#: MATLAB's lower Gaussian is defined for lags from 0.01, and at a lag of 1 a lower function has no width.
_LAGS = (0.01, 0.95)

#: By member and output: values that Sugeno consequents may take, besides those in the range.
ExtraRanges = dict[tuple[int, int], tuple[float, float]]


def _neighbours(slots: Iterable[int], places: Sequence[float]) -> Iterator[tuple[int, int]]:
    """Pairs of each slot and those at the next higher place. Slots at the same place have no order to keep."""
    ties = [list(same) for _, same in groupby(sorted(slots, key=places.__getitem__), key=places.__getitem__)]
    return (pair for earlier, later in pairwise(ties) for pair in product(earlier, later))


def shared_constants(fis: FIS, output: int) -> Orders | None:
    """The order of a Sugeno output's terms, if they are constants that rules share, such as cheap and generous.

    Where every rule has a consequent of its own, their order says nothing.
    """
    terms = fis.outputs[output].terms
    if len(terms) >= len(fis.rules) or any(term.shape != "constant" for term in terms):
        return None
    levels = np.array([term.params[0] for term in terms])
    before, after = np.array([*_neighbours(range(len(terms)), levels.tolist())], dtype=np.intp).reshape(-1, 2).T
    return Orders(before, after, _LEAST_FRACTION * (levels[after] - levels[before])) if len(before) else None


class TermConstraints:
    """Collects the constraints on the numbers that are `free`, and in `scales` the size of a typical move of each."""

    def __init__(
        self, plan: Plan, axes: list[VariableAxis], free: Mask, extra_ranges: ExtraRanges | None = None
    ) -> None:
        self._start, self._free = plan.numbers.tolist(), free
        self._samples = [chosen_sampling(each.fis.sampling).samples for each in plan.structures]
        self._lower, self._upper, self._scales = list(self._start), list(self._start), [1.0] * len(free)
        self._orders: list[tuple[int, int, float]] = []
        self._reaches: list[tuple[int, float, int, int, float]] = []
        covers = [Cover(each.fis, missed_terms(plan, at)) for at, each in enumerate(plan.structures)]
        for axis in axes:
            fis = plan.structures[axis.member].fis
            if not any(free[each.slots].any() or free[each.lower].any() for each in axis.outlines):
                continue
            if axis.is_output and fis.type == "sugeno":
                self._consequents(axis, fis, (extra_ranges or {}).get((axis.member, axis.position), ()))
            elif axis.span > 0:
                self._terms(axis, covers[axis.member])
        for member in range(len(covers)):
            for slot in weight_slots(plan, member):
                self._allow(slot, _LEAST_WEIGHT, 1, 0.5)
        self.scales = np.array(self._scales)

    def constraints(self, mirror: Mirror | None = None) -> Constraints:
        """With a `mirror`, each slot also takes on the constraints of its image."""
        start = np.array(self._start)
        lower, upper = np.where(self._free, [self._lower, self._upper], start)
        before, after, margins = np.reshape(self._orders, (-1, 3)).T
        before, after = before.astype(np.intp), after.astype(np.intp)
        widths, powers, near, far, factors = np.reshape(self._reaches, (-1, 5)).T
        reaches = Reaches(widths.astype(np.intp), powers, near.astype(np.intp), far.astype(np.intp), factors)
        if mirror:
            image, signs = mirror.image, mirror.signs
            moves = np.sort(signs * (np.array([lower, upper]) - start)[:, image], axis=0)
            lower, upper = np.maximum(lower, start + moves[0]), np.minimum(upper, start + moves[1])
            # An order between two places holds the other way round between their images.
            both = (signs[before] < 0) & (signs[after] < 0) & (start[image[before]] >= start[image[after]])
            before, after = np.append(before, image[after[both]]), np.append(after, image[before[both]])
            margins = np.minimum(np.append(margins, margins[both]), 0.999 * (start[after] - start[before]))
        # Rounding must not put the start outside.
        margins = np.where(start[before] + margins <= start[after], margins, 0.0)
        return Constraints(start, lower, upper, Orders(before, after, margins), reaches)

    def _allow(self, slot: int, low: float, high: float, scale: float) -> None:
        """Set a number's bounds, which always hold its start, and the size of its typical move."""
        value = self._start[slot]
        self._lower[slot], self._upper[slot], self._scales[slot] = min(low, value), max(high, value), scale

    def _stop(self, slot: int, side: int, place: float) -> None:
        """Let a number go no further toward this side than this place, or than where it starts."""
        if side == LEFT:
            self._lower[slot] = min(max(self._lower[slot], place), self._start[slot])
        else:
            self._upper[slot] = max(min(self._upper[slot], place), self._start[slot])

    def _hold(self, slots: Iterable[int | None]) -> None:
        """Keep these numbers as they are."""
        for slot in slots:
            if slot is not None:
                self._lower[slot] = self._upper[slot] = self._start[slot]

    def _order(self, one: int, other: int, side: int = RIGHT, least: float = 0.0) -> None:
        """Keep the slot `other` on this side of the slot `one`, if it starts there."""
        before, after = (one, other)[::side]
        if before != after and (distance := self._start[after] - self._start[before]) >= 0:
            self._orders.append((before, after, min(max(_LEAST_FRACTION * distance, least), 0.999 * distance)))

    def _chain(self, slots: Iterable[int | None]) -> None:
        """Keep these numbers in the order in which they start."""
        for pair in _neighbours({slot for slot in slots if slot is not None}, self._start):
            self._order(*pair)

    def _consequents(self, axis: VariableAxis, fis: FIS, extra_range: Iterable[float]) -> None:
        """Constrain a Sugeno output's terms. Its constants may reach its range and the `extra_range` values."""
        levels = [each.centre for each in axis.outlines if each.term.shape == "constant"]
        values = [*axis.variable.range, *levels, *extra_range]
        low, high = min(values), max(values)
        span = high - low or 1.0
        for outline in axis.outlines:
            if outline.term.shape == "constant":
                self._allow(outline.slots[0], low, high, span / min(len(axis.outlines), 4))
                continue
            for slot, (first, last) in zip(outline.slots, (each.range for each in fis.inputs), strict=False):
                unit = span / (last - first) if last > first else 0.0
                self._allow(slot, self._start[slot] - 2 * unit, self._start[slot] + 2 * unit, unit / 4)
            # The space bounds a line's height at the middle of the inputs' ranges, and not its constant.
            self._allow(outline.slots[-1], -np.inf, np.inf, span / 4)
        if orders := shared_constants(fis, axis.position):
            first = axis.outlines[0].slots[0]
            self._orders += zip(first + orders.before, first + orders.after, orders.margins, strict=True)

    def _terms(self, axis: VariableAxis, cover: Cover) -> None:
        """Constrain the terms of an input or of a Mamdani output."""
        ranked = sorted((pair for pair in enumerate(axis.outlines) if pair[1].edges), key=lambda pair: pair[1].centre)
        for _, outline in ranked:
            self._shape(axis, outline)
        self._chain(edge.top for _, each in ranked for edge in each.edges.values())
        for side in (LEFT, RIGHT):
            edges = [each.edges[side] for _, each in ranked if side in each.edges]
            self._chain(edge.foot for edge in edges)
            if any(edge.top is None for edge in edges):
                self._chain((each.edges.get(side) or each.edges[-side]).anchor for _, each in ranked)
        for number, outline in ranked:
            if (axis.is_output, axis.position, number) in cover.negated:
                self._keep_negation(outline)
        if axis.is_output:
            for _, outline in ranked:
                self._keep_sampled(axis, outline)
            return
        used = [pair for pair in ranked if cover.is_used(axis.position, pair[0])]
        for side in (LEFT, RIGHT):
            onward = used[::side]
            for at, (_, outline) in enumerate(onward):
                if side not in outline.edges:
                    continue
                if outline.edges[side].width is None:
                    self._keep_overlap(axis, cover, onward[at:], side)
                else:
                    self._keep_reach(axis, cover, onward[at:], side)

    def _shape(self, axis: VariableAxis, outline: Outline) -> None:
        """Constrain one term, without regard to its neighbours."""
        span, start, scale = axis.span, self._start, axis.span / max(len(axis.outlines), 3)
        for slot, role in zip(outline.slots, SHAPES[outline.term.shape].params.values(), strict=True):
            value = start[slot]
            if role is Role.POSITION:
                move = _FOOT_MOVE * span
                self._allow(slot, value - move, value + move, scale)
            elif value:
                # A width may double, or grow to half the range: any wider, and the term would hold everywhere.
                ratios = {
                    Role.WIDTH: (_LEAST_FRACTION, max(2, span / 2 / abs(value))),
                    Role.SLOPE: (min(0.5, 2 * _SIGMOID_WIDTH / span / abs(value)), 1 / _LEAST_FRACTION),
                    Role.EXPONENT: (0.25, 4),
                }[role]
                self._allow(slot, *sorted(value * ratio for ratio in ratios), abs(value) / 2)  # type: ignore[call-arg]
        for side, edge in outline.edges.items():
            overhang = 0.0 if axis.is_output or edge.width is None else _OVERHANG * span
            for way, end in axis.ends.items():
                self._stop(edge.anchor, way, start[edge.anchor] + way * _TOP_MOVE * span)
                self._stop(edge.anchor, way, start[end] + way * overhang)
            if edge.width is None:
                self._order(edge.anchor, edge.foot, side)  # type: ignore[arg-type]
        for side, edge in outline.edges.items():
            run = np.inf if edge.foot is None or edge.top is None else side * (start[edge.foot] - start[edge.top])
            if run < 0:  # corners drawn crossed
                self._hold(outline.slots)
            if run <= _VERTICAL * span or axis.is_shoulder(outline, side):
                self._hold(edge)
        if len(outline.edges) == 2:
            left, right = (outline.edges[side].anchor for side in (LEFT, RIGHT))
            self._order(left, right)
            if start[left] > start[right] and outline.edges[LEFT].width is None:
                self._hold(outline.slots)
        if outline.lower:
            self._allow(outline.lower[0], _LEAST_WEIGHT, 1, 0.5)
            for slot in outline.lower[1:]:
                self._allow(slot, *_LAGS, 0.5)

    def _keep_negation(self, outline: Outline) -> None:
        """NOT is 0 where a term is 1, or for type-2 where its lower function is. So that stretch may not grow."""
        start = self._start
        for side, edge in outline.edges.items():
            self._stop(edge.anchor, side, start[edge.anchor])
        if outline.lower:
            self._stop(outline.lower[0], RIGHT, 1 - _LEAST_WEIGHT)
        # A steeper sigmoid, or a wider or squarer bell, rounds to 1 over a longer stretch.
        roles = SHAPES[outline.term.shape].params.values()
        for slot, role in zip(outline.slots, roles, strict=True):
            if role is Role.SLOPE or (role is not Role.POSITION and Role.EXPONENT in roles):
                self._stop(slot, RIGHT if start[slot] > 0 else LEFT, start[slot])

    def _least_width(self, edge: Edge, least: float) -> None:
        """Keep a tail at least this wide."""
        assert edge.width is not None
        sign = 1 if self._start[edge.width] > 0 else -1
        if edge.top is None:
            self._stop(edge.width, sign, sign * _SIGMOID_WIDTH / least)
        else:
            self._stop(edge.width, -sign, sign * least)

    def _keep_sampled(self, axis: VariableAxis, outline: Outline) -> None:
        """Keep an output term wide enough, and far enough inside the range, to hold a sample."""
        spacing, start = axis.span / (self._samples[axis.member] - 1), self._start
        feet = [edge.foot for edge in outline.edges.values() if edge.foot is not None and edge.width is None]
        if len(feet) == 2:
            self._order(feet[0], feet[1], least=2 * spacing)
            if start[feet[1]] - start[feet[0]] < 1.5 * spacing:
                self._hold(outline.slots)
        for side, edge in outline.edges.items():
            if edge.width is not None:
                is_outside = min(axis.inside(start[edge.anchor], way) for way in axis.ends) < 0
                self._least_width(edge, np.inf if is_outside and edge.top is not None else spacing)
            elif edge.foot is not None:
                self._stop(edge.foot, -side, start[axis.ends[-side]] + side * 1.5 * spacing)

    def _keep_overlap(self, axis: VariableAxis, cover: Cover, onward: list[tuple[int, Outline]], side: int) -> None:
        """Keep a foot overlapping a term that can take over, or else let it move only outward.

        `onward` has this term and then those beyond it on this side, each with its number.
        """
        (number, outline), *beyond = onward
        start, edge = self._start, outline.edges[side]
        foot = edge.foot
        assert foot is not None
        for successor, other in beyond:
            facing, far = other.edges.get(-side), other.edges.get(side)
            if not facing or facing.foot is None or facing.width is not None:
                continue
            overlap, run = (side * (start[foot] - start[slot]) for slot in (facing.foot, edge.anchor))
            goes_further = not far or side * (start[far.foot] - start[foot]) >= 0
            if overlap > SAME_PLACE * run and goes_further and cover.takes_over(axis.position, successor, number):
                return self._order(facing.foot, foot, side)
        if cover.is_needed(axis.position, number) or not beyond:
            self._stop(foot, -side, start[foot])

    def _keep_reach(self, axis: VariableAxis, cover: Cover, onward: list[tuple[int, Outline]], side: int) -> None:
        """Keep a tail reaching halfway to the next term, or the last tail to the end of the range."""
        (number, outline), *beyond = onward
        start, edge = self._start, outline.edges[side]
        assert edge.width is not None
        target, share = axis.ends[side], 1.0
        if beyond:
            successor, other = beyond[0]
            target, share = (other.edges.get(-side) or other.edges[side]).anchor, 0.5
            if not cover.takes_over(axis.position, successor, number):
                self._least_width(edge, _LONE_WIDTH * axis.span)
        if not start[edge.width] or self._lower[edge.width] == self._upper[edge.width]:
            return
        power, unit = (-1.0, _SIGMOID_WIDTH) if edge.top is None else (1.0, 1.0)
        size, distance = abs(start[edge.width]) ** power, side * (start[target] - start[edge.anchor])
        if self._free[edge.width]:
            factor = min(share / _REACH / unit, 0.999 * size / distance if distance > 0 else np.inf)
            self._reaches.append((edge.width, power, *(edge.anchor, target)[::side], factor))  # type: ignore[arg-type]
        else:  # it cannot widen, so it may not go far
            self._stop(edge.anchor, -side, start[edge.anchor] - side * _REACH * unit * size)
