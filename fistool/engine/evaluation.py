"""The public functions that run the array engine: `evaluate`, `predict`, `strengths` and `diagnose`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fistool import display
from fistool.data.categories import class_labels, input_categories, output_classes
from fistool.data.frames import labels_of, numeric
from fistool.data.rows import Rows, as_rows
from fistool.engine.arrays import CACHED_CELLS, Mask
from fistool.engine.batch import Block, checked_inputs, evaluate_rows, for_each_block, member_blocks, pipeline_for
from fistool.engine.options import NoRule, Options, OutOfRange
from fistool.engine.plan import plan_for
from fistool.errors import counted
from fistool.model import FIS, Array, System, Tree


def evaluate(
    fis: System,
    inputs: Any,
    *,
    out_of_range: OutOfRange = "warn",
    no_rule: NoRule = "midpoint",
    samples: int | None = None,
    threads: int | None = None,
    interval: bool = False,
) -> Any:
    """The system's outputs, in the form that the inputs came in.

    One row gives an array (outputs,), rows (N, inputs) give (N, outputs), a dict by input name gives a dict by
    output name, and a DataFrame gives a DataFrame. A NaN or masked input gives NaN for its row.
    An input of categories takes their names. For one row at a time in a loop, use `compile`.

    out_of_range: "warn" and "ignore" use the value as it is, as MATLAB does; "clip" moves it into range.
    no_rule: the answer where no rule fires: the "midpoint" of the output's range, "nan", a number, or "error".
        An output that has a default of its own takes that in place of the midpoint.
    samples: how many points of a Mamdani output's range are used. By default, a system's own sampling holds.
    threads: the most threads that a large batch may use.
    interval: return (left, right), the ends of a type-2 system's interval, in place of its middle.
    """
    plan_for(fis)  # a fault in the system is reported before one in the inputs
    options, rows = Options(out_of_range, no_rule, samples, threads), as_rows(fis, inputs)
    results, counts = evaluate_rows(fis, rows, options, interval)
    counts.warn(options)
    if interval:
        return rows.answer(results[..., 0], fis.output_names), rows.answer(results[..., 1], fis.output_names)
    return rows.answer(results, fis.output_names)


def class_votes(fis: FIS, rows: Any) -> Array:
    """(rows, classes): the sum of the strengths of each class's rules."""
    concluded = np.equal.outer([rule.consequent[0] for rule in fis.rules], range(1, len(fis.outputs[0].terms) + 1))
    return strengths(fis, rows, out_of_range="ignore") @ concluded


def sample_rows(fis: System, X: Any, takes_unseen: bool = False) -> Rows:
    """Rows as scikit-learn reads them: with one input, a 1-D array is many rows."""
    plan_for(fis)  # refuses what cannot be evaluated
    if len(fis.inputs) == 1 and labels_of(X) is None:
        X = np.asarray(X, dtype=object) if input_categories(fis) else numeric(X, "inputs")
        X = X.reshape(-1, 1) if X.ndim == 1 else X
    return as_rows(fis, X, takes_unseen)


def predict(fis: System, X: Any, **options: Any) -> Array:
    """`evaluate` with scikit-learn's shapes: an array, (N,) for one output and (N, outputs) for several.

    An output of classes gives their names, where `evaluate` gives their codes.
    """
    chosen = Options.of(options)
    result, counts = evaluate_rows(fis, sample_rows(fis, X), chosen)
    counts.warn(chosen)
    if classes := output_classes(fis):
        columns = [class_labels(each, classes[at]) if at in classes else each for at, each in enumerate(result.T)]
        result = np.column_stack(columns)
    return result[:, 0] if len(fis.outputs) == 1 else result


def strengths(fis: System, X: Any, *, lower: bool = False, **options: Any) -> Array:
    """(rows, rules): how strongly each rule fires, its weight included. Takes `evaluate`'s options.

    A type-2 system gives the upper strengths, or the `lower` ones. A tree gives its members' rules one after another.
    """
    chosen, rows = Options.of(options), sample_rows(fis, X)
    pipeline = pipeline_for(fis, chosen.samples)
    starts = np.cumsum([0, *(len(member.rules) for member in fis.systems)])
    result = np.empty((rows.count, starts[-1]))
    step = max(1, CACHED_CELLS // int(starts[-1]))
    for start in range(0, rows.count, step):
        span = slice(start, min(start + step, rows.count))
        inputs = {0: rows.columns(span)}
        if isinstance(fis, Tree) or chosen.no_rule == "error":  # only then do the outputs matter
            inputs = {at: own for at, (own, _) in member_blocks(pipeline, inputs[0], start, chosen).items()}
        for member, columns in inputs.items():
            engine = pipeline.engines[member]
            columns, missing, _ = checked_inputs(engine, columns, start, chosen)
            with np.errstate(all="ignore"):
                found = engine.firing.strengths(engine.literals(columns)[-1 if lower else 0])
            if missing is not None:
                found[:, missing.any(axis=0)] = np.nan
            result[span, starts[member] : starts[member + 1]] = found.T
    return result if rows.shape else result[0]


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(display.Displayable):
    """Boolean arrays with an entry per row."""

    #: An input is NaN or masked, so the outputs are NaN.
    missing: Mask
    #: An input lies outside its range.
    out_of_range: Mask
    #: No rule gives some output a value: none fires, or what fires misses every sample of the output's range.
    no_rule: Mask

    @property
    def ok(self) -> Mask:
        return ~(self.missing | self.out_of_range | self.no_rule)

    def _page(self) -> list[display.Block]:
        lines = [f"{counted(self.ok.size, 'row')}, {np.count_nonzero(self.ok):,} without trouble"]
        for name, mask in vars(self).items():
            if len(rows := np.flatnonzero(mask)):
                first = ", ".join(map(str, rows[:10])) + (", ..." if len(rows) > 10 else "")
                lines.append(f"{name}: {counted(len(rows), 'row')} (counting from 0: {first})")
        return ["\n".join(lines)]


def diagnose(fis: System, inputs: Any, *, samples: int | None = None, threads: int | None = None) -> Diagnosis:
    """Which rows have a missing input, have one out of range, or fire no rule."""
    rows = sample_rows(fis, inputs)
    flags = np.zeros((3, rows.count), dtype=bool)

    def store(span: slice, block: Block) -> None:
        for flag, mask in zip(flags, (block.missing, block.outside, block.unfired), strict=True):
            if mask is not None:
                flag[span] = mask.any(axis=0)

    for_each_block(fis, rows, Options(samples=samples, threads=threads), store)
    return Diagnosis(*flags.reshape(3, *rows.shape or (1,)))
