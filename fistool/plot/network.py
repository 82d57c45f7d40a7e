"""The structure of a system as a network, and that of a tree as boxes and wires.

A Sugeno system has Jang's five ANFIS layers, and a Mamdani system their counterparts.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from fistool.errors import FistoolError, counted
from fistool.model import FIS, Array, Clause, Rule, Tree, Variable
from fistool.model.system import require_complete, require_system
from fistool.plot import views
from fistool.plot.views import BLUE, GREEN, GREY, INK, ORANGE, Drawing, Label, Pen, box, colour, shortened, text_width

_MOST_RULES = 150
#: The height of the headings, and the greatest distance between two nodes of a layer.
_TOP, _PITCH = 60, 34
_LEGIBLE = 11  # the least distance between nodes that carry text
_FULLY_WIRED = 9  # with more rules, wires from each to every normaliser would hide the rest

_WHITE = Pen("#ffffff")

_Clauses = list[tuple[int, Clause]]


class _Node(NamedTuple):
    x: float
    y: float
    half_width: float


@cache
def _circle(radius: float) -> Array:
    angles = np.linspace(0, 2 * np.pi, 33)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def _layer_height(groups: Sequence[Sequence[int]]) -> float:
    """The height of a layer of groups, in nodes."""
    return sum(max(len(group), 1) + 0.5 for group in groups) - 0.5


def _rule_colour(rule: Rule) -> str:
    if views.is_compound(rule):
        return GREEN
    return ORANGE if views.joins_by_or(rule) else INK


class _Network:
    def __init__(self, fis: FIS, width: float, tallest: float) -> None:
        self._fis = fis
        picks = np.linspace(0, len(fis.rules) - 1, min(len(fis.rules), _MOST_RULES)).round().astype(int)
        self._numbers: list[int] = picks.tolist()
        self._rules = [fis.rules[at] for at in self._numbers]
        self._premises = self._drawn_terms(fis.inputs, list(map(views.condition_clauses, self._rules)))
        self._conclusions = self._drawn_terms(fis.outputs, list(map(views.conclusion_clauses, self._rules)))
        most = max(len(self._rules), _layer_height(self._premises), _layer_height(self._conclusions))
        self._height = float(np.clip(most * _PITCH, 150, tallest))
        # It grows past `tallest` to keep the variables' names, and the terms' unless they are very many.
        terms = _layer_height(self._premises)
        self._height = max(self._height, 16 * max(len(fis.inputs), len(fis.outputs)), 12 * terms if terms < 80 else 0)
        self.drawing = Drawing(width, _TOP + self._height + 34)
        #: The nodes are added last, to lie over the wires, and their white backgrounds come first.
        self._nodes = Drawing(0, 0)
        self._nodes.shapes[_WHITE] = []

    def _drawn_terms(self, variables: Sequence[Variable], rows: list[_Clauses]) -> list[list[int]]:
        """Each variable's terms: all, or where there are very many, those of the rules that are drawn."""
        return [
            list(range(len(variable.terms)))
            if len(variable.terms) <= _MOST_RULES
            else sorted({clause.term for row in rows for place, clause in row if place == at})
            for at, variable in enumerate(variables)
        ]

    def _heading(self, x: float, title: str, *details: str) -> None:
        self.drawing.labels.append(Label(x, 14, title, 12, INK, "center", bold=True))
        self.drawing.labels += [Label(x, 30 + 13 * row, text, 10, GREY, "center") for row, text in enumerate(details)]

    def _node(self, x: float, y: float, pitch: float, tint: str, text: str, width: float = 0) -> _Node:
        """A circle, or a box if it has a width; a mere dot where the layer is crowded."""
        if pitch < _LEGIBLE:
            radius = max(1, min(4, 0.4 * pitch))
            self._nodes.add(Pen(tint), _circle(radius), x, y)
            return _Node(x, y, radius)
        height = min(24, pitch - 2)
        size = min(10, height - 2) if width else min(10, 1.6 * height / (1 + text_width(text)))
        outline = box(width, height) - (width / 2, height / 2) if width else _circle(height / 2)
        for pen in (_WHITE, Pen(tint, opacity=0.13), Pen(tint, 1)):
            self._nodes.add(pen, outline, x, y)
        if size >= 6.5:
            text = shortened(text, (width - 6) / size) if width else text
            self.drawing.labels.append(Label(x, y, text, size, INK, "center"))
        return _Node(x, y, (width or height) / 2)

    def _wires(self, pairs: Sequence[tuple[_Node, _Node]], tint: str, wire_count: int, dashed: bool = False) -> None:
        """Join each pair of nodes. The more wires their layer has, the fainter they are drawn."""
        pen = Pen(tint, 1 if wire_count < 60 else 0.7, float(np.clip(6 / np.sqrt(wire_count + 1), 0.2, 0.8)), dashed)
        for start, end in pairs:
            self.drawing.add(pen, [(start.x + start.half_width, start.y), (end.x - end.half_width, end.y)])

    def _terms(self, x: float, variables: Sequence[Variable], used: list[list[int]], first: int) -> list[dict]:
        """A layer of terms in groups; for each variable, its nodes by term."""
        pitch = self._height / _layer_height(used)
        widths = (text_width(each.terms[at].name) for each, terms in zip(variables, used, strict=True) for at in terms)
        width = float(np.clip(10 * max(widths, default=0) + 12, 40, 0.125 * self.drawing.width))
        layer, y = [], _TOP + pitch / 2
        for at, (variable, terms) in enumerate(zip(variables, used, strict=True)):
            tint = colour(first + at)
            nodes = {}
            for row, term in enumerate(terms):
                nodes[term] = self._node(x, y + row * pitch, pitch, tint, variable.terms[term].name, width)
            layer.append(nodes)
            y += pitch * (max(len(terms), 1) + 0.5)
        return layer

    def _rule_layer(self, x: float, texts: Sequence[str], tints: Sequence[str]) -> list[_Node]:
        pitch = self._height / max(len(texts), 1)
        rows = enumerate(zip(texts, tints, strict=True))
        return [self._node(x, _TOP + (row + 0.5) * pitch, pitch, tint, text) for row, (text, tint) in rows]

    def _variables(
        self, x: float, variables: Sequence[Variable], layer: list[dict], first: int, sign: str = ""
    ) -> None:
        """The inputs, or with a `sign` the outputs, each wired to its terms."""
        room = (self.drawing.width - x - 22 if sign else x - 12) / 11
        for at, (variable, group) in enumerate(zip(variables, layer, strict=True)):
            nodes, tint = list(group.values()), colour(first + at)
            y = (nodes[0].y + nodes[-1].y) / 2 if nodes else _TOP + self._height * (at + 0.5) / len(layer)
            end = self._node(x, y, _PITCH if sign else _LEGIBLE - 1, tint, sign)
            self._wires([(node, end) if sign else (end, node) for node in nodes], tint, len(nodes))
            name = shortened(variable.name, room)
            self.drawing.labels.append(Label(x + 18, y, name) if sign else Label(x - 9, y, name, align="right"))

    def _wire_clauses(self, rows: list[_Clauses], rules: list[_Node], layer: list[dict], first: int) -> None:
        """Wire each rule to its terms in one layer. `first` is the position of that layer's first variable."""
        wire_count = sum(map(len, rows))
        for row, rule in zip(rows, rules, strict=True):
            for at, clause in row:
                term = layer[at][clause.term]
                pair = (term, rule) if term.x < rule.x else (rule, term)
                self._wires([pair], colour(first + at), wire_count, clause.negated)

    def draw(self) -> Drawing:
        fis, rules, width, first = self._fis, self._rules, self.drawing.width, len(self._fis.inputs)
        left, right = (
            min(11 * max(map(text_width, names)) + 34, 0.19 * width) for names in (fis.input_names, fis.output_names)
        )
        normalised = fis.defuzz_method == "wtaver"
        steps = (0, 0.17, 0.48, 0.635 if normalised else 0.48, 0.81, 1)
        xs = [max(left, 50) + step * (width - max(left, 50) - max(right, 60)) for step in steps]

        premises = self._terms(xs[1], fis.inputs, self._premises, 0)
        self._variables(xs[0], fis.inputs, premises, 0)
        firing = last = self._rule_layer(xs[2], [str(at + 1) for at in self._numbers], list(map(_rule_colour, rules)))
        self._wire_clauses(list(map(views.condition_clauses, rules)), firing, premises, 0)
        if normalised:
            last = self._rule_layer(xs[3], ["N"] * len(rules), [BLUE] * len(rules))
            pairs = list(product(firing, last) if len(rules) <= _FULLY_WIRED else zip(firing, last, strict=True))
            self._wires(pairs, GREY, 4 * len(pairs))
        conclusions = self._terms(xs[4], fis.outputs, self._conclusions, first)
        self._wire_clauses([views.conclusion_clauses(rule) for rule in rules], last, conclusions, first)
        self._variables(xs[5], fis.outputs, conclusions, first, "Σ" if fis.type == "sugeno" else "∪")

        terms = [counted(sum(len(each.terms) for each in side), "term") for side in (fis.inputs, fis.outputs)]
        layers = [
            (xs[1], "Membership", terms[0]),
            (xs[2], "Rules", counted(len(fis.rules), "rule")),
            (xs[4], "Consequent", terms[1]),
            (xs[5], "Output", fis.defuzz_method),
        ]
        if normalised:
            layers.insert(2, (xs[3], "Normalise", "w / Σw"))
        self._heading(xs[0], "Input")
        for number, (x, title, detail) in enumerate(layers, 1):
            details = [f"layer {number}", detail] if fis.type == "sugeno" else [detail]
            self._heading(x, title, *details)
        self.drawing.labels.append(Label(width / 2, self.drawing.height - 14, self._legend(), 10, GREY, "center"))
        self.drawing.shapes.update(self._nodes.shapes)
        return self.drawing

    def _legend(self) -> str:
        """The line under the drawing that explains its marks."""
        rules, count = self._rules, len(self._fis.rules)
        notes = {
            f"{len(rules)} of {count:,} rules are drawn, evenly picked": len(rules) < count,
            "orange rule: OR": any(map(views.joins_by_or, rules)),
            "dashed wire: NOT": any(each.negated for rule in rules for _, each in views.all_clauses(rule, 0)),
            "green rule: a compound condition, whose brackets are not drawn": any(map(views.is_compound, rules)),
        }
        return "   ·   ".join(note for note, applies in notes.items() if applies)


def network(fis: FIS, width: float = 900, tallest: float = 820) -> Drawing:
    require_system(fis)
    require_complete(fis)
    return _Network(fis, width, tallest).draw()


# A tree drawn as boxes and wires, with values flowing from left to right.


#: More members than this would not be legible on any page.
MOST_MEMBERS = 100

#: Around the drawing, between two columns, and between two nodes of a column.
_MARGIN, _GAP, _SPACE = 16, 56, 14
#: In a member's box: the height of its heading and of a variable, and the room beside the text.
_HEAD, _ROW, _PAD = 38, 18, 8
_LONGEST = 17  # of a name, in units of the font's size
#: How often the columns are aligned, from the left and from the right.
_SWEEPS = 12

_ARROW = np.array([(0, 0), (-7, -3.2), (-7, 3.2)])
_ALONG = np.linspace(0, 1, 25)


@dataclass(eq=False)
class _Box:
    """A member, one of the tree's inputs or outputs, or with neither name nor member a wire that crosses a column."""

    column: int
    name: str | None = None
    tint: str = GREY
    member: FIS | None = None
    top: float = 0
    #: For each wire: where it meets this node, the node at its other end, and where it meets that.
    links: list[tuple[float, "_Box", float]] = field(default_factory=list)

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
    return f"{'type-2 ' if member.is_type2 else ''}{member.type.capitalize()}, {counted(len(member.rules), 'rule')}"


def _graph(tree: Tree) -> list[_Box]:
    """The members' nodes, from which all others can be reached. Every wire joins neighbouring columns."""
    wiring = tree.wiring
    members = [_Box(1, member=member, tint=BLUE) for member in tree.systems]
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
        readers[signal].append((_Box(members[port.member].column + 1, name, ORANGE), 0))

    for signal, port in enumerate(wiring.ports):
        ends = sorted(readers[signal], key=lambda end: end[0].column)
        last, pin = members[port.member], port.variable
        if not port.is_output:
            last, pin = _Box(ends[0][0].column - 1, tree.inputs[signal].name, GREEN), 0
        for node, at in ends:
            while last.column + 1 < node.column:
                crossing = _Box(last.column + 1)
                _link(last, pin, crossing, 0)
                last, pin = crossing, 0
            _link(last, pin, node, at)
    return members


def _link(start: _Box, start_pin: int, end: _Box, end_pin: int) -> None:
    start.links.append((start.pin(start_pin), end, end.pin(end_pin)))
    end.links.append((end.pin(end_pin), start, start.pin(start_pin)))


def _connected(first: _Box) -> list[_Box]:
    """Every node that wires join to this one, in depth-first order."""
    found: dict[_Box, None] = {}
    pending = [first]
    while pending:
        if (node := pending.pop()) not in found:
            found[node] = None
            pending += [other for _, other, _ in reversed(node.links)]
    return list(found)


def _align_column(column: list[_Box], side: int) -> None:
    """Move each node level with its neighbours on one side, as far as the others leave room."""

    def target_top(node: _Box) -> float:
        links = [link for link in node.links if link[1].column == node.column + side] or node.links
        return sum(other.top + theirs - own for own, other, theirs in links) / len(links)

    targets = {node: target_top(node) for node in column}
    column.sort(key=lambda node: targets[node] + node.height / 2)
    packed = np.array(list(accumulate((node.height + _SPACE for node in column[:-1]), initial=0.0)))
    slack = np.array([targets[node] for node in column]) - packed
    # Pushing down and pushing up each remove the overlaps, and so does their mean.
    tops = packed + (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    for node, top in zip(column, tops.tolist(), strict=True):
        node.top = top


def _laid_out(members: list[_Box]) -> list[_Box]:
    """Every node, in its place. Parts that no wire joins stand one below the other."""
    placed: dict[_Box, None] = {}
    floor: float = _MARGIN
    for member in members:
        if member in placed:
            continue
        part, columns = _connected(member), defaultdict[int, list[_Box]](list)
        for node in part:
            node.top = 100 * len(columns[node.column])
            columns[node.column].append(node)
        for side in (-1, 1) * _SWEEPS:
            for at in sorted(columns, reverse=side > 0):
                _align_column(columns[at], side)
        shift = floor - min(node.top for node in part)
        for node in part:
            node.top += shift
        floor = max(node.top + node.height for node in part) + 2 * _SPACE
        placed |= dict.fromkeys(part)
    return list(placed)


def _draw_node(drawing: Drawing, node: _Box, left: float, width: float) -> None:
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
    nodes = _laid_out(_graph(tree))
    widths = [0.0] * (1 + max(node.column for node in nodes))
    for node in nodes:
        widths[node.column] = max(widths[node.column], node.width)
    lefts = list(accumulate((width + _GAP for width in widths), initial=float(_MARGIN)))
    drawing = Drawing(lefts[-1] - _GAP + _MARGIN, max(node.top + node.height for node in nodes) + _MARGIN + 22)

    def edges(node: _Box) -> tuple[float, float]:
        """Inputs stand at the right of their column, and outputs at the left, each beside its member."""
        width = widths[node.column] if node.name is None else node.width
        left = lefts[node.column]
        if node.tint == GREEN:
            left += widths[node.column] - width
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
