"""From a size or a tolerance to a lookup table, within the limits."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool import limits
from fistool.codegen.lookup.table import Lookup, Surface, percent
from fistool.engine.options import Options
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError, ModelError, counted, excerpt, require_count, warn
from fistool.model import System
from fistool.model.categories import require_own_codes
from fistool.model.display import short_vector

#: How many finer tables in a row may fail to lower the worst error before a tolerance is given up.
_PATIENCE = 8
#: RMS errors, as parts of a range: past the first, points off the corners are tried; past the second, we warn.
_COARSE, _UNFIT = 0.02, 0.1
#: Corners give exact values where a designer looks, so other points must lower the RMS error to this part.
_WORTH_THE_CORNERS = 0.75


def tabulate(system: System, options: Options, precision: str, table: Any, tolerance: Any) -> Lookup:
    """`table` is the points an input, or a count for each; or else `tolerance` is a part of each output's range."""
    if (table is None) == (tolerance is None):
        raise FistoolError("a lookup table takes a size or a tolerance", advice="give {table} or {tolerance}, not both")
    plan_for(system)
    require_own_codes(system.inputs, "a lookup table")
    surface = Surface(system, options, precision)
    lookup = _of_size(surface, _counts(system, table)) if tolerance is None else _within(surface, _as_part(tolerance))
    if lookup.gaps.any():
        fallback = options.fallback_text(system)
        warn(
            f"at some inputs, such as {surface.first_gap}, no rule fires for an output: the table holds {fallback}"
            " there, and blends it into the cells around",
            advice="choose a safe value with {no_rule}" if options.no_rule == "midpoint" else "",
        )
    return lookup


def _counts(system: System, table: Any) -> list[int]:
    counts = list(table) if isinstance(table, list | tuple | np.ndarray) else [table] * len(system.inputs)
    if len(counts) != len(system.inputs):
        raise FistoolError(
            f"table: expected one count, or one for each of {len(system.inputs)}, found {excerpt(table)}"
        )
    return [require_count("table", count, 2) for count in counts]


def _as_part(tolerance: Any) -> float:
    try:
        text = str(tolerance).strip()
        part = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        part = math.nan
    if not 0 < part < 1:
        raise FistoolError(
            f"tolerance: expected a part of each output's range, such as 0.01 or '1%', found {excerpt(tolerance)}"
        )
    return part


def _too_large(system: System, counts: Sequence[int]) -> str | None:
    numbers, outputs = math.prod(counts) * len(system.outputs), counted(len(system.outputs), "output")
    if numbers > limits.MAX_LOOKUP_NUMBERS:
        size = " x ".join(map(str, counts[:10])) + " x ..." * (len(counts) > 10)
        shown = f"{numbers:,}" if numbers < 10**18 else f"about 10^{math.log10(numbers):.0f}"
        return (
            f"a table of {size} points and {outputs} holds {shown} numbers,"
            f" past the limit of {limits.MAX_LOOKUP_NUMBERS:,}"
        )
    if max(counts) > limits.MAX_LOOKUP_POINTS:
        return f"{max(counts):,} points on one input is past the limit of {limits.MAX_LOOKUP_POINTS:,}"
    if len(counts) > limits.MAX_LOOKUP_INPUTS:  # each one doubles the corners of a cell
        return f"a table of {len(counts)} inputs is past the limit of {limits.MAX_LOOKUP_INPUTS}"
    return None


def _require_size(system: System, counts: Sequence[int], advice: str) -> None:
    if reason := _too_large(system, counts):
        raise ModelError(f"{reason}: {advice}")


def _of_size(surface: Surface, counts: Sequence[int]) -> Lookup:
    _require_size(surface.system, counts, "use fewer points, or export the system itself")
    axes = list(zip(surface.axes(4 * max(counts)), counts, strict=True))
    lookup = surface.table([axis.with_count(count) for axis, count in axes])
    if lookup.rms > _COARSE:  # a trained system bends between its corners, and may have dozens of them
        freer = surface.table([axis.with_count(count, corners_first=False) for axis, count in axes])
        lookup = freer if freer.rms < _WORTH_THE_CORNERS * lookup.rms else lookup
    for at, (variable, error) in enumerate(zip(surface.system.outputs, lookup.errors, strict=True)):
        if error.rms > _UNFIT * error.span:
            reach = lookup.values[..., at].min(), lookup.values[..., at].max()
            why = f"; the system itself reaches {short_vector(reach)}" * bool(np.ptp(reach) > 2 * error.span)
            warn(
                f"a table of {lookup.size} points is far from the system: the RMS error of {excerpt(variable.name)} is"
                f" {percent(error.rms / error.span)} of its range {short_vector(variable.range)}{why}",
                advice="use more points or narrower input ranges, or export the system itself",
            )
    return lookup


def _within(surface: Surface, tolerance: float) -> Lookup:
    """Ask less and less error of each input's lines, until the whole table is within the tolerance."""
    system, best, least, stalls = surface.system, "", math.inf, 0
    _require_size(system, [2] * len(system.inputs), "export the system itself")
    axes = surface.axes(4 * limits.MAX_LOOKUP_POINTS if len(system.inputs) == 1 else 1)
    allowed = 2 * tolerance
    while stalls < _PATIENCE:
        points = [axis.within(allowed) for axis in axes]
        _require_size(system, list(map(len, points)), f"it is needed for a tolerance of {percent(tolerance)}{best}")
        lookup = surface.table(points)
        worst, name, at = max(
            (each.worst / each.span, name, each.at)
            for each, name in zip(lookup.errors, system.output_names, strict=True)
        )
        if worst <= tolerance:
            return lookup
        stalls = 0 if worst < 0.9 * least else stalls + 1
        if worst < least:
            least = worst
            best = f"; with {lookup.size} points, {excerpt(name)} is off by {percent(worst)} at {short_vector(at)}"
        surface.add_lines(axes, np.array([each.at for each in lookup.errors]))
        allowed *= 0.6 if stalls > 2 or worst > 2 * tolerance else 0.85
    raise ModelError(
        f"no table was found within {percent(tolerance)}{best}, and more points did not help",
        advice="the output may jump there; allow more, or give a size with {table}",
    )
