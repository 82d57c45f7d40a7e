"""The rule viewer, the network and a tree's wiring, painted by Matplotlib."""

from typing import Any

from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

import fistool
from fistool.engine.explanation import TreeExplanation
from fistool.errors import FistoolError, listing
from fistool.model import System, Tree
from fistool.model.names import find
from fistool.model.trees import require_system_or_tree
from fistool.plot.canvas import literal, new_figure
from fistool.plot.drawing import Drawing
from fistool.plot.network import network
from fistool.plot.rule_view import RuleView, shown_rules
from fistool.plot.views import Key
from fistool.plot.wiring import wiring

_PIXELS_PER_INCH = 96
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH


def _painted(drawing: Drawing) -> Figure:
    """One axes and one collection a pen: an axes for each cell would take minutes at 100 rules."""
    figure = new_figure(drawing.width / _PIXELS_PER_INCH, drawing.height / _PIXELS_PER_INCH)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, drawing.width), ylim=(drawing.height, 0))
    axes.set_axis_off()
    for pen, shapes in drawing.shapes.items():
        paths = [shape.points + shape[1:] for shape in shapes]
        style: dict[str, Any] = {"alpha": pen.opacity, "linewidths": pen.width * _POINTS_PER_PIXEL, "zorder": 1}
        if pen.width:
            lines = LineCollection(paths, colors=pen.colour, linestyles="--" if pen.dashed else "-", **style)
        axes.add_collection(
            lines if pen.width else PolyCollection(paths, facecolors=pen.colour, **style), autolim=False
        )
    for label in drawing.labels:
        style = literal(size=label.size * _POINTS_PER_PIXEL, color=label.colour, weight="bold" if label.bold else None)
        axes.text(label.x, label.y + 0.35 * label.size, label.text, ha=label.align, **style)
    return figure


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
    whole = fistool.explain(fis, [each.midpoint for each in fis.inputs] if inputs is None else inputs, **options)
    explanation = whole.members[name] if isinstance(whole, TreeExplanation) else whole
    return _painted(RuleView(explanation.fis).draw(explanation, shown_rules(explanation, top)))


def structure(fis: System) -> Figure:
    """The system as a network: the five layers of ANFIS, or their counterparts in a Mamdani system.

    Of a tree, the members and the wires between them.
    """
    return _painted(wiring(fis) if isinstance(fis, Tree) else network(fis))
