"""What the page draws from the numbers of fistool.plot.views: Plotly figures as plain data, SVG and text."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np

from fistool.engine.explanation import Explanation
from fistool.errors import listing
from fistool.model import System
from fistool.plot.views import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Comparison,
    Curve,
    Drawing,
    Label,
    Pen,
    Placed,
    Sweep,
    colour,
    shortened,
    spans_decades,
    value_text,
)
from fistool.training.result import Epoch, Generation

Chart = dict[str, Any]

_MOST_POINTS = 3000
_MOST_NAMES = 24
_GAP, _NO_RULE = "#aab2bd", " (no rule fires)"
#: Plain digits where they fit. Plotly would write 2000 as 2k, or as 0.2e+4.
_TICKS = ".9~g"
_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"}


def _text(name: str, room: float = 24) -> str:
    """A name, shortened and escaped, since Plotly reads the tags in a label."""
    return escape(shortened(name, room), quote=False)


def _axis(name: str, room: float = 24, **more: Any) -> dict[str, Any]:
    title = {"text": _text(name, room), "standoff": 8}
    return {
        "title": title,
        "gridcolor": "#e9ecf1",
        "zeroline": False,
        "tickformat": _TICKS,
        "automargin": True,
        **more,
    }


def _error_axis(name: str, values: Any) -> dict[str, Any]:
    return _axis(name, type="log" if spans_decades(values) else "linear", minorloglabels="complete")


def _plain(trace: dict[str, Any]) -> dict[str, Any]:
    """The JSON encoder takes only arrays that lie in one piece, and drops the whole chart for any other."""
    return {key: np.ascontiguousarray(each) if isinstance(each, np.ndarray) else each for key, each in trace.items()}


def _chart(traces: list[dict[str, Any]], **layout: Any) -> Chart:
    plain = {
        "margin": {"l": 64, "r": 16, "t": 34, "b": 46},
        "font": {"family": "Roboto, sans-serif", "color": INK, "size": 12},
        "legend": _LEGEND,
        "showlegend": False,
    }
    return {"data": list(map(_plain, traces)), "layout": plain | layout, "config": {"displaylogo": False}}


def blank(note: str = "") -> Chart:
    words = {"text": note, "showarrow": False, "xref": "paper", "yref": "paper", "font": {"color": GREY, "size": 13}}
    return _chart([], xaxis={"visible": False}, yaxis={"visible": False}, annotations=[words] if note else [])


def _line(x: Any, y: Any, tint: str, name: str = "", width: float = 2, dash: str = "solid", **more: Any) -> dict:
    line = {"color": tint, "width": width, "dash": dash}
    return {"x": x, "y": y, "mode": "lines", "name": _text(name), "line": line, "showlegend": bool(name), **more}


def terms(name: str, curves: list[Curve], before: list[Curve]) -> Chart:
    traces = [_line(each.x, each.upper, colour(at), "", 1, "dash", hoverinfo="skip") for at, each in enumerate(before)]
    for at, each in enumerate(curves):
        traces.append(_line(each.x, each.upper, colour(at), each.name or " "))
        if each.lower is not None:
            traces.append(_line(each.x, each.lower, colour(at), width=1, fill="tonexty", fillcolor=colour(at) + "38"))
    degrees = _axis("membership", range=[-0.02, 1.05], fixedrange=True)
    return _chart(traces, xaxis=_axis(name), yaxis=degrees, showlegend=len(curves) <= _MOST_NAMES)


def errors(epochs: Sequence[Epoch], best: int = 0) -> Chart:
    if not epochs:
        return blank("The error appears here while it trains.")
    shown = [*epochs[: -1 : len(epochs) // _MOST_POINTS + 1], *epochs[-1:]]
    numbers = [epoch.epoch for epoch in shown]
    curves = np.array([(epoch.train_rmse, epoch.validation_rmse) for epoch in shown], dtype=float).reshape(-1, 2).T
    mode = "lines+markers" if len(shown) <= 60 else "lines"
    traces = [
        _line(numbers, values, tint, name, mode=mode)
        for values, tint, name in zip(curves, (BLUE, ORANGE), ("training", "checking or held out"), strict=True)
        if np.isfinite(values).any()
    ]
    kept = {"type": "line", "x0": best, "x1": best, "yref": "paper", "y0": 0, "y1": 1, "name": "kept"}
    kept |= {"line": {"color": GREY, "dash": "dot", "width": 1.5}, "showlegend": True}
    along = _axis("epoch", **({"dtick": 1} if len(shown) < 10 else {}))
    return _chart(
        traces, xaxis=along, yaxis=_error_axis("RMSE", curves), shapes=[kept] if best else [], showlegend=True
    )


def costs(generations: Sequence[Generation]) -> Chart:
    if not generations:
        return blank("The cost appears here while it tunes.")
    evaluations, least = np.array(generations, dtype=float).T
    axes = {"xaxis": _axis("evaluations"), "yaxis": _error_axis("least cost", least)}
    return _chart([_line(evaluations, least, BLUE)], margin={"l": 64, "r": 16, "t": 8, "b": 40}, **axes)


def agreement(view: Comparison) -> Chart:
    """The data against the output: row by row on the left, one against the other on the right."""
    rows, actual, predicted = (each[:: len(view.rows) // _MOST_POINTS + 1] for each in view[1:])
    size = float(np.clip(90 / np.sqrt(len(rows)), 3, 7))

    def dots(x: Any, y: Any, tint: str, name: str, symbol: str = "circle", **more: Any) -> dict[str, Any]:
        marker = {"color": tint, "size": size, "symbol": symbol, "opacity": 0.7}
        return _line(x, y, tint, name, mode="markers", marker=marker, **more)

    ends, right = [actual.min(), actual.max()], {"xaxis": "x2", "yaxis": "y2"}
    traces = [dots(rows, actual, BLUE, "data"), dots(rows, predicted, ORANGE, "system", "x")]
    traces += [_line(ends, ends, GREY, width=1, **right), dots(actual, predicted, BLUE, "", **right)]
    return _chart(
        traces,
        xaxis=_axis("row", domain=[0, 0.58]),
        yaxis=_axis(view.output, 12),
        xaxis2=_axis("data", domain=[0.68, 1]),
        yaxis2=_axis("system", anchor="x2"),
        legend=_LEGEND | {"itemsizing": "constant"},
        showlegend=True,
    )


def _curve(view: Sweep) -> list[dict[str, Any]]:
    (x,), fired, gaps = view.axes, np.where(view.unfired, np.nan, view.values), np.nonzero(view.unfired)
    band: dict[str, Any] = {"width": 0, "fillcolor": BLUE + "30", "hoverinfo": "skip"}
    ends = zip(view.interval or (), ("none", "tonexty"), strict=False)
    traces = [_line(x, np.where(view.unfired, view.values, end), BLUE, fill=fill, **band) for end, fill in ends]
    gap = _line(x[gaps], view.values[gaps], GREY, mode="markers", marker={"color": _GAP, "size": 5})
    gap["hovertemplate"] = f"%{{x:.6~g}}: %{{y:.6~g}}{_NO_RULE}<extra></extra>"
    return [*traces, _line(x, fired, BLUE), gap]


def _layers(view: Sweep, fired: dict[str, Any], unfired: dict[str, Any]) -> list[dict[str, Any]]:
    """Those of the two traces that have any points."""
    if view.unfired.all():
        return [unfired]
    return [fired, unfired] if view.unfired.any() else [fired]


def _sheet(view: Sweep, from_above: bool) -> list[dict[str, Any]]:
    """Where no rule fires the colours have a hole, filled with grey. The pointer reads the output everywhere."""
    grid, (low, high) = {"x": view.axes[0], "y": view.axes[1]}, view.extremes
    reading = "%{x:.6~g}, %{y:.6~g}: %{z:.6~g}"
    bar = {"title": {"text": _text(view.output), "side": "right"}, "thickness": 14, "len": 0.8, "outlinewidth": 0}
    bar["tickformat"] = _TICKS
    colours = grid | {"z": np.where(view.unfired, np.nan, view.values), "colorscale": "Viridis", "colorbar": bar}
    if from_above:
        colours |= {"type": "contour", "zmin": low, "zmax": high, "ncontours": 20, "line": {"width": 0}}
        layer = grid | {"type": "heatmap", "showscale": False}
        grey = layer | {"z": np.where(view.unfired, 1, np.nan), "colorscale": [[0, _GAP], [1, _GAP]]}
        clear = layer | {"z": view.values, "opacity": 0, "text": np.where(view.unfired, _NO_RULE, "").tolist()}
        under = _layers(view, colours, grey)
        clear["hovertemplate"] = reading + "%{text}<extra></extra>"
        return [*(each | {"hoverinfo": "skip"} for each in under), clear]
    colours |= {"type": "surface", "cmin": low, "cmax": high, "hovertemplate": f"{reading}<extra></extra>"}
    x, y, z = (each[np.nonzero(view.unfired)] for each in (*np.meshgrid(*view.axes), view.values))
    dots = {"type": "scatter3d", "mode": "markers", "x": x, "y": y, "z": z, "marker": {"color": _GAP, "size": 2.5}}
    dots["hovertemplate"] = f"{reading}{_NO_RULE}<extra></extra>"
    return _layers(view, colours, dots)


def output(view: Sweep, from_above: bool) -> Chart:
    """A curve, a contour map or a surface. The camera stays where the user turned it."""
    axes, room = {}, 24 if from_above or len(view.axes) == 1 else 13
    for letter, name, ticks in zip("xyz", [*view.names, view.output], view.ticks, strict=False):
        axes[f"{letter}axis"] = axis = _axis(name, room)
        if ticks:
            axis.update(tickvals=list(ticks.values()), ticktext=[_text(each, 13) for each in ticks])
    if view.is_flat and not from_above and not view.interval:
        axes["yaxis" if len(view.axes) == 1 else "zaxis"]["range"] = view.extremes
    if len(view.axes) == 1:
        return _chart(_curve(view), **axes)
    traces = _sheet(view, from_above)
    if from_above:
        return _chart(traces, xaxis=axes["xaxis"], yaxis=axes["yaxis"])
    turn = np.radians(view.azimuth)
    camera = {"eye": {"x": 2 * np.cos(turn), "y": 2 * np.sin(turn), "z": 1}, "center": {"x": 0, "y": 0, "z": -0.2}}
    scene = axes | {"camera": camera, "aspectmode": "manual", "aspectratio": {"x": 1.1, "y": 1.1, "z": 0.8}}
    return _chart(traces, scene=scene, uirevision="kept", margin={"l": 0, "r": 0, "t": 0, "b": 0})


# A Drawing as SVG, with one path for each pen: the browser redraws that faster than an element for each shape.


_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


@lru_cache(maxsize=4096)
def _steps(points: bytes) -> str:
    """A path in relative steps, which serves wherever the shape is placed."""
    steps = np.diff(np.frombuffer(points).reshape(-1, 2).round(2), axis=0, prepend=0).round(2)
    return "m" + " ".join(f"{value:g}" for value in steps.ravel().tolist())


def _path(pen: Pen, shapes: list[Placed]) -> str:
    data = "".join(f"M{x:.1f} {y:.1f}{_steps(points.tobytes())}" for points, x, y in shapes)
    paint = f'fill="none" stroke="{pen.colour}" stroke-width="{pen.width}"' if pen.width else f'fill="{pen.colour}"'
    dashes = ' stroke-dasharray="4 3"' if pen.dashed else ""
    return f'<path d="{data}" {paint} {"stroke" if pen.width else "fill"}-opacity="{pen.opacity:.2f}"{dashes}/>'


@lru_cache(maxsize=4096)
def _svg_text(label: Label) -> str:
    size = 1.1 * label.size  # the page's font is narrower than Matplotlib's
    bold = ' font-weight="bold"' if label.bold else ""
    return (
        f'<text x="{label.x:.1f}" y="{label.y + 0.35 * size:.1f}" font-size="{size:.1f}" fill="{label.colour}"'
        f' text-anchor="{_ANCHORS[label.align]}"{bold}>{escape(label.text)}</text>'
    )


def _svg(parts: list[str], width: float, top: float, bottom: float) -> str:
    across, down = f"{width:.0f}", f"{bottom - top:.0f}"
    size = f"--width: {across}px; --height: {down}px; --ratio: {across} / {down}"
    view = f'viewBox="0 {top} {across} {down}" preserveAspectRatio="xMidYMin"'
    return f'<div class="drawing" style="{size}"><svg {view}>{"".join(parts)}</svg></div>'


def as_strips(drawing: Drawing, cuts: Sequence[float]) -> list[str]:
    """The drawing cut across at these heights. Each shape or label goes into the strip in which it is placed."""
    strips: list[list[str]] = [[] for _ in range(len(cuts) + 1)]
    for pen, shapes in drawing.shapes.items():
        by_strip = defaultdict(list)
        for shape in shapes:
            by_strip[bisect(cuts, shape.y)].append(shape)
        for at, own in by_strip.items():
            strips[at].append(_path(pen, own))
    for label in drawing.labels:
        strips[bisect(cuts, label.y)].append(_svg_text(label))
    edges = pairwise([0, *cuts, drawing.height])
    return [_svg(parts, drawing.width, *ends) for parts, ends in zip(strips, edges, strict=True)]


def as_svg(drawing: Drawing) -> str:
    return as_strips(drawing, [])[0]


# A system's answers as the page shows them.


def answer_texts(system: System, values: Iterable[float]) -> list[str]:
    """Each output's number, or the name of its class."""
    return [value_text(variable, value, 6) for variable, value in zip(system.outputs, values, strict=True)]


def idle_note(explanations: Iterable[Explanation]) -> str:
    """Which outputs no rule gives a value, if any."""
    idle = [own for each in explanations for at, own in enumerate(each.fis.outputs) if not each.shares[:, at].any()]
    fallback = "the middle of its range" if all(each.default is None for each in idle) else "its default"
    names = listing((each.name for each in idle), 4)
    return f"No rule gives {names} a value here, so it is {fallback}." if idle else ""
