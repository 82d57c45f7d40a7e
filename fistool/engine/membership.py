"""The first stage: the degree to which each value belongs to each term, and to each literal."""

from typing import Any

import numpy as np

from fistool.data.frames import numeric
from fistool.engine.arrays import CACHED_CELLS, aligned, call_user, combiner
from fistool.engine.plan import ConditionStep, Side, TermGroup, require_lower
from fistool.errors import ModelError, excerpt
from fistool.model import FIS, Array, Clause, Term, shapes
from fistool.model.operators import MODIFIERS
from fistool.model.shapes import CONSEQUENTS, EVERY_SHAPE, on_arrays


def lower_term(term: Term) -> Term:
    """A type-2 term's lower membership function, before its scale is applied."""
    require_lower(term)
    shape, params = EVERY_SHAPE[term.shape].lower(*term.params, *term.lower_lag)  # type: ignore[misc]
    is_even_bell = shape == "gauss2mf" and params[:2] == params[2:]
    return Term(term.name, "gaussmf", params[:2]) if is_even_bell else Term(term.name, shape, params)


def membership(fis: FIS, term: Term, x: Any, *, lower: bool = False) -> Array:
    """The degrees of x, of any shape, in one of the system's terms. `lower` is for type-2 terms."""
    if not isinstance(term, Term):
        raise ModelError(f"expected a Term, such as fis.inputs[0].terms[0], found {excerpt(term)}")
    if term.shape in CONSEQUENTS:
        raise ModelError(f"term {excerpt(term.name)} is a Sugeno consequent, which has no membership function")
    if lower and term.lower_scale:
        return term.lower_scale * membership(fis, lower_term(term), x)
    points = np.ma.filled(numeric(x, "x").astype(float), np.nan)
    with np.errstate(all="ignore"):
        degrees = _degrees(fis, term.shape, points.ravel(), term.params)
    return np.where(np.isnan(points), np.nan, term.height * degrees.reshape(points.shape))


def _degrees(fis: FIS, shape: str, x: Array, params: Any) -> Array:
    if shape in EVERY_SHAPE:
        return EVERY_SHAPE[shape].degrees(x, *params)
    if shape == shapes.POLYLINE:
        return shapes.degrees(x, params)
    return call_user(fis, shape, x.shape, x, params)


def _reach(columns: Array) -> list[tuple[float, float]]:
    """Each input's least and greatest value."""
    least, greatest = columns.min(axis=1, initial=np.inf), columns.max(axis=1, initial=-np.inf)
    return list(zip(least.tolist(), greatest.tolist(), strict=True))


class TermBank:
    """One side's terms with their parameters: the upper functions, or for type-2 the `lower` ones."""

    def __init__(self, fis: FIS, side: Side, numbers: Array, lower: bool = False) -> None:
        self._fis, self.count, self.groups, self.params = fis, side.term_count, side.groups, numbers[side.params]
        #: (terms, 1): the terms' heights, or those of their lower functions.
        self.scales: Array | None = numbers[side.heights, None] if side.heights.stop else None
        if lower and self.count:
            settings = numbers[side.lower].reshape(-1, 3)
            self.groups, self.scales = [], settings[:, :1]
            blocks: list[Any] = []
            for group in side.groups:
                shape, params = EVERY_SHAPE[group.shape].lower(*self.params[group.slots], *settings[group.rows, 1:].T)  # type: ignore[misc]
                slots = sum(map(len, blocks)) + np.arange(len(params) * len(group.rows)).reshape(len(params), -1)
                self.groups.append(TermGroup(shape, group.rows, group.inputs, slots))
                blocks += params
            self.params = np.concatenate(blocks)

    def degrees(self, columns: Array, params: Array | None = None) -> Array:
        """(terms, rows) from (inputs, rows), with other parameters if given. Silence np.errstate around it."""
        params = self.params if params is None else params
        degrees = aligned(self.count, columns.shape[1])
        step = max(1, CACHED_CELLS // max(1, columns.shape[1]))
        for group in self.groups:
            shape, rows, inputs, slots = group
            values = params[slots]
            if group.broadcasts:
                for start in range(0, len(rows), step):
                    some = slice(start, start + step)
                    at = inputs[some]
                    x = columns[at[0]] if at[0] == at[-1] else columns.take(at, axis=0)
                    degrees[rows[some]] = EVERY_SHAPE[shape].degrees(x, *values[:, some, None])
                continue
            # A call has a fixed cost, and most terms miss a single row or a stretch of a smooth signal.
            reach = _reach(columns) if shape in EVERY_SHAPE and EVERY_SHAPE[shape].bounded else None
            for row, at, own in zip(rows.tolist(), inputs.tolist(), values.T.tolist(), strict=True):
                missed = reach and (reach[at][1] < own[0] or reach[at][0] > own[-1])
                degrees[row] = 0 if missed else _degrees(self._fis, shape, columns[at], own)
        if self.scales is not None:
            degrees *= self.scales
        return degrees


def term_banks(fis: FIS, side: Side, numbers: Array) -> list[TermBank]:
    """One bank, or the upper and the lower for type-2. Each stage after this has as many *bounds*."""
    return [TermBank(fis, side, numbers, lower) for lower in (False, True)[: 1 + fis.is_type2]]


def literal_degrees(side: Side, bounds: list[Array], fis: FIS | None = None) -> list[Array]:
    """(literals, rows) from (terms, rows), for each bound. NOT takes its degree from the opposite bound.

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


def modified(degrees: Array, meaning: Clause) -> Array:
    """Degrees after a clause's hedge and NOT."""
    if meaning.power != 1:
        degrees = degrees**meaning.power
    return 1 - degrees if meaning.negated else degrees
