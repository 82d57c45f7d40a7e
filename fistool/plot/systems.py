"""The plots of a system's parts: its membership functions, the rule viewer and its structure."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import fistool
from fistool.data.columns import distinct
from fistool.engine.explanation import TreeExplanation
from fistool.errors import FistoolError, ModelError, counted, excerpt, listing
from fistool.model import FIS, Array, System, Tree
from fistool.model.trees import require_system_or_tree
from fistool.model.values import find
from fistool.plot import views
from fistool.plot.canvas import chart, extent, figure_of, legend, literal_text, name_axes, panels, pin_labels, render
from fistool.plot.network import network, wiring
from fistool.plot.rule_view import RuleView, shown_rules
from fistool.plot.views import COLOURS, GREY, Curve, Key, colour, resting_value, shortened, text_width

#: The terms' names stand above their peaks, in up to this many rows.
_TIERS = 4
_MOST_NAMES = 24
_SMALL = 0.833  # Matplotlib's "small", as a part of the font's size


def _placed_names(curves: list[Curve], ends: tuple[float, float], room: float) -> list[tuple[int, str, float, int]]:
    """(term, name, centre from 0 to 1, tier), each as near its peak as it fits; none if they cannot all fit."""
    if len(curves) > _MOST_NAMES:
        return []
    taken = [0.01] * _TIERS
    placed = []
    peaks = (np.array([curve.peak for curve in curves]) - ends[0]) / (ends[1] - ends[0])
    for at in np.argsort(peaks, kind="stable").tolist():
        name = shortened(curves[at].name, room / 2.5)
        half = text_width(name) / room / 2
        wanted = min(peaks[at], 1.02 - half)
        # A small step aside is better than another tier.
        tier = min(range(_TIERS), key=lambda tier: max(taken[tier] + half - max(wanted, half), 0) + 0.03 * tier)
        centre = max(wanted, taken[tier] + half)
        if centre + half > 1.05:
            return []
        taken[tier] = centre + half + 0.6 / room
        placed.append((at, name, centre, tier))
    return placed


def _draw_curves(axes: Axes, curves: list[Curve], is_labelled: bool = False, **style: Any) -> None:
    """Draw the upper curves. If they are too many to name, each colour gets one line, as lines are slow to make."""
    lines = defaultdict(list)
    for at, curve in enumerate(curves):
        lines[at if len(curves) <= _MOST_NAMES else at % COLOURS].append(curve)
    for at, own in lines.items():
        x, upper = (_joined([getattr(curve, field) for curve in own]) for field in ("x", "upper"))
        label = own[0].name if is_labelled and len(own) == 1 else None
        axes.add_line(Line2D(x, upper, color=colour(at), label=label, **style))


def _joined(pieces: list[Array]) -> Array:
    """One array with NaN between the pieces, where Matplotlib lifts the pen."""
    return np.concatenate([part for piece in pieces for part in ([np.nan], piece)][1:])


def draw_terms(axes: Axes, fis: FIS, position: int, before: FIS | None, owner: str = "") -> None:
    """One variable, counted from 0 with the inputs first. `owner` goes in front of its name."""
    variable = (fis.inputs + fis.outputs)[position]
    ends, curves = views.span(variable), views.term_curves(fis, variable)
    if before:
        old = views.term_curves(before, (before.inputs + before.outputs)[position], ends=ends)
        _draw_curves(axes, old, linewidth=1, linestyle="--", alpha=0.6)
    _draw_curves(axes, curves, is_labelled=True, linewidth=1.6 if len(curves) < 12 else 0.9)
    for at, curve in enumerate(curves):
        if curve.lower is not None:
            axes.plot(curve.x, curve.lower, color=colour(at), linewidth=0.8)
            axes.fill_between(curve.x, curve.lower, curve.upper, color=colour(at), alpha=0.22, linewidth=0)

    width, height = extent(axes)
    names = _placed_names(curves, ends, width / _SMALL)
    line = 1.15 * _SMALL / height
    tiers = 1 + max((tier for *_, tier in names), default=0)
    top = 1.04 / max(1 - (tiers - 1) * line, 0.5)
    floor = 1.05 / top
    for at, name, centre, tier in names:
        style = literal_text(size="small", color=colour(at), ha="center", va="bottom")
        axes.text(centre, floor + tier * line, name, transform=axes.transAxes, **style)
    if not names:
        note = counted(len(curves), "term")
        axes.text(0.5, floor, note, transform=axes.transAxes, size="small", color=GREY, ha="center", va="bottom")
    axes.set(xlim=ends, ylim=(0, top))
    axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.spines["left"].set_bounds(0, 1)
    axes.locator_params("x", nbins=max(3, int(width / 7)))
    role = " (output)" if position >= len(fis.inputs) else ""
    name_axes(axes, owner + variable.name + role, "membership")


def require_same_variables(before: System, after: System) -> None:
    old, new = ([(len(fis.inputs), len(fis.outputs)) for fis in system.systems] for system in (before, after))
    if old != new:
        raise ModelError("before: expected a system with the same inputs and outputs")


def _require_single(fis: object, plot: str) -> None:
    """Refuse a tree, and say how to take a member."""
    require_system_or_tree(fis)
    if isinstance(fis, Tree):
        cause = f"{plot} shows one system, and this is a tree of {listing(member.name for member in fis.systems)}"
        raise FistoolError(cause, advice="take one with {tree.member(name)}")


def before_after_legend(axes: Axes) -> None:
    entries = [(Line2D([], [], color=GREY, linestyle="--"), "before"), (Line2D([], [], color=GREY), "after")]
    legend(axes, entries, borderaxespad=1.5, loc="lower center", bbox_to_anchor=(0.5, 1))


def _positions(fis: FIS, variables: Key | Sequence[Key] | None) -> list[int]:
    names = distinct(fis.input_names + fis.output_names)
    if variables is None:
        return [at for at in range(len(names)) if not views.is_consequent(fis, at)]
    keys: Any = variables if isinstance(variables, list | tuple) and variables else [variables]
    positions = [find(key, names, "variable") for key in keys]
    for at in positions:
        if views.is_consequent(fis, at):
            raise ModelError(f"{excerpt(names[at])} is a Sugeno output, which has no membership functions to draw")
    return positions


def terms(
    fis: FIS, variables: Key | Sequence[Key] | None = None, *, before: FIS | None = None, ax: Axes | None = None
) -> Figure:
    """The membership functions of these variables, by default of all. A type-2 term is a band.

    before: the system as it was before training, drawn dashed.
    """
    _require_single(fis, "terms")
    positions = _positions(fis, variables)
    if before is not None:
        _require_single(before, "before")
        require_same_variables(before, fis)
    if ax is not None and len(positions) > 1:
        raise FistoolError(f"ax holds one variable, and {len(positions)} are asked for: name one")
    columns = min(3, math.isqrt(len(positions)))
    size = (5.2 if columns == 1 else 3.7, 2.2 if len(positions) == 1 else 1.5)
    margins = (0.65, 0.3, 0.55, 0.3 if before is None else 0.5)
    made = panels(len(positions), size, margins, columns) if ax is None else [chart(ax)]
    for axes, position in zip(made, positions, strict=True):
        if ax is None:
            pin_labels(axes, left=2.7, below=2.2)
        draw_terms(axes, fis, position, None if before is None or views.is_consequent(before, position) else before)
    if before is not None:
        before_after_legend(made[0])
    return figure_of(made[0])


def rules(fis: System, inputs: Any = None, *, top: int = 25, member: Key | None = None, **options: Any) -> Figure:
    """The rule viewer for one row of inputs, by default the middle of every range. Takes `evaluate`'s options.

    Of a system with more than `top` rules, it shows the strongest of those that fire.
    member: in a tree, whose rules to show. The row is the tree's, and the member gets what the tree gives it.
    """
    require_system_or_tree(fis)
    names = [each.name for each in fis.systems]
    if member is None and len(names) > 1:
        raise FistoolError(f"the rule viewer shows one of the members {listing(names)}", advice="choose with {member}")
    name = names[find(1 if member is None else member, names, "member")]
    whole = fistool.explain(fis, list(map(resting_value, fis.inputs)) if inputs is None else inputs, **options)
    explanation = whole.members[name] if isinstance(whole, TreeExplanation) else whole
    return render(RuleView(explanation.fis).draw(explanation, shown_rules(explanation, top)))


def structure(fis: System) -> Figure:
    """The system as a network: the five layers of ANFIS, or their counterparts in a Mamdani system.

    Of a tree, the members and the wires between them.
    """
    return render(wiring(fis) if isinstance(fis, Tree) else network(fis))
