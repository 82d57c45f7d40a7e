"""Running the engine over many rows: blocks, threads, and what to do with rows that have no plain answer."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from fistool.data.rows import Rows
from fistool.engine.arrays import Mask
from fistool.engine.mamdani import SampledOutput
from fistool.engine.options import Options
from fistool.engine.pipeline import Engine, Pipeline, pipeline_for
from fistool.engine.threads import default_threads, over_blocks
from fistool.errors import DataError, counted, excerpt, warn
from fistool.model import FIS, Array, System
from fistool.model.values import vector_text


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


def admitted(
    engine: Engine, columns: Array, start: int, options: Options, prefix: str = ""
) -> tuple[Array, Mask | None, Mask | None]:
    """(inputs, rows) as the stages may take them, which of them are missing, and which are out of range.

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
    columns, missing, outside = admitted(engine, columns, start, options, prefix)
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


def member_inputs(pipeline: Pipeline, columns: Array, start: int, options: Options) -> dict[int, Array]:
    """Each member's inputs. Nothing is evaluated for a single system, unless a row without a rule is an error."""
    if isinstance(pipeline.system, FIS) and options.no_rule != "error":
        return {0: columns}
    return {member: own for member, (own, _) in member_blocks(pipeline, columns, start, options).items()}


def evaluate_block(pipeline: Pipeline, columns: Array, start: int, options: Options) -> Block:
    """From (inputs, rows). `start` is the first row's number, for messages."""
    if isinstance(pipeline.system, FIS):
        return _member_block(pipeline.engines[0], columns, start, options)
    blocks = {member: block for member, (_, block) in member_blocks(pipeline, columns, start, options).items()}
    ports = [pipeline.wiring.ports[signal] for signal in pipeline.wiring.outputs]
    ends = np.broadcast_arrays(*(blocks[port.member].values[:, port.variable] for port in ports))
    _, missing, *others = ([each for each in part if each is not None] for part in zip(*blocks.values(), strict=True))
    masks = (np.concatenate(part) if part else None for part in others)
    return Block(np.stack(ends, axis=1), np.isnan(columns) if missing else None, *masks)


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
        threads = options.threads or (1 if any(each.functions for each in fis.systems) else default_threads())
    return reduce(RowCounts.plus, over_blocks(work, rows.count, pipeline.block_rows, threads) or [RowCounts()])


def _missed_term(pipeline: Pipeline) -> str:
    """A concluded term that is 0 at every sample, in words, if there is one."""
    for engine in pipeline.engines:
        for variable, stage in zip(engine.structure.fis.outputs, engine.outputs, strict=True):
            for term in stage.aggregators[0].missed if isinstance(stage, SampledOutput) else ():
                return f"{excerpt(variable.terms[term].name)} of {excerpt(variable.name)}"
    return ""


def evaluate_rows(fis: System, rows: Rows, options: Options, interval: bool = False) -> tuple[Array, RowCounts]:
    """(rows, outputs), or (rows, outputs, 2) for the interval's ends. The caller warns, through the counts."""
    result = np.empty((rows.count, len(fis.outputs), 2) if interval else (rows.count, len(fis.outputs)))

    def store(span: slice, block: Block) -> None:
        result[span] = (block.values if interval else block.middles).T

    return result, for_each_block(fis, rows, options, store)
