"""The array engine's stages, joined: from a block of rows to a system's raw outputs."""

import numpy as np

from fistool.engine.arrays import FEW_COLUMNS, spans, unbuffered, workspace
from fistool.engine.firing import Firing
from fistool.engine.mamdani import MamdaniOutput
from fistool.engine.membership import literal_degrees, term_banks
from fistool.engine.options import require_samples
from fistool.engine.plan import Plan, Structure, plan_for
from fistool.engine.radial import RadialFiring, is_radial
from fistool.engine.sugeno import SingletonOutput, SugenoOutput
from fistool.engine.type2 import Type2Mamdani, Type2Sugeno
from fistool.model import FIS, Array, System, Variable
from fistool.model.system import require_system
from fistool.model.trees import require_system_or_tree

# A block is long, to spread the cost of scikit-fuzzy's calls. The stages after them are wider, and take it in
# tiles that stay in the processor's cache.
_BLOCK_ROWS = 2**16
_BLOCK_CELLS = 2**20
_TILE_CELLS = 2**20

# Threads pass the interpreter lock at every NumPy call, so they pay only where calls are long. Mamdani outputs and
# shapes that scikit-fuzzy takes one term at a time make many short ones.
_THREADED_CELLS, _THREADED_CELLS_IN_SHORT_CALLS = 800_000, 2_400_000
_ALWAYS_THREADED_ROWS = 60_000


class Engine:
    """The stages of one system. It holds no state between calls, so threads can share it."""

    def __init__(self, structure: Structure, numbers: Array, samples: int | None) -> None:
        self.structure, fis = structure, structure.fis
        self.banks = term_banks(fis, structure.inputs, numbers)
        self.bank = self.banks[0]
        self.firing = firing = Firing(structure, numbers)
        self.radial = RadialFiring(self.bank, firing) if is_radial(structure) else None
        input_ranges, output_ranges = structure.limits(numbers)
        self.low, self.high = input_ranges.T[:, :, None]
        self.fallbacks = structure.fallbacks(numbers)[:, None]
        #: For each side, None or the (low, high) that its values are clipped to: infinite where a variable is not.
        self._input_bounds, self._output_bounds = _bounds(fis.inputs, input_ranges), _bounds(fis.outputs, output_ranges)

        #: The last stage of each output.
        self.outputs: list
        parts = [(structure, numbers, at, firing) for at in range(len(fis.outputs))]
        if fis.defuzz_method == "cogs":
            self.outputs = [SingletonOutput(*each) for each in parts]
        elif fis.type == "sugeno":
            self.outputs = [(Type2Sugeno if fis.is_type2 else SugenoOutput)(*each) for each in parts]
        else:
            self.outputs = [(Type2Mamdani if fis.is_type2 else MamdaniOutput)(*each, samples) for each in parts]

        #: About how many numbers one row needs at the widest stage.
        self.width = max(firing.widest, len(fis.rules), *(stage.width for stage in self.outputs))
        sums = sum(stage.width for stage in self.outputs) * firing.last_literals
        can_factor = all(isinstance(stage, SugenoOutput) and not stage.is_hedged for stage in self.outputs)
        self._factored = can_factor and not self.radial and 0 < sums <= firing.count
        # About how many numbers a row takes in the workspace: for its block's literals, and in its tile.
        derived, bounds = len(structure.inputs.derived), len(self.banks)
        self._literal_cells = 0 if self.radial else bounds * (self.bank.count * (2 if derived else 1) + derived)
        last_stage = 2 * bounds * max(stage.width for stage in self.outputs) + len(fis.rules) * (fis.type == "mamdani")
        self._tile_cells = bounds * firing.cells + last_stage
        if self._factored:
            self._tile_cells = 4 * max(sums, self.width // firing.last_literals)
        self._tile_rows = max(4, _TILE_CELLS // max(self._tile_cells, 2 * self.width * (not self._factored)))
        long_calls = fis.type == "sugeno" and not fis.is_type2 and all(group.broadcasts for group in self.bank.groups)
        cells = _THREADED_CELLS if long_calls else _THREADED_CELLS_IN_SHORT_CALLS
        cells_a_row = self.width + self.bank.count * (1 if self.radial else 4)
        #: From this many rows, threads pay.
        self.threaded_rows = min(_ALWAYS_THREADED_ROWS, max(64, cells // cells_a_row))

    def literals(self, columns: Array) -> list[Array]:
        """(literals, rows) for each bound."""
        structure, columns = self.structure, self.clipped(columns)
        return literal_degrees(structure.inputs, [bank.degrees(columns) for bank in self.banks], structure.fis)

    def clipped(self, columns: Array) -> Array:
        """(inputs, rows), with the inputs that the system itself clips moved into their ranges."""
        return columns if self._input_bounds is None else np.clip(columns, *self._input_bounds)

    def _nodes(self, literals: list[Array]) -> list[Array]:
        if self._factored:
            return self.firing.factors(*literals)
        return list(map((self.radial or self.firing).nodes, literals))

    def run(self, columns: Array) -> tuple[Array, Array]:
        """From (inputs, rows): the values (ends, outputs, rows), and (outputs, rows) that is 0 where there is none.

        There is one end for type-1, and two for type-2. Silence np.errstate around it.
        """
        columns, rows = self.clipped(columns), columns.shape[1]
        values = np.empty((len(self.banks), len(self.outputs), rows))
        mass = np.empty(values.shape[1:])
        if rows < FEW_COLUMNS:
            self._run_tiles(columns, values, mass)
            return values, mass
        unbuffered()
        with workspace.of(rows * self._literal_cells + min(rows, self._tile_rows) * self._tile_cells):
            self._run_tiles(columns, values, mass)
        return values, mass

    def _run_tiles(self, columns: Array, values: Array, mass: Array) -> None:
        literals = [columns] if self.radial else self.literals(columns)
        rows, kept = columns.shape[1], workspace.used
        for tile in spans(rows, -(-rows // self._tile_rows)):
            nodes = self._nodes([each[:, tile] for each in literals])
            with_nodes = workspace.used
            for at, stage in enumerate(self.outputs):
                values[:, at, tile], mass[at, tile] = stage.crisp(columns[:, tile], *nodes)
                workspace.used = with_nodes
            workspace.used = kept
        if self._output_bounds is not None:
            np.clip(values, *self._output_bounds, out=values)


def _bounds(variables: tuple[Variable, ...], ranges: Array) -> tuple[Array, Array] | None:
    if not any(clips := [variable.clip for variable in variables]):
        return None
    low, high = np.where(clips, ranges.T, [[-np.inf], [np.inf]])[:, :, None]
    return low, high


class Pipeline:
    """An engine for each member of a plan."""

    def __init__(self, plan: Plan, samples: int | None = None) -> None:
        self.system, self.wiring = plan.source, plan.source.wiring
        self.engines = [Engine(structure, numbers, samples) for structure, numbers in plan.members]
        widest = max(len(self.wiring.ports), *(engine.bank.count for engine in self.engines))
        self.block_rows = min(_BLOCK_ROWS, max(64, _BLOCK_CELLS // widest))
        self.threaded_rows = min(engine.threaded_rows for engine in self.engines)


def _pipeline(system: System, samples: int | None) -> Pipeline:
    return Pipeline(plan_for(system), samples)


def pipeline_for(system: System, samples: int | None = None) -> Pipeline:
    """The engines of a system or a tree, built on first use. Raises if it cannot be evaluated."""
    require_system_or_tree(system)
    require_samples(samples)
    return system.derived(_pipeline, samples)


def engine_for(fis: FIS, samples: int | None = None) -> Engine:
    require_system(fis)
    return pipeline_for(fis, samples).engines[0]
