"""The array engine: one system's stages joined, and run over many rows in blocks and on threads.

It also applies the options for rows that are missing, out of range or fire no rule.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fistool.data.rows import Rows
from fistool.engine.arrays import FEW_COLUMNS, Mask, default_threads, over_blocks, spans, unbuffered, workspace
from fistool.engine.firing import Firing, RadialFiring, ShapeLoops, is_radial, literal_degrees, term_banks
from fistool.engine.options import Options, require_samples
from fistool.engine.outputs import (
    MamdaniOutput,
    SampledOutput,
    SingletonOutput,
    SugenoOutput,
    Type2Mamdani,
    Type2Sugeno,
)
from fistool.engine.plan import Plan, Structure, plan_for
from fistool.errors import DataError, counted, excerpt, warn
from fistool.model import FIS, Array, System, Variable
from fistool.model.system import require_system
from fistool.model.trees import require_system_or_tree
from fistool.model.values import vector_text

# A block of rows is long, to spread the cost of scikit-fuzzy's calls. The stages after them are wider, and take it in
# tiles that stay in the processor's cache. A cell is one number in an array.
_BLOCK_ROWS = 2**16
_BLOCK_CELLS = 2**20
_TILE_CELLS = 2**20

# Threads pass the interpreter lock at every NumPy call, so they pay only where calls are long. Mamdani outputs and
# shapes that scikit-fuzzy takes one term at a time make many short ones.
_THREADED_CELLS, _THREADED_CELLS_IN_SHORT_CALLS = 800_000, 2_400_000
_ALWAYS_THREADED_ROWS = 60_000


class Engine:
    """The stages of one system. It holds no state between calls, so threads can share it."""

    def __init__(
        self, structure: Structure, numbers: Array, samples: int | None, loops: ShapeLoops | None = None
    ) -> None:
        self.structure, fis = structure, structure.fis
        self.banks = term_banks(fis, structure.inputs, numbers, loops)
        self.bank = self.banks[0]  # the upper functions, which are all that a type-1 system has
        self.firing = firing = Firing(structure, numbers)
        self.radial = RadialFiring(self.bank, firing) if is_radial(structure) else None
        input_ranges, output_ranges = structure.limits(numbers)
        self.low, self.high = input_ranges.T[:, :, None]
        self.fallbacks = structure.fallbacks(numbers)[:, None]
        #: For each side, None or the (low, high) that its values are clipped to: infinite where a variable is not.
        self._input_bounds = _clip_bounds(fis.inputs, input_ranges)
        self._output_bounds = _clip_bounds(fis.outputs, output_ranges)

        #: The last stage of each output.
        self.outputs: list = []
        for at in range(len(fis.outputs)):
            if fis.defuzz_method == "cogs":
                stage: Any = SingletonOutput(structure, numbers, at, firing)
            elif fis.type == "sugeno":
                stage = (Type2Sugeno if fis.is_type2 else SugenoOutput)(structure, numbers, at, firing)
            else:
                stage = (Type2Mamdani if fis.is_type2 else MamdaniOutput)(structure, numbers, at, firing, samples)
            self.outputs.append(stage)

        #: About how many numbers one row needs at the widest stage.
        self.width = max(firing.widest, len(fis.rules), *(stage.width for stage in self.outputs))
        self._choose_tile_size()
        has_long_calls = fis.type == "sugeno" and not fis.is_type2 and all(each.broadcasts for each in self.bank.groups)
        cells = _THREADED_CELLS if has_long_calls else _THREADED_CELLS_IN_SHORT_CALLS
        cells_a_row = self.width + self.bank.count * (1 if self.radial else 4)
        #: Threads save time from this many rows.
        self.threaded_rows = min(_ALWAYS_THREADED_ROWS, max(64, cells // cells_a_row))

    def _choose_tile_size(self) -> None:
        """Estimate how many numbers of the workspace a row takes, for its literals and in its tile."""
        firing, bounds, derived = self.firing, len(self.banks), len(self.structure.inputs.derived)
        # With derived literals, the terms' degrees are copied into a longer array that holds both.
        self._literal_cells = 0 if self.radial else bounds * (self.bank.count * (2 if derived else 1) + derived)
        sums = sum(stage.width for stage in self.outputs) * firing.last_literals
        can_factor = all(isinstance(stage, SugenoOutput) and not stage.is_hedged for stage in self.outputs)
        #: Whether the last input's degrees multiply the sums over the rules, which is cheaper for a grid of rules.
        self._factored = can_factor and not self.radial and 0 < sums <= firing.count
        if self._factored:
            self._tile_cells = widest = 4 * max(sums, self.width // firing.last_literals)
        else:
            self._tile_cells = bounds * (firing.cells + 2 * max(stage.width for stage in self.outputs))
            if self.structure.fis.type == "mamdani":
                self._tile_cells += len(firing.weights)
            widest = max(self._tile_cells, 2 * self.width)
        self._tile_rows = max(4, _TILE_CELLS // widest)

    def literals(self, columns: Array) -> list[Array]:
        """The literals' degrees, (literals, rows), for each bound."""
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
        """The values (ends, outputs, rows) for (inputs, rows), and a mass (outputs, rows) that is 0 if no rule fires.

        There is one end for type-1, and two for type-2. The caller silences NumPy's warnings.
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
        # Setting `used` back frees the arrays that were taken since.
        rows, with_literals = columns.shape[1], workspace.used
        for tile in spans(rows, math.ceil(rows / self._tile_rows)):
            nodes = self._nodes([each[:, tile] for each in literals])
            with_nodes = workspace.used
            for at, stage in enumerate(self.outputs):
                values[:, at, tile], mass[at, tile] = stage.crisp(columns[:, tile], *nodes)
                workspace.used = with_nodes
            workspace.used = with_literals
        if self._output_bounds is not None:
            np.clip(values, *self._output_bounds, out=values)


def _clip_bounds(variables: tuple[Variable, ...], ranges: Array) -> tuple[Array, Array] | None:
    if not any(clips := [variable.clip for variable in variables]):
        return None
    low, high = np.where(clips, ranges.T, [[-np.inf], [np.inf]])[:, :, None]
    return low, high


class Pipeline:
    """An engine for each member of a plan."""

    def __init__(self, plan: Plan, samples: int | None = None, loops: ShapeLoops | None = None) -> None:
        self.system, self.wiring = plan.source, plan.source.wiring
        self.engines = [Engine(structure, numbers, samples, loops) for structure, numbers in plan.members]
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


class RowCounts(NamedTuple):
    """How many rows there were, and how many were out of range or fired no rule."""

    rows: int = 0
    out_of_range: int = 0
    no_rule: int = 0
    #: An output term that misses every sample, which may be why no rule gave a value.
    missed: str = ""

    def plus(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.rows + other.rows,
            self.out_of_range + other.out_of_range,
            self.no_rule + other.no_rule,
            self.missed or other.missed,
        )

    def warn(self, options: Options, advice: str = "{fistool.diagnose} tells which") -> None:
        parts = []
        if self.out_of_range and options.out_of_range == "warn":
            parts.append(f"{self.out_of_range:,} had an input outside its range")
        if self.no_rule and options.no_rule == "midpoint":
            also = f" (or only rules whose term misses every sample, as {self.missed} does)" if self.missed else ""
            parts.append(f"{self.no_rule:,} had no rule fire for an output{also} and got the midpoint of its range")
        if parts:
            warn(f"of {counted(self.rows, 'row')}, {' and '.join(parts)}", advice=advice)


class RowError(DataError):
    """A row that the options forbid. `row` counts from 0."""

    def __init__(self, cause: str, row: int = 0) -> None:
        super().__init__(f"row {row} (counting from 0): {cause}")
        self.cause, self.row = cause, row

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return RowError, (self.cause, self.row)


class Block(NamedTuple):
    """One block's results. A mask is None where it would be all False."""

    values: Array  # (ends, outputs, rows)
    missing: Mask | None  # (inputs, rows)
    outside: Mask | None  # (the members' inputs, rows)
    unfired: Mask | None  # (the members' outputs, rows)
    unanswered: Mask | None = None  # the same, without the outputs that took a default of their own

    @property
    def middles(self) -> Array:
        """(outputs, rows)."""
        return self.values[0] if len(self.values) == 1 else self.values.mean(axis=0)


def checked_inputs(
    engine: Engine, columns: Array, start: int, options: Options, prefix: str = ""
) -> tuple[Array, Mask | None, Mask | None]:
    """The inputs after the option `out_of_range`, with masks of those that are missing and those out of range.

    A missing value is replaced by the low end of its range. `prefix` stands before a variable's name in a message.
    """
    columns = engine.clipped(columns)
    if ((columns >= engine.low) & (columns <= engine.high)).all():
        return columns, None, None
    missing, outside = np.isnan(columns), (columns < engine.low) | (columns > engine.high)
    if options.out_of_range == "error" and outside.any():
        row, at = np.argwhere(outside.T)[0].tolist()
        variable = engine.structure.fis.inputs[at]
        found = f"{excerpt(prefix + variable.name)} is {columns[at, row]:.15g}"
        raise RowError(f"{found}, outside its range {vector_text(variable.range)}", start + row)
    if options.out_of_range == "clip":
        columns = np.clip(columns, engine.low, engine.high)
    return np.where(missing, engine.low, columns), missing, outside


def _member_block(engine: Engine, columns: Array, start: int, options: Options, prefix: str = "") -> Block:
    fis, unfired, unanswered = engine.structure.fis, None, None
    columns, missing, outside = checked_inputs(engine, columns, start, options, prefix)
    with np.errstate(all="ignore"):
        values, mass = engine.run(columns)
    if missing is not None and (blank := missing.any(axis=0)).any():
        values[:, :, blank] = mass[:, blank] = np.nan
    if not mass.all():
        unfired = mass == 0
        if options.no_rule == "error":
            row, at = np.argwhere(unfired.T)[0].tolist()
            name, inputs = excerpt(prefix + fis.outputs[at].name), vector_text(columns[:20, row])
            raise RowError(f"no rule gives {name} a value at the inputs {inputs}", start + row)
        fallback = engine.fallbacks if options.no_rule == "midpoint" else float(options.no_rule)
        np.copyto(values, fallback, where=unfired)
        unanswered = unfired[[options.no_rule != "midpoint" or each.default is None for each in fis.outputs]]
    return Block(values, missing, outside, unfired, unanswered)


def member_blocks(pipeline: Pipeline, columns: Array, start: int, options: Options) -> dict[int, tuple[Array, Block]]:
    """Each member's inputs and results, in the order of evaluation. Members pass on the middles of their intervals."""
    wiring, signals, found = pipeline.wiring, dict(enumerate(columns)), {}
    for member in wiring.order:
        engine, own = pipeline.engines[member], np.array([signals[source] for source in wiring.sources[member]])
        found[member] = own, _member_block(engine, own, start, options, f"{engine.structure.fis.name}/")
        signals.update(zip(wiring.results(member), found[member][1].middles, strict=True))
    return found


def evaluate_block(pipeline: Pipeline, columns: Array, start: int, options: Options) -> Block:
    """The results of a system or a tree for (inputs, rows). `start` is the first row's number, for messages."""
    if isinstance(pipeline.system, FIS):
        return _member_block(pipeline.engines[0], columns, start, options)
    blocks = {member: block for member, (_, block) in member_blocks(pipeline, columns, start, options).items()}
    ports = [pipeline.wiring.ports[signal] for signal in pipeline.wiring.outputs]
    ends = np.broadcast_arrays(*(blocks[port.member].values[:, port.variable] for port in ports))

    def joined(field: str) -> Mask | None:
        masks = [getattr(block, field) for block in blocks.values() if getattr(block, field) is not None]
        return np.concatenate(masks) if masks else None

    missing = None if joined("missing") is None else np.isnan(columns)
    return Block(np.stack(ends, axis=1), missing, joined("outside"), joined("unfired"), joined("unanswered"))


def _rows_with(mask: Mask | None) -> int:
    return 0 if mask is None else int(np.count_nonzero(mask.any(axis=0)))


def for_each_block(fis: System, rows: Rows, options: Options, store: Callable[[slice, Block], None]) -> RowCounts:
    """Evaluate every row, handing each block to `store`, perhaps from several threads."""
    pipeline = pipeline_for(fis, options.samples)

    def work(span: slice) -> RowCounts:
        block = evaluate_block(pipeline, rows.columns(span), span.start, options)
        store(span, block)
        missed = "" if block.unfired is None else _missed_term(pipeline)
        return RowCounts(span.stop - span.start, _rows_with(block.outside), _rows_with(block.unanswered), missed)

    threads = 1
    if rows.count >= pipeline.threaded_rows:
        # The user's own functions may not be safe on threads.
        is_safe = not any(each.functions for each in fis.systems)
        threads = options.threads or (default_threads() if is_safe else 1)
    return reduce(RowCounts.plus, over_blocks(work, rows.count, pipeline.block_rows, threads) or [RowCounts()])


def _missed_term(pipeline: Pipeline) -> str:
    """A concluded term that is 0 at every sample, in words, if there is one."""
    for engine in pipeline.engines:
        for variable, stage in zip(engine.structure.fis.outputs, engine.outputs, strict=True):
            if isinstance(stage, SampledOutput) and (missed := stage.aggregators[0].missed):
                return f"{excerpt(variable.terms[missed[0]].name)} of {excerpt(variable.name)}"
    return ""


def evaluate_rows(fis: System, rows: Rows, options: Options, interval: bool = False) -> tuple[Array, RowCounts]:
    """(rows, outputs), or (rows, outputs, 2) for the interval's ends. The caller warns, through the counts."""
    result = np.empty((rows.count, len(fis.outputs), 2) if interval else (rows.count, len(fis.outputs)))

    def store(span: slice, block: Block) -> None:
        result[span] = (block.values if interval else block.middles).T

    return result, for_each_block(fis, rows, options, store)
