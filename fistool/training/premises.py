"""Moving the input terms' parameters: in what units, and how far they may go."""

import numpy as np

from fistool.engine.arrays import Indices
from fistool.engine.batch import Mask
from fistool.model import Array
from fistool.model.shapes import SHAPES, Role, Shape
from fistool.training.network import Network

_PROBES = 257


def _runs(shape: Shape, slots: Indices, start: Array) -> list[Indices]:
    """Arrays (corners, terms) of the parameters that must stay in order."""
    names = list(shape.params)
    runs = [slots[[names.index(name) for name in run.split()]] for run in shape.ordered]
    if set(shape.params.values()) != {Role.POSITION}:
        return runs
    # A shape made of corners may be legal with them crossed, but training does not cross them.
    in_order = (np.diff(start[slots], axis=0) >= 0).all(axis=0)
    return [slots[:, in_order], *(run[:, ~in_order] for run in runs)]


class Premises:
    def __init__(self, network: Network, free: Mask) -> None:
        self.free, self._bank, self._start = free, network.bank, network.start.premises
        self._ranges = np.array([variable.range for variable in network.fis.inputs])
        self._roles = {role: np.zeros(len(free), dtype=bool) for role in Role}
        self._runs: list[Indices] = []
        for group in network.bank.groups:
            if shape := SHAPES.get(group.shape):
                for slots, role in zip(group.slots, shape.params.values(), strict=True):
                    self._roles[role][slots] = True
                self._runs += [run for run in _runs(shape, group.slots, self._start) if run.size]
        self._signed = np.flatnonzero(self._roles[Role.WIDTH] | self._roles[Role.EXPONENT])

    def legal(self, moved: Array, before: Array) -> Array:
        """The parameters after a move, changed in place as little as keeps every shape sound."""
        if (crossed := self._signed[moved[self._signed] * before[self._signed] <= 0]).size:
            # A width acts by its size alone, so mirroring it changes no degree.
            mirrored = self._roles[Role.WIDTH][crossed] & (moved[crossed] != 0)
            halved = np.where(np.abs(before[crossed]) > 1e-100, before[crossed] / 2, before[crossed])
            moved[crossed] = np.where(mirrored, -moved[crossed], halved)
        for run in self._runs:
            for slots in run.T[(np.diff(moved[run], axis=0) < 0).any(axis=0)]:
                values, free = moved[slots], self.free[slots]
                values[free] = np.sort(values[free])
                floor = np.maximum.accumulate(np.where(free, -np.inf, values))
                ceiling = np.minimum.accumulate(np.where(free, np.inf, values)[::-1])[::-1]
                moved[slots] = np.clip(values, floor, ceiling)
        return moved


class Coordinates(Premises):
    """The free premises as unitless distances from the start.

    A position counts in its own term's widths, and the other roles in the logarithm of their ratio to the start.
    """

    def __init__(self, network: Network, free: Mask) -> None:
        super().__init__(network, free.copy())
        self._is_ratio = ~self._roles[Role.POSITION] & (self._start != 0)
        self._units = np.ones(len(free))
        for group in self._bank.groups:
            spans = np.ptp(self._ranges[group.inputs], axis=1)
            widths = self._widths(group.slots, np.where(spans > 0, spans, 1.0))
            self._units[group.slots] = np.where(self._roles[Role.SLOPE][group.slots], 1 / widths, widths)
        self._units[self._roles[Role.EXPONENT]] = 1
        for run in self._runs:
            # A vertical edge has no derivative to follow, and is usually a shoulder that closes the range.
            vertical = np.diff(self._start[run], axis=0) == 0
            vertical[1:-1] = False
            self.free[run[1:][vertical]] = self.free[run[:-1][vertical]] = False
        self.slots = np.flatnonzero(self.free)
        self._probes = np.linspace(self._ranges[:, 0], self._ranges[:, 1], _PROBES, axis=1)

    def _widths(self, slots: Indices, spans: Array) -> Array:
        values, roles = self._start[slots], {role: mask[slots[:, 0]] for role, mask in self._roles.items()}
        if roles[Role.WIDTH].any():
            widths = np.abs(values[roles[Role.WIDTH]]).mean(axis=0)
        elif roles[Role.SLOPE].any():
            widths = 2 / np.maximum(np.abs(values[roles[Role.SLOPE]]).mean(axis=0), 2 / spans)
        else:
            widths = np.ptp(values, axis=0) / 4
        return np.where(widths > 0, np.minimum(widths, spans), spans)

    def of(self, premises: Array) -> Array:
        ratios = np.divide(premises, self._start, out=np.ones(len(premises)), where=self._is_ratio)
        return np.where(self._is_ratio, np.log(ratios), (premises - self._start) / self._units)[self.slots]

    def slopes(self, premises: Array) -> Array:
        """Each free premise's derivative by its coordinate."""
        return np.where(self._is_ratio, premises, self._units)[self.slots]

    def moved(self, premises: Array, step: Array) -> Array:
        moved = premises.copy()
        moved[self.slots] += self.slopes(premises) * np.where(self._is_ratio[self.slots], np.expm1(step), step)
        self.legal(moved, premises)
        return self._without_gaps(moved, premises) if self._runs else moved

    def widening(self, factor: float) -> Array:
        """The step from the start that stretches every term about its centre."""
        step = np.log(factor) * (self._roles[Role.WIDTH] * 1.0 - self._roles[Role.SLOPE]) * self._is_ratio
        for group in self._bank.groups:
            if (slots := group.slots[self._roles[Role.POSITION][group.slots[:, 0]]]).size:
                step[slots] = (factor - 1) * (self._start[slots] - self._start[slots].mean(axis=0)) / self._units[slots]
        return step[self.slots]

    def _without_gaps(self, moved: Array, before: Array) -> Array:
        """Hold back the terms whose move would leave a part of an input's range with no term."""
        holds = self._bank.degrees(self._probes, moved) > 0
        covered = np.zeros(self._probes.shape, dtype=bool)
        for group in self._bank.groups:
            np.logical_or.at(covered, group.inputs, holds[group.rows])
        if covered.all():
            return moved
        held = self._bank.degrees(self._probes, before) > 0
        for group in self._bank.groups:
            slots = group.slots[:, (held[group.rows] & ~covered[group.inputs]).any(axis=1)]
            moved[slots] = before[slots]
        return moved
