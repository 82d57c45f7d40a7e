"""The first stage: the degree to which each value belongs to each term."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from fistool.data.rows import numeric
from fistool.engine.arrays import CACHED_CELLS, Indices
from fistool.engine.functions import call_user
from fistool.errors import ModelError, excerpt
from fistool.model import FIS, Array, Term
from fistool.model.shapes import CONSEQUENTS, SHAPES


def lower_term(term: Term) -> Term:
    """A type-2 term's lower membership function, before its scale is applied."""
    lower = SHAPES[term.shape].lower if term.shape in SHAPES else None
    if lower is None or term.lower_lag is None:
        known = ", ".join(name for name, shape in SHAPES.items() if shape.lower)
        raise ModelError(
            f"term {excerpt(term.name)}: MATLAB's lower membership function for {term.shape} is not known;"
            f" type-2 systems evaluate with {known}"
        )
    return Term(term.name, *lower(*term.params, *term.lower_lag))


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
    return np.where(np.isnan(points), np.nan, degrees.reshape(points.shape))


def _degrees(fis: FIS, shape: str, x: Array, params: Any) -> Array:
    if shape in SHAPES:
        return SHAPES[shape].degrees(x, *params)
    return call_user(fis, shape, x.shape, x, params)


def _reach(columns: Array) -> list[tuple[float, float]]:
    """Each input's least and greatest value."""
    least, greatest = columns.min(axis=1, initial=np.inf), columns.max(axis=1, initial=-np.inf)
    return list(zip(least.tolist(), greatest.tolist(), strict=True))


class TermGroup(NamedTuple):
    """Terms of one shape. `slots[p, t]` is where parameter p of term t stands in the flat parameters."""

    shape: str
    rows: Indices
    inputs: Indices
    slots: Indices

    @property
    def broadcasts(self) -> bool:
        return self.shape in SHAPES and SHAPES[self.shape].broadcasts


class TermBank:
    """All the input terms, input by input, with their parameters in one flat array."""

    def __init__(self, fis: FIS, lower: bool = False) -> None:
        self._fis = fis
        owned = [(at, term) for at, variable in enumerate(fis.inputs) for term in variable.terms]
        self._scales = np.array([[term.lower_scale] for _, term in owned], dtype=float) if lower else None
        terms = [lower_term(term) if lower else term for _, term in owned]
        self.count = len(terms)
        self.params: Array = np.array([value for term in terms for value in term.params])
        starts = np.cumsum([0] + [len(term.params) for term in terms])
        inputs = np.array([at for at, _ in owned], dtype=np.intp)
        alike: dict[tuple[str, int], list[int]] = defaultdict(list)
        for row, term in enumerate(terms):
            alike[term.shape, len(term.params)].append(row)
        self.groups = [
            TermGroup(shape, np.array(rows), inputs[rows], starts[rows] + np.arange(size)[:, None])
            for (shape, size), rows in alike.items()
        ]

    def degrees(self, columns: Array, params: Array | None = None) -> Array:
        """(terms, rows) from (inputs, rows), with other parameters if given. Silence np.errstate around it."""
        params = self.params if params is None else params
        degrees = np.empty((self.count, columns.shape[1]))
        step = max(1, CACHED_CELLS // max(1, columns.shape[1]))
        for group in self.groups:
            shape, rows, inputs, slots = group
            values = params[slots]
            if group.broadcasts:
                for start in range(0, len(rows), step):
                    some = slice(start, start + step)
                    at = inputs[some]
                    x = columns[at[0]] if at[0] == at[-1] else columns.take(at, axis=0)
                    degrees[rows[some]] = SHAPES[shape].degrees(x, *values[:, some, None])
                continue
            # A call has a fixed cost, and most terms miss a single row or a stretch of a smooth signal.
            reach = _reach(columns) if shape in SHAPES and SHAPES[shape].bounded else None
            for row, at, own in zip(rows.tolist(), inputs.tolist(), values.T.tolist(), strict=True):
                missed = reach and (reach[at][1] < own[0] or reach[at][0] > own[-1])
                degrees[row] = 0 if missed else _degrees(self._fis, shape, columns[at], own)
        if self._scales is not None:
            degrees *= self._scales
        return degrees
