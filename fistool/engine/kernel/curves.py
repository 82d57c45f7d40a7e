"""Terms as tables of points: an output's sampled sets, and an input's point lists."""

import numpy as np

from fistool.engine.membership import TermBank, literal_degrees, term_banks
from fistool.engine.plan import Side
from fistool.model import FIS, Array, polylines
from fistool.model.formula import on_arrays
from fistool.model.shapes import EVERY_SHAPE


def sampled_sets(fis: FIS, side: Side, numbers: Array, points: Array) -> list[Array]:
    """(literals, samples) for each bound. A formula takes all the terms of its shape at once."""
    bounds = []
    with np.errstate(all="ignore"):
        for bank in term_banks(fis, side, numbers):
            degrees = np.empty((bank.count, len(points)))
            for group in bank.groups:
                if group.shape == polylines.POLYLINE:
                    degrees[group.rows] = [polylines.degrees(points, own) for own in bank.params[group.slots.T]]
                    continue
                shape = EVERY_SHAPE[group.shape]
                degrees[group.rows] = on_arrays(shape.formula, ("x", *shape.params))(
                    points, *bank.params[group.slots, None]
                )
            bounds.append(degrees if bank.scales is None else degrees * bank.scales)
        return literal_degrees(side, bounds)


def set_spans(curves: Array, trimmed: bool) -> tuple[np.ndarray, Array]:
    """Where each curve is above 0, and the curves end to end: `trimmed` to those spans, or whole and of one size."""
    above, samples = curves != 0, curves.shape[1]
    spans = np.empty((3, len(curves)), dtype=np.intp)
    spans[0] = first = above.argmax(axis=1)
    spans[1] = count = (samples - above[:, ::-1].argmax(axis=1) - first) * above.any(axis=1)
    if not trimmed:
        spans[2] = np.arange(0, curves.size, samples) + first
        return spans.T, curves.ravel()
    spans[2] = np.cumsum(count) - count
    kept = np.concatenate(
        [curve[start : start + size] for curve, start, size in zip(curves, first, count, strict=True)]
    )
    return spans.T, kept if len(kept) else np.zeros(1)  # C has no empty array


def polyline_tables(bank: TermBank) -> dict[str, np.ndarray]:
    """The point lists' points end to end, and for each list its place, its input, and its first and last point."""
    terms: list[tuple[int, ...]] = []
    slots: list[int] = []
    for group in bank.groups:
        if group.shape == polylines.POLYLINE:
            for row, owner, own in zip(group.rows, group.inputs, group.slots.T, strict=True):
                terms.append((row, owner, len(slots) // 2, (len(slots) + len(own)) // 2 - 1))
                slots.extend(own)
    return {"polylines": np.array(terms), "points": bank.params[slots].reshape(-1, 2)} if terms else {}
