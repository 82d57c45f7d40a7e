"""Running the engine over many rows: blocks, threads, and what to do with rows that have no plain answer."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fistool.data.rows import Rows
from fistool.engine.arrays import spans
from fistool.engine.pipeline import DEFAULT_SAMPLES, Engine, engine_for
from fistool.engine.threads import default_threads, on_threads
from fistool.errors import DataError, counted, excerpt, require_choice, require_count, warn
from fistool.model import FIS, Array
from fistool.model.parts import vector_text

OutOfRange = Literal["warn", "ignore", "clip", "error"]
NoRule = Literal["midpoint", "nan", "error"] | float
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Options:
    out_of_range: OutOfRange = "warn"
    no_rule: NoRule = "midpoint"
    samples: int = DEFAULT_SAMPLES
    threads: int | None = None

    def __post_init__(self) -> None:
        require_choice("out_of_range", self.out_of_range, ("warn", "ignore", "clip", "error"))
        if isinstance(self.no_rule, str | bool) or not isinstance(self.no_rule, Real):
            require_choice("no_rule (unless it is a number)", self.no_rule, ("midpoint", "nan", "error"))
        if self.threads is not None:
            require_count("threads", self.threads)

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "Options":
        for name in keywords:
            require_choice("option", name, cls.__dataclass_fields__)
        return cls(**keywords)


class Tally(NamedTuple):
    """How many rows there were, and how many had each kind of trouble."""

    rows: int = 0
    out_of_range: int = 0
    no_rule: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def warn(self, options: Options, advice: str = "fistool.diagnose tells which") -> None:
        troubles = []
        if self.out_of_range and options.out_of_range == "warn":
            troubles.append(f"{self.out_of_range:,} had an input outside its range")
        if self.no_rule and options.no_rule == "midpoint":
            troubles.append(f"{self.no_rule:,} had no rule fire for an output and got the midpoint of its range")
        if troubles:
            warn(f"of {counted(self.rows, 'row')}, {' and '.join(troubles)}; {advice}")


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
    outside: Mask | None  # (inputs, rows)
    unfired: Mask | None  # (outputs, rows)


def _evaluate_block(fis: FIS, engine: Engine, columns: Array, start: int, options: Options) -> Block:
    missing = outside = unfired = None
    if not ((columns >= engine.low) & (columns <= engine.high)).all():
        missing, outside = np.isnan(columns), (columns < engine.low) | (columns > engine.high)
        if options.out_of_range == "error" and outside.any():
            row, at = np.argwhere(outside.T)[0].tolist()
            variable = fis.inputs[at]
            found = f"{excerpt(variable.name)} is {columns[at, row]:.15g}"
            raise RowError(f"{found}, outside its range {vector_text(variable.range)}", start + row)
        if options.out_of_range == "clip":
            columns = np.clip(columns, engine.low, engine.high)
        columns = np.where(missing, engine.low, columns)
    with np.errstate(all="ignore"):
        values, mass = engine.run(columns)
    if missing is not None and (blank := missing.any(axis=0)).any():
        values[:, :, blank] = mass[:, blank] = np.nan
    if not mass.all():
        unfired = mass == 0
        if options.no_rule == "error":
            row, at = np.argwhere(unfired.T)[0].tolist()
            name, inputs = excerpt(fis.outputs[at].name), vector_text(columns[:20, row])
            raise RowError(f"no rule gives {name} a value at the inputs {inputs}", start + row)
        fallback = engine.midpoints if options.no_rule == "midpoint" else float(options.no_rule)
        np.copyto(values, fallback, where=unfired)
    return Block(values, missing, outside, unfired)


def _rows_with(mask: Mask | None) -> int:
    return 0 if mask is None else int(np.count_nonzero(mask.any(axis=0)))


def for_each_block(fis: FIS, rows: Rows, options: Options, store: Callable[[slice, Block], None]) -> Tally:
    """Evaluate every row, handing each block to `store`, perhaps from several threads."""
    engine = engine_for(fis, options.samples)

    def work(span: slice) -> Tally:
        block = _evaluate_block(fis, engine, rows.columns(span), span.start, options)
        store(span, block)
        return Tally(span.stop - span.start, _rows_with(block.outside), _rows_with(block.unfired))

    threads = 1
    if rows.count >= engine.threaded_rows:
        # The user's own functions may not be safe on threads.
        threads = options.threads or (1 if fis.functions else default_threads())
    if rows.count <= engine.block_rows and threads == 1:
        return work(slice(0, rows.count)) if rows.count else Tally()
    blocks = spans(rows.count, -(-rows.count // (engine.block_rows * threads)) * threads)
    return Tally(*map(sum, zip(*on_threads(work, blocks, threads), strict=True)))


def evaluate_rows(fis: FIS, rows: Rows, options: Options, interval: bool = False) -> tuple[Array, Tally]:
    """(rows, outputs), or (rows, outputs, 2) for the interval's ends, without warning: the tally can."""
    result = np.empty((rows.count, len(fis.outputs), 2) if interval else (rows.count, len(fis.outputs)))

    def store(span: slice, block: Block) -> None:
        if interval:
            result[span] = block.values.T
        else:
            result[span] = (block.values[0] if len(block.values) == 1 else block.values.mean(axis=0)).T

    return result, for_each_block(fis, rows, options, store)
