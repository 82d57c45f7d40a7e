"""A tree drawn as boxes and wires, with values flowing from left to right."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from fistool.errors import FistoolError, counted
from fistool.model import FIS, Tree
from fistool.plot.drawing import BLUE, GREEN, GREY, INK, ORANGE, Drawing, Label, Pen, box, shortened, text_width

#: More members than this would not be legible on any page.
MOST_MEMBERS = 100

#: Around the drawing, between two columns, and between two nodes of a column.
_MARGIN, _GAP, _SPACE = 16, 56, 14
#: In a member's box: the height of its heading and of a variable, and the room beside the text.
_HEAD, _ROW, _PAD = 38, 18, 8
_LONGEST = 17  # of a name, in units of the font's size
#: How often the columns are settled, from the left and from the right.
_SWEEPS = 12

_WHITE = Pen("#ffffff")
_ARROW = np.array([(0, 0), (-7, -3.2), (-7, 3.2)])
_ALONG = np.linspace(0, 1, 25)


@dataclass(eq=False)
class _Node:
    """A member, one of the tree's inputs or outputs, or with neither name nor member a wire that crosses a column."""

    column: int
    name: str | None = None
    tint: str = GREY
    member: FIS | None = None
    top: float = 0
    #: For each wire: where it meets this node, the node at its other end, and where it meets that.
    links: list[tuple[float, "_Node", float]] = field(default_factory=list)

    @property
    def height(self) -> float:
        if self.member:
            return _HEAD + _ROW * max(len(self.member.inputs), len(self.member.outputs)) + 4
        return 0 if self.name is None else 20

    def pin(self, at: int) -> float:
        """How far below the top a wire meets the node."""
        return _HEAD + _ROW * (at + 0.5) if self.member else self.height / 2

    @property
    def width(self) -> float:
        if not self.member:
            return 0 if self.name is None else 11 * _width(self.name) + 2 * _PAD
        sides = sum(10 * max(map(_width, names)) for names in (self.member.input_names, self.member.output_names))
        return max(sides + 14, 13.5 * _width(self.member.name), 9 * text_width(_summary(self.member))) + 2 * _PAD


def _short(name: str) -> str:
    return shortened(name, _LONGEST)


def _width(name: str) -> float:
    return text_width(_short(name))


def _summary(member: FIS) -> str:
    return f"{'type-2 ' * member.is_type2}{member.type.capitalize()}, {counted(len(member.rules), 'rule')}"


def _graph(tree: Tree) -> list[_Node]:
    """The members' nodes, from which all others can be reached. Every wire joins neighbouring columns."""
    wiring = tree.wiring
    members = [_Node(1, member=member, tint=BLUE) for member in tree.systems]
    readers = defaultdict(list)
    for at in wiring.order:
        for pin, signal in enumerate(wiring.sources[at]):
            readers[signal].append((members[at], pin))
            if (port := wiring.ports[signal]).is_output:
                members[at].column = max(members[at].column, members[port.member].column + 1)
    # A member moves up to the first that it feeds, which keeps wires short.
    for at in reversed(wiring.order):
        if fed := [node.column for signal in wiring.results(at) for node, _ in readers[signal]]:
            members[at].column = min(fed) - 1
    for name, signal, port in zip(tree.output_names, wiring.outputs, tree.exposed, strict=True):
        readers[signal].append((_Node(members[port.member].column + 1, name, ORANGE), 0))

    for signal, port in enumerate(wiring.ports):
        ends = sorted(readers[signal], key=lambda end: end[0].column)
        last, pin = members[port.member], port.variable
        if not port.is_output:
            last, pin = _Node(ends[0][0].column - 1, tree.inputs[signal].name, GREEN), 0
        for node, at in ends:
            while last.column + 1 < node.column:
                _link(last, pin, last := _Node(last.column + 1), 0)
                pin = 0
            _link(last, pin, node, at)
    return members


def _link(start: _Node, start_pin: int, end: _Node, end_pin: int) -> None:
    start.links.append((start.pin(start_pin), end, end.pin(end_pin)))
    end.links.append((end.pin(end_pin), start, start.pin(start_pin)))


def _connected(first: _Node) -> list[_Node]:
    found: dict[_Node, None] = {}
    pending = [first]
    while pending:
        if (node := pending.pop()) not in found:
            found[node] = None
            pending += [other for _, other, _ in reversed(node.links)]
    return list(found)


def _settle(column: list[_Node], side: int) -> None:
    """Move each node level with its neighbours on one side, as far as the others leave room."""

    def wish(node: _Node) -> float:
        links = [link for link in node.links if link[1].column == node.column + side] or node.links
        return sum(other.top + theirs - own for own, other, theirs in links) / len(links)

    wishes = {node: wish(node) for node in column}
    column.sort(key=lambda node: wishes[node] + node.height / 2)
    packed = np.array(list(accumulate((node.height + _SPACE for node in column[:-1]), initial=0.0)))
    slack = np.array([wishes[node] for node in column]) - packed
    # Pushing down and pushing up each remove the overlaps, and so does their mean.
    tops = packed + (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    for node, top in zip(column, tops.tolist(), strict=True):
        node.top = top


def _arranged(members: list[_Node]) -> list[_Node]:
    """Every node, in its place. Parts that no wire joins stand one below the other."""
    placed: dict[_Node, None] = {}
    floor: float = _MARGIN
    for member in members:
        if member in placed:
            continue
        part, columns = _connected(member), defaultdict[int, list[_Node]](list)
        for node in part:
            node.top = 100 * len(columns[node.column])
            columns[node.column].append(node)
        for side in (-1, 1) * _SWEEPS:
            for at in sorted(columns, reverse=side > 0):
                _settle(columns[at], side)
        shift = floor - min(node.top for node in part)
        for node in part:
            node.top += shift
        floor = max(node.top + node.height for node in part) + 2 * _SPACE
        placed |= dict.fromkeys(part)
    return list(placed)


def _draw_node(drawing: Drawing, node: _Node, left: float, width: float) -> None:
    for pen in (_WHITE, Pen(node.tint, opacity=0.11), Pen(node.tint, 1)):
        drawing.add(pen, box(width, node.height), left, node.top)
    middle = left + width / 2
    if not node.member:
        drawing.labels.append(Label(middle, node.top + node.pin(0), _short(node.name or ""), 11, INK, "center"))
        return
    drawing.add(Pen(node.tint, 0.5), [(0, _HEAD - 2), (width, _HEAD - 2)], left, node.top)
    drawing.labels += [
        Label(middle, node.top + 12, _short(node.member.name), 12, INK, "center", bold=True),
        Label(middle, node.top + 27, _summary(node.member), 9, GREY, "center"),
    ]
    for at, name in enumerate(node.member.input_names):
        drawing.labels.append(Label(left + _PAD, node.top + node.pin(at), _short(name), 10))
    for at, name in enumerate(node.member.output_names):
        drawing.labels.append(Label(left + width - _PAD, node.top + node.pin(at), _short(name), 10, align="right"))


def wiring(tree: Tree) -> Drawing:
    if len(tree.systems) > MOST_MEMBERS:
        found = f"{MOST_MEMBERS} members, found {len(tree.systems):,}"
        raise FistoolError(f"the wiring is drawn for up to {found}", advice="{print(tree)} lists it")
    nodes = _arranged(_graph(tree))
    widths = [0.0] * (1 + max(node.column for node in nodes))
    for node in nodes:
        widths[node.column] = max(widths[node.column], node.width)
    lefts = list(accumulate((width + _GAP for width in widths), initial=float(_MARGIN)))
    drawing = Drawing(lefts[-1] - _GAP + _MARGIN, max(node.top + node.height for node in nodes) + _MARGIN + 22)

    def edges(node: _Node) -> tuple[float, float]:
        """Inputs stand at the right of their column, and outputs at the left, each beside its member."""
        width = widths[node.column] if node.name is None else node.width
        left = lefts[node.column] + (widths[node.column] - width) * (node.tint == GREEN)
        return left, left + width

    bend = _ALONG**2 * (3 - 2 * _ALONG)
    for node in nodes:
        left, right = edges(node)
        if node.height:
            _draw_node(drawing, node, left, right - left)
        else:
            drawing.add(Pen(GREY, 1.2), [(left, node.top), (right, node.top)])
        for own, other, theirs in node.links:
            if other.column > node.column:
                start, end, tip = node.top + own, other.top + theirs, edges(other)[0]
                curve = np.column_stack([right + (tip - 8 - right) * _ALONG, start + (end - start) * bend])
                drawing.add(Pen(GREY, 1.2), np.vstack([curve, (tip, end)]))
                if other.height:
                    drawing.add(Pen(GREY), _ARROW, tip, end)
    key = "green: the tree's inputs   ·   orange: its outputs"
    drawing.labels.append(Label(drawing.width / 2, drawing.height - 14, key, 10, GREY, "center"))
    return drawing
