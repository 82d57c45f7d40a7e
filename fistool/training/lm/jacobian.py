"""The derivatives of any system or tree by its numbers, from small changes at each stage of the array engine.

Changing each number in turn and evaluating the whole system would repeat nearly all the work. Here an input term is
changed only in the rows where it holds, all such terms at once; and an output term only reruns the last stage.
A row where no rule fires gets the derivative 0. Silence np.errstate around these calls.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from fistool.engine.arrays import Indices, spans
from fistool.engine.batch import Engine, Pipeline, member_blocks
from fistool.engine.membership import literal_degrees, term_banks
from fistool.engine.options import Options
from fistool.engine.plan import Plan
from fistool.model import Array
from fistool.model.sampling import DEFAULT_SAMPLES
from fistool.training.derivatives import zero_unless_finite

#: The relative size of a change. It leaves half the digits of a difference, and crosses no edge that may move.
_CHANGE = 1e-7
_TILE_CELLS = 2**18
_QUIET = Options(out_of_range="ignore")


class _Member:
    """One system, with its `slots` changed by `steps`."""

    def __init__(self, engine: Engine, numbers: Array, slots: Indices, steps: Array) -> None:
        self._engine, self._steps, structure = engine, steps, engine.structure
        side, fis = structure.inputs, structure.fis
        sizes = [len(term.params) for variable in side.variables for term in variable.terms]
        terms = np.arange(len(sizes))
        term_of = np.append(np.repeat(terms, sizes), np.repeat(terms, 3))  # the parameters, then any lower settings

        def changed(entries: list[int]) -> Array:
            moved = numbers.copy()
            moved[slots[entries]] += steps[entries]
            return moved

        # Terms do not depend on each other, so one bank serves for a parameter of every term.
        rounds: defaultdict[int, list[int]] = defaultdict(list)
        seen: defaultdict[int, int] = defaultdict(int)
        for entry in np.flatnonzero(slots < side.lower.stop).tolist():
            rounds[seen[term := term_of[slots[entry]]]].append(entry)
            seen[term] += 1
        self._banks = [(own, term_of[slots[own]], term_banks(fis, side, changed(own))) for own in rounds.values()]
        # For each parameter of an output term, the last stage with that parameter changed.
        sampled = [DEFAULT_SAMPLES] * (fis.type == "mamdani")
        self._stages = [
            (entry, at, type(stage)(structure, changed([entry]), at, engine.firing, *sampled))
            for at, (own, stage) in enumerate(zip(structure.outputs, engine.outputs, strict=True))
            for entry in np.flatnonzero((slots >= own.params.start) & (slots < own.lower.stop)).tolist()
        ]

    def _nodes(self, degrees: list[Array]) -> list[Array]:
        structure = self._engine.structure
        return list(map(self._engine.firing.nodes, literal_degrees(structure.inputs, degrees, structure.fis)))

    def _values(self, at: int, stage: Any, columns: Array, nodes: list[Array]) -> Array:
        values, mass = stage.crisp(columns, *nodes)
        if (output := self._engine.structure.fis.outputs[at]).clip:
            values = np.clip(values, *output.range)
        return np.where(mass > 0, np.mean(values, axis=0) if len(nodes) > 1 else values, np.nan)

    def _outputs(self, columns: Array, nodes: list[Array]) -> Array:
        return np.array([self._values(*each, columns, nodes) for each in enumerate(self._engine.outputs)])

    def by_numbers(self, columns: Array) -> Array:
        """(slots, outputs, rows): how the outputs change with each number."""
        columns = self._engine.clipped(columns)
        degrees = [bank.degrees(columns) for bank in self._engine.banks]
        nodes = self._nodes(degrees)
        outputs = self._outputs(columns, nodes)
        changes = np.zeros((len(self._steps), *outputs.shape))
        for entry, at, stage in self._stages:
            changes[entry, at] = self._values(at, stage, columns, nodes) - outputs[at]
        # An input term's parameter changes its degree by some ratio, and the degree changes the outputs.
        for bound, own in enumerate(degrees):
            growths = [
                zero_unless_finite(banks[bound].degrees(columns)[terms] / own[terms] - 1)
                for _, terms, banks in self._banks
            ]
            matters = np.zeros(own.shape, dtype=bool)
            for (_, terms, _), growth in zip(self._banks, growths, strict=True):
                matters[terms] |= growth != 0
            by_growth = self._by_growth(columns, degrees, outputs, bound, *np.nonzero(matters))
            for (entries, terms, _), growth in zip(self._banks, growths, strict=True):
                changes[entries] += by_growth[terms] * growth[:, None]
        return zero_unless_finite(changes) / self._steps[:, None, None]

    def _by_growth(
        self, columns: Array, degrees: list[Array], outputs: Array, bound: int, terms: Indices, rows: Indices
    ) -> Array:
        """(terms, outputs, rows): the derivative by the logarithm of a degree, for these pairs of term and row."""
        found = np.zeros((len(degrees[0]), *outputs.shape))
        tiles = -(-len(rows) * max(self._engine.width, len(found)) // _TILE_CELLS)
        for tile in spans(len(rows), min(tiles, len(rows))) if len(rows) else ():
            some = [each.take(rows[tile], axis=1) for each in degrees]
            some[bound][terms[tile], np.arange(tile.stop - tile.start)] *= 1 - _CHANGE
            lessened = self._outputs(columns.take(rows[tile], axis=1), self._nodes(some))
            found[terms[tile], :, rows[tile]] = zero_unless_finite(outputs[:, rows[tile]] - lessened).T / _CHANGE
        return found

    def by_input(self, columns: Array, at: int) -> Array:
        """(outputs, rows): the derivative by one input."""
        engine, moved = self._engine, columns.copy()
        moved[at] += (step := _CHANGE * (float(engine.high[at, 0] - engine.low[at, 0]) or 1.0))
        before, after = (
            self._outputs(each, self._nodes([b.degrees(each) for b in engine.banks]))
            for each in map(engine.clipped, (columns, moved))
        )
        return zero_unless_finite(after - before) / step


class Jacobian:
    """The outputs' derivatives by a plan's numbers at `slots`. `scales` has the size of a typical move for each."""

    def __init__(self, plan: Plan, pipeline: Pipeline, slots: Indices, scales: Array) -> None:
        self._pipeline, self._count = pipeline, len(slots)
        # Far from 0, a number has fewer digits to spare.
        steps = np.maximum(_CHANGE * scales, 1e-12 * np.abs(plan.numbers[slots]))
        self._entries = [np.flatnonzero((slots >= span.start) & (slots < span.stop)) for span in plan.spans]
        self._members = [
            _Member(engine, plan.numbers[span], slots[own] - span.start, steps[own])
            for engine, span, own in zip(pipeline.engines, plan.spans, self._entries, strict=True)
        ]

    def at(self, columns: Array) -> Array:
        """(slots, outputs, rows) from (inputs, rows). The chain rule carries each member's along the wiring."""
        wiring = self._pipeline.wiring
        by_signal: dict[int, Array] = {}
        for number, (inputs, _) in member_blocks(self._pipeline, columns, 0, _QUIET).items():
            member, results = self._members[number], wiring.results(number)
            slopes = np.zeros((self._count, len(results), columns.shape[1]))
            slopes[self._entries[number]] = member.by_numbers(inputs)
            for at, source in enumerate(wiring.sources[number]):
                if source in by_signal:
                    slopes += by_signal[source][:, None] * member.by_input(inputs, at)
            by_signal.update(zip(results, slopes.transpose(1, 0, 2), strict=True))
        return np.stack([by_signal[signal] for signal in wiring.outputs], axis=1)
