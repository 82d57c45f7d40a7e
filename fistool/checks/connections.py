"""What only shows when a tree's members work together."""

from collections.abc import Iterator

import numpy as np

from fistool.checks.finding import Finding
from fistool.checks.probing import ROUNDINGS, climb, rounded, spread
from fistool.engine.batch import member_blocks
from fistool.engine.dependence import upstream
from fistool.engine.options import Options
from fistool.engine.pipeline import pipeline_for
from fistool.errors import excerpt
from fistool.model import Array, Tree
from fistool.model.trees import port_variable
from fistool.model.values import number_text, vector_text
from fistool.model.wiring import Port

_TRIAL_ROWS = 2048
#: A value may pass the end of a range by this part of its width, which is rounding.
_ROUNDING = 1e-9


def unused_members(tree: Tree) -> Iterator[Finding]:
    ports = (tree.wiring.ports[signal] for signal in upstream(tree.wiring, tree.wiring.outputs))
    used = {port.member for port in ports if port.is_output}
    for at, member in enumerate(tree.systems):
        if at not in used:
            message = "no output of the tree depends on this member, so it has no effect"
            yield Finding("warning", "unused-member", message, member=member.name)


class _Search:
    """The least and the greatest value found for some signals, over the ranges of the tree's inputs."""

    def __init__(self, tree: Tree, signals: list[int], samples: int | None) -> None:
        self._pipeline = pipeline_for(tree, samples)
        self._options = Options("ignore", "midpoint", samples)
        self._low, self._high = np.array([variable.range for variable in tree.inputs]).T
        rng, self._place = np.random.default_rng(0), {signal: at for at, signal in enumerate(signals)}
        # Each signal is searched twice, downwards and upwards. All searches share each pass through the tree.
        self._signals, self._signs = np.repeat(signals, 2), np.tile([-1, 1], len(signals))
        rows = spread(tree.inputs, _TRIAL_ROWS, rng)
        heights = self._signs[:, None] * self._all_signals(rows)[self._signals]
        tries = max(1, _TRIAL_ROWS // len(self._signals))
        self._rows, best = climb(self._heights, rows, heights, (self._low, self._high), tries, rng)
        self.ends = dict(zip(signals, (self._signs * best).reshape(-1, 2).tolist(), strict=True))
        self._ends_by_digits: dict[int, tuple[Array, Array]] = {}

    def _all_signals(self, rows: Array) -> Array:
        """Every signal's value at each row, as (signals, rows)."""
        blocks = member_blocks(self._pipeline, rows.T, 0, self._options)
        return np.vstack([rows.T, *(blocks[member][1].middles for member in sorted(blocks))])

    def _heights(self, rows: Array) -> Array:
        """What each search maximises, at rows of its own: (searches, tries) from (searches, tries, inputs)."""
        flat, signals = rows.reshape(-1, rows.shape[2]), np.repeat(self._signals, rows.shape[1])
        values = np.empty(len(flat))
        for start in range(0, len(flat), _TRIAL_ROWS):
            span = slice(start, start + _TRIAL_ROWS)
            values[span] = self._all_signals(flat[span])[signals[span], np.arange(len(flat[span]))]
        return self._signs[:, None] * values.reshape(rows.shape[:2])

    def example(self, signal: int, end: int, bound: float) -> tuple[Array, float]:
        """A row, in few digits, at which the signal passes a lower bound (end 0) or an upper one, and its value."""
        at = 2 * self._place[signal] + end
        for digits in ROUNDINGS:
            if digits not in self._ends_by_digits:
                rows = np.clip(rounded(self._rows, digits), self._low, self._high)
                self._ends_by_digits[digits] = rows, self._signs * self._heights(rows[:, None])[:, 0]
            rows, values = self._ends_by_digits[digits]
            if self._signs[at] * (values[at] - bound) > 0:
                break
        return rows[at], float(values[at])


def _beyond_range(tree: Tree, search: _Search, signal: int, target: Port) -> Iterator[Finding]:
    (low, high), (least, greatest) = port_variable(tree.systems, target).range, search.ends[signal]
    margin = _ROUNDING * (high - low)
    if not max(low - least, greatest - high) > margin:
        return
    end = int(greatest - high >= low - least)
    row, value = search.example(signal, end, (low - margin, high + margin)[end])
    causes = sorted(each for each in upstream(tree.wiring, [signal]) if each < len(row))
    place = ", ".join(f"{tree.inputs[at].name}={number_text(float(row[at]))}" for at in causes)
    source, name = tree.wiring.ports[signal], excerpt(tree.label(target))
    message = (
        f"{excerpt(tree.label(source))} reaches about {least:.4g} to {greatest:.4g}, and"
        f" {'feeds' if source.is_output else 'is shared with'} {name}, whose range is {vector_text((low, high))}:"
        f" it is {value:.6g} at {place}"
    )
    yield Finding("warning", "range-mismatch", message, example=tuple(row.tolist()), interval=(least, greatest))


def ranges(tree: Tree, samples: int | None) -> Iterator[Finding]:
    """Where a connection carries a value out of its input's range, and what the tree's later outputs reach."""
    if not tree.connections:
        return
    wiring = tree.wiring
    carried = {target: wiring.sources[target.member][target.variable] for _, target in tree.connections}
    search = _Search(tree, sorted({*carried.values(), *wiring.outputs}), samples)
    for target, signal in carried.items():
        yield from _beyond_range(tree, search, signal, target)
    for variable, signal in zip(tree.outputs, wiring.outputs, strict=True):
        if any(wiring.ports[source].is_output for source in wiring.sources[wiring.ports[signal].member]):
            least, greatest = search.ends[signal]
            message = f"in the whole tree, {excerpt(variable.name)} reaches about {least:.4g} to {greatest:.4g}"
            yield Finding("note", "output-reach", message, interval=(least, greatest))
