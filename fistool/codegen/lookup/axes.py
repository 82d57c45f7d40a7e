"""Where a lookup table has its points along one input: at the terms' corners, and then where they help most."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from fistool.codegen.lookup.scaling import Scaling
from fistool.engine.membership import lower_term
from fistool.errors import ModelError, excerpt
from fistool.model import Array, System, Term

#: Corners nearer to each other than this part of the range count as one, as 2 and 2.001 from a dragged mouse do.
_SAME_CORNER = 1e-3
#: How far beside a corner, as a part of the range, a second point may stand to hold a vertical edge.
_BESIDE = 1e-6
_SWEEPS = 8


def _terms(system: System, signal: int) -> Iterator[Term]:
    for member, sources in zip(system.systems, system.wiring.sources, strict=True):
        for variable, source in zip(member.inputs, sources, strict=True):
            yield from variable.terms if source == signal else ()


def _corners(terms: list[Term]) -> list[float]:
    """Those that most terms share come first."""
    uses = Counter(value for term in terms for value in term.corners)
    return [value for value, _ in uses.most_common()]


class Axis:
    """One input's candidate points, with the outputs at each along some lines through the other inputs."""

    def __init__(self, system: System, at: int, scaling: Scaling, steps: int) -> None:
        variable, terms = system.inputs[at], list(_terms(system, at))
        low, high = variable.range
        corners = [value for value in _corners(terms) if low < value < high]
        marked = np.array([low, high, *corners, *_corners([lower_term(each) for each in terms if each.lower_lag])])
        beside = scaling.step or _BESIDE * (high - low)
        between = [*np.linspace(low, high, steps + 1)[1:-1], *(marked - beside), *(marked + beside)]
        candidates = np.clip([*marked, *(float(f"{value:.14g}") for value in between)], low, high)
        self._x = np.unique(scaling.held(candidates)) + 0.0
        if len(self._x) < 2:
            cause = "has no width" if low == high else f"has no width as a {scaling.precision}"
            raise ModelError(f"the range of {excerpt(variable.name)} {cause}, so it cannot be an axis of a table")
        self._at, self._y = at, np.empty((len(self._x), 0))
        self._weights = np.gradient(self._x) / (high - low)
        self._is_corner = np.zeros(len(self._x), dtype=bool)
        self._is_corner[[0, -1]] = True
        for place in np.searchsorted(self._x, scaling.held(np.array(corners))):
            self._is_corner[place] |= abs(self._x[self._is_corner] - self._x[place]).min() > _SAME_CORNER * (high - low)

    def add_lines(self, through: Array, outputs: Callable[[Array], Array]) -> None:
        """A line through each of these rows. `outputs` answers for rows, in parts of each output's range."""
        rows = np.tile(through, (len(self._x), 1))
        rows[:, self._at] = np.repeat(self._x, len(through))
        self._y = np.hstack([self._y, outputs(rows).reshape(len(self._x), -1)])

    def with_count(self, count: int, corners_first: bool = True) -> Array:
        """That many points. If the corners come first and are more, those of them that matter most."""
        is_fixed = self._is_corner.copy()
        is_fixed[1:-1] &= corners_first
        only_corners = count <= is_fixed.sum()
        chosen = [0, len(self._x) - 1] if only_corners else np.flatnonzero(is_fixed).tolist()
        allowed = is_fixed | (not only_corners)
        splits = [self._best_split(start, end, allowed) for start, end in pairwise(chosen)]
        heapq.heapify(splits)
        while len(chosen) < min(count, len(self._x)):
            *_, start, middle, end = heapq.heappop(splits)
            chosen.append(middle)
            for part in ((start, middle), (middle, end)):
                heapq.heappush(splits, self._best_split(*part, allowed))
        chosen.sort()
        free = [at for at, place in enumerate(chosen) if not is_fixed[place]]
        for at in free * _SWEEPS:
            chosen[at] = self._best_split(chosen[at - 1], chosen[at + 1], allowed)[3]
        return self._x[chosen]

    def within(self, tolerance: float) -> Array:
        """The corners, and enough other points that no line strays further than this from its chords."""
        chosen = np.flatnonzero(self._is_corner).tolist()
        waiting, anywhere = list(pairwise(chosen)), np.ones_like(self._is_corner)
        while waiting:
            start, end = waiting.pop()
            if end - start > 1 and abs(self._off_chord(start, end)[1]).max() > tolerance:
                chosen.append(middle := self._best_split(start, end, anywhere)[3])
                waiting += [(start, middle), (middle, end)]
        return self._x[sorted(chosen)]

    def _off_chord(self, start: int, end: int) -> tuple[Array, Array]:
        """For the candidates between two: how far along each is, from 0 to 1, and the lines' errors there."""
        x, y = self._x, self._y
        part = (x[start + 1 : end, None] - x[start]) / (x[end] - x[start])
        return part, y[start + 1 : end] - y[start] - part * (y[end] - y[start])

    def _best_split(self, start: int, end: int, allowed: np.ndarray) -> tuple[float, int, int, int, int]:
        """(-squared error saved, -width, start, the best point between, end), so that the best sorts first."""
        if not allowed[start + 1 : end].any():
            return np.inf, 0, start, start, end
        part, errors = self._off_chord(start, end)
        weights = self._weights[start + 1 : end, None]

        def over_tent(values: Array, power: int) -> Array:
            """For each candidate, the sum of the values times a power of a tent that has its peak there."""
            rise, fall = part**power, (1 - part) ** power
            after = np.cumsum((values * fall)[::-1], axis=0)[::-1] - values * fall
            return np.cumsum(values * rise, axis=0) / rise + after / fall

        # A new point adds a tent, as high as its own error, to the chord.
        saved = (errors * (2 * over_tent(weights * errors, 1) - errors * over_tent(weights, 2))).sum(axis=1)
        saved[abs(saved) < 1e-24] = 0  # on a straight stretch, the middle wins
        best = np.lexsort((abs(part[:, 0] - 0.5), -saved, ~allowed[start + 1 : end]))[0]
        return -saved[best], start - end, start, start + 1 + int(best), end
