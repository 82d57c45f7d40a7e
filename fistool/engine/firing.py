"""The first two stages of inference: each term's degree of membership, and then each rule's firing strength.

Rules that start with the same clauses share the work, so the antecedents form a prefix tree with a level per input.
Its leaves are the *nodes*; every rule points at one, and the outputs are computed from the nodes directly.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fistool.data.frames import numeric
from fistool.engine.arrays import CACHED_CELLS, Indices, Mask, aligned, call_user, combiner, pick, selection
from fistool.engine.plan import ConditionStep, Side, Structure, TermGroup, require_lower
from fistool.errors import ModelError, excerpt, suggestion
from fistool.model import FIS, Array, Clause, Term
from fistool.model.operators import MODIFIERS, OPERATORS, Combine
from fistool.model.shapes import CONSEQUENTS, EVERY_SHAPE, POLYLINE, SHAPES, on_arrays, polyline_degrees

#: From a shape's name to machine code for its degrees, which `compile` uses in place of scikit-fuzzy.
ShapeLoops = Callable[..., Callable[..., None]]


def lower_term(term: Term) -> Term:
    """A type-2 term's lower membership function, before its scale is applied."""
    require_lower(term)
    shape, params = EVERY_SHAPE[term.shape].lower(*term.params, *term.lower_lag)  # type: ignore[misc]
    is_even_bell = shape == "gauss2mf" and params[:2] == params[2:]
    return Term(term.name, "gaussmf", params[:2]) if is_even_bell else Term(term.name, shape, params)


def membership(fis: Any = None, term: Any = None, x: Any = None, *, lower: bool = False) -> Array:
    """The degrees of x, of any shape, in a term: `membership(term, x)`. `lower` is for type-2 terms.

    A user-defined shape needs the system that has its function: `membership(fis, term, x)`.
    """
    if isinstance(fis, Term) or (fis is not None and x is None):  # no system was given
        fis, term, x = None, fis, x if term is None else term
    if not isinstance(term, Term):
        raise ModelError(f"expected a Term, such as fis.inputs[0].terms[0], found {excerpt(term)}")
    if term.shape in CONSEQUENTS:
        raise ModelError(f"term {excerpt(term.name)} is a Sugeno consequent, which has no membership function")
    if fis is None and term.shape not in (*EVERY_SHAPE, POLYLINE):
        unknown = f"{excerpt(term.shape)} is no built-in shape{suggestion(term.shape, EVERY_SHAPE)}"
        raise ModelError(f"{unknown}: for a shape of your own, give its system first, as in membership(fis, term, x)")
    if lower and term.lower_scale:
        return term.lower_scale * membership(fis, lower_term(term), x)
    points = np.ma.filled(numeric(x, "x").astype(float), np.nan)
    with np.errstate(all="ignore"):
        degrees = _degrees(fis, term.shape, points.ravel(), term.params)
    return np.where(np.isnan(points), np.nan, term.height * degrees.reshape(points.shape))


def _degrees(fis: FIS, shape: str, x: Array, params: Any) -> Array:
    if shape in EVERY_SHAPE:
        return EVERY_SHAPE[shape].degrees(x, *params)
    if shape == POLYLINE:
        return polyline_degrees(x, params)
    return call_user(fis, shape, x.shape, x, params)


def _extents(columns: Array) -> list[tuple[float, float]]:
    """Each input's least and greatest value."""
    least, greatest = columns.min(axis=1, initial=np.inf), columns.max(axis=1, initial=-np.inf)
    return list(zip(least.tolist(), greatest.tolist(), strict=True))


class TermBank:
    """One side's terms with their parameters: the upper functions, or for type-2 the `lower` ones."""

    def __init__(
        self, fis: FIS, side: Side, numbers: Array, lower: bool = False, loops: ShapeLoops | None = None
    ) -> None:
        self._fis, self.loops = fis, loops
        self.count, self.groups, self.params = side.term_count, side.groups, numbers[side.params]
        #: (terms, 1): the terms' heights, or those of their lower functions.
        self.scales: Array | None = numbers[side.heights, None] if side.heights.stop else None
        if lower and self.count:
            settings = numbers[side.lower].reshape(-1, 3)  # each term's scale, left lag and right lag
            self.groups, self.scales = [], settings[:, :1]
            blocks: list[Any] = []
            for group in side.groups:
                shape, params = EVERY_SHAPE[group.shape].lower(*self.params[group.slots], *settings[group.rows, 1:].T)  # type: ignore[misc]
                slots = sum(map(len, blocks)) + np.arange(len(params) * len(group.rows)).reshape(len(params), -1)
                self.groups.append(TermGroup(shape, group.rows, group.inputs, slots))
                blocks += params
            self.params = np.concatenate(blocks)

    def degrees(self, columns: Array, params: Array | None = None) -> Array:
        """The degrees (terms, rows) of (inputs, rows), for other `params` if given. The caller silences warnings."""
        params = self.params if params is None else params
        degrees = aligned(self.count, columns.shape[1])
        step = max(1, CACHED_CELLS // max(1, columns.shape[1]))
        for group in self.groups:
            shape, rows, inputs, slots = group
            values = params[slots]
            if self.loops and shape in EVERY_SHAPE:
                self.loops(shape)(degrees, rows, columns, inputs, np.ascontiguousarray(values))
                continue
            if group.broadcasts:
                for start in range(0, len(rows), step):
                    some = slice(start, start + step)
                    at = inputs[some]
                    x = columns[at[0]] if at[0] == at[-1] else columns.take(at, axis=0)
                    degrees[rows[some]] = EVERY_SHAPE[shape].degrees(x, *values[:, some, None])
                continue
            # A call has a fixed cost, and most terms miss a single row or a stretch of a smooth signal.
            extents = _extents(columns) if shape in EVERY_SHAPE and EVERY_SHAPE[shape].bounded else None
            for row, at, own in zip(rows.tolist(), inputs.tolist(), values.T.tolist(), strict=True):
                missed = extents and (extents[at][1] < own[0] or extents[at][0] > own[-1])
                degrees[row] = 0 if missed else _degrees(self._fis, shape, columns[at], own)
        if self.scales is not None:
            degrees *= self.scales
        return degrees


def term_banks(fis: FIS, side: Side, numbers: Array, loops: ShapeLoops | None = None) -> list[TermBank]:
    """One bank, or the upper and the lower for type-2. The later stages call these the *bounds*."""
    upper = TermBank(fis, side, numbers, loops=loops)
    return [upper, TermBank(fis, side, numbers, lower=True, loops=loops)] if fis.is_type2 else [upper]


def literal_degrees(side: Side, bounds: list[Array], fis: FIS | None = None) -> list[Array]:
    """The literals' degrees from the terms', for each bound. NOT takes its degree from the opposite bound.

    Compound conditions need the system, for its operators.
    """
    if not side.derived:
        return bounds
    found = [aligned(side.term_count + len(side.derived), degrees.shape[1]) for degrees in bounds]
    for literals, degrees in zip(found, bounds, strict=True):
        literals[: side.term_count] = degrees
    pairs = list(zip(found, reversed(found), strict=True))
    for row, literal in enumerate(side.derived, side.term_count):
        for literals, opposite in pairs:
            if isinstance(literal, Clause):
                literals[row] = modified((opposite if literal.negated else literals)[literal.term], literal)
            elif isinstance(literal, ConditionStep):
                source = opposite if literal.operation == "not" else literals
                literals[row] = _operation(literal.operation, fis)(*(source[each] for each in literal.operands))
            else:
                literals[row] = literal
    return found


def _operation(name: str, fis: FIS | None) -> Any:
    if name in MODIFIERS:
        return on_arrays(MODIFIERS[name].formula, ("a",))
    if fis is None:
        cause = "this cannot be done for a rule with a compound condition"
        raise ModelError(cause, advice="try {fis.with_plain_rules()}")
    return combiner(fis, getattr(fis, f"{name}_method", name))


def modified(degrees: Array, clause: Clause) -> Array:
    """Degrees after a clause's hedge and NOT."""
    if clause.power != 1:
        degrees = degrees**clause.power
    return 1 - degrees if clause.negated else degrees


#: Gathering a wanted pair of a node and a literal costs this many times as much as one pair when all are combined.
_GATHERING_COST = 2.5


def connectives(structure: Structure) -> Iterator[tuple[Mask, str, Indices]]:
    """For AND and for OR, if any rule has it: those rules, the operator, and the literals that they combine.

    An input that all of them leave out takes no part.
    """
    fis, side = structure.fis, structure.inputs
    is_clause = np.array([True] * side.term_count + [not isinstance(each, float) for each in side.derived])
    for chosen, method in ((~structure.is_or, fis.and_method), (structure.is_or, fis.or_method)):
        if chosen.any():
            literals = side.literal_of[chosen]
            used = is_clause[literals].any(axis=0)
            yield chosen, method, literals[:, used] if used.any() else literals[:, :1]


class _Level(NamedTuple):
    """One input's level of the prefix tree: each node is a node of the level before, combined with a literal."""

    literals: slice | Indices
    parents: slice | Indices | None  # None pairs every node so far with every literal


class _RuleGroup:
    """The antecedents of the rules that share a connective."""

    def __init__(self, literals: Indices, combine: Combine) -> None:
        self._combine = combine
        columns = literals.T
        first, node = np.unique(columns[0], return_inverse=True)
        self._first = selection(first)
        self._levels: list[_Level] = []
        #: The number of nodes on the last level, and on the widest.
        self.count = self.widest = len(first)
        #: How many numbers a row takes, over all the levels.
        self.cells = 0
        for column in columns[1:]:
            used, choice = np.unique(column, return_inverse=True)
            node = node * len(used) + choice  # each rule's place among all pairs of a node so far and a literal
            pairs, gathered = np.unique(node, return_inverse=True)
            if self.count * len(used) <= math.ceil(_GATHERING_COST * len(pairs)):
                self._levels.append(_Level(selection(used), None))
                self.count *= len(used)
            else:
                self._levels.append(_Level(selection(used[pairs % len(used)]), selection(pairs // len(used))))
                self.count, node = len(pairs), gathered
            self.widest = max(self.widest, self.count)
            self.cells += self.count * (1 if self._levels[-1].parents is None else 2)
        self.node_of_rule: Indices = node
        self._gathers = not all(isinstance(level.literals, slice) for level in self._levels)
        ends_in_products = combine is np.multiply and self._levels and self._levels[-1].parents is None
        self.last_literals = len(used) if ends_in_products else 0

    def factors(self, literals: Array) -> list[Array]:
        return [self.nodes(literals, depth=-1), pick(literals, self._levels[-1].literals)]

    def nodes(self, literals: Array, depth: int | None = None) -> Array:
        if self._gathers:
            literals = np.ascontiguousarray(literals)  # or take() makes this copy at every level
        nodes = pick(literals, self._first)
        for level in self._levels[:depth]:
            degrees = pick(literals, level.literals)
            if level.parents is None:
                pairs = aligned(len(nodes), *degrees.shape)
                nodes = self._combine(nodes[:, None], degrees, out=pairs).reshape(-1, literals.shape[1])
            else:
                nodes = pick(nodes, level.parents)
                result = aligned(*nodes.shape) if isinstance(level.parents, slice) else nodes
                nodes = self._combine(nodes, degrees, out=result)
        return nodes


class Firing:
    """From the literals' degrees to the rules' strengths."""

    def __init__(self, structure: Structure, numbers: Array) -> None:
        self.weights: Array = numbers[structure.weights]
        self.is_or, self.literal_of = structure.is_or, structure.inputs.literal_of
        self.node_of_rule: Indices = np.empty(len(self.is_or), dtype=np.intp)
        self._groups: list[_RuleGroup] = []
        self.count = 0
        for chosen, method, literals in connectives(structure):
            group = _RuleGroup(literals, combiner(structure.fis, method))
            self.node_of_rule[chosen] = self.count + group.node_of_rule
            self.count += group.count
            self._groups.append(group)
        self.widest = max([self.count, *(group.widest for group in self._groups)])
        self.cells = sum(group.cells for group in self._groups)
        #: If the nodes are all the products of some shorter antecedents and a last literal: how many such literals.
        self.last_literals = self._groups[0].last_literals if len(self._groups) == 1 else 0

    def nodes(self, literals: Array) -> Array:
        """(nodes, rows): the strength of each distinct antecedent, before rule weights. Do not change it."""
        nodes = [group.nodes(literals) for group in self._groups]
        return nodes[0] if len(nodes) == 1 else np.concatenate(nodes)

    def factors(self, literals: Array) -> list[Array]:
        """Where there are `last_literals`: the shorter antecedents and the last literals, not yet multiplied."""
        return self._groups[0].factors(literals)

    def strengths(self, literals: Array) -> Array:
        """The firing strengths, (rules, rows), with the rules' weights."""
        strengths = self.nodes(literals).take(self.node_of_rule, axis=0)
        strengths *= self.weights[:, None]
        return strengths


def is_radial(structure: Structure) -> bool:
    """Whether every rule multiplies one plain Gaussian per input, and few rules share a term."""
    fis, side = structure.fis, structure.inputs
    multiplies = fis.and_method in OPERATORS and OPERATORS[fis.and_method].ufunc is np.multiply
    plain = not (fis.is_type2 or side.derived or structure.is_or.any() or side.heights.stop)
    gaussian = {group.shape for group in side.groups} == {"gaussmf"}
    return multiplies and plain and gaussian and 2 * len(fis.rules) <= side.term_count


class RadialFiring:
    """Both stages at once for the systems that clustering builds, which `is_radial` recognises.

    A product of Gaussians is one Gaussian of a distance, so a rule needs one exponential and not one per input.
    """

    def __init__(self, bank: TermBank, firing: Firing) -> None:
        term_of_node = np.zeros((firing.count, firing.literal_of.shape[1]), dtype=np.intp)
        term_of_node[firing.node_of_rule] = firing.literal_of
        # Both are (inputs, nodes, 1).
        self._widths, self._centres = bank.params.reshape(-1, 2)[term_of_node, :, None].transpose(2, 1, 0, 3)
        self._loops = bank.loops

    def nodes(self, columns: Array) -> Array:
        """What `Firing.nodes` gives, straight from (inputs, rows)."""
        if self._loops:  # each input's term adds its logarithm to its node's
            inputs, nodes = np.indices(self._centres.shape[:2]).reshape(2, -1)
            params = np.array([self._widths.ravel(), self._centres.ravel()])
            logs = np.zeros((self._centres.shape[1], columns.shape[1]))
            self._loops("gaussmf", adds_logs=True)(logs, nodes, np.ascontiguousarray(columns), inputs, params)
            return np.exp(logs, out=logs)
        squares = np.zeros((self._centres.shape[1], columns.shape[1]))
        offsets = aligned(*squares.shape)
        for column, centres, widths in zip(columns, self._centres, self._widths, strict=True):
            np.subtract(column, centres, out=offsets)
            offsets /= widths
            squares += np.square(offsets, out=offsets)
        return SHAPES["gaussmf"].degrees(np.sqrt(squares, out=squares), 1.0, 0.0)
