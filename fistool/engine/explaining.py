"""`explain`: runs the array engine's stages on one row, and keeps what each gives."""

from itertools import repeat
from typing import Any, overload

import numpy as np

from fistool.data.categories import output_classes
from fistool.data.rows import as_rows
from fistool.engine.arrays import CACHED_CELLS
from fistool.engine.batch import admitted, evaluate_rows, member_blocks
from fistool.engine.explanation import Explanation, TreeExplanation
from fistool.engine.options import Options
from fistool.engine.pipeline import Engine, pipeline_for
from fistool.engine.plan import plan_for
from fistool.engine.sugeno import consequent_values, literal_coefficients, literal_roots
from fistool.errors import DataError, excerpt
from fistool.model import FIS, Array, System, Tree


@overload
def explain(fis: FIS, inputs: Any, **options: Any) -> Explanation: ...
@overload
def explain(fis: Tree, inputs: Any, **options: Any) -> TreeExplanation: ...
def explain(fis: System, inputs: Any, **options: Any) -> Explanation | TreeExplanation:
    """The degrees, firing strengths and each rule's share for one row. Takes `evaluate`'s options.

    A tree is explained member by member.
    """
    chosen = Options.of(options)
    pipeline, rows = pipeline_for(fis, chosen.samples), as_rows(fis, inputs)
    if rows.count != 1:
        raise DataError(f"explain takes one row, found {rows.count:,}")
    column = rows.columns(slice(0, 1))
    for name, value in zip(fis.input_names, column[:, 0], strict=True):
        if np.isnan(value):
            raise DataError(f"{excerpt(name)} is missing (NaN), so the outputs are NaN and no rule is tried")
    (ends,), counts = evaluate_rows(fis, rows, chosen, interval=True)
    counts.warn(chosen, "the explanation shows how")
    if isinstance(fis, FIS):
        return _explained(pipeline.engines[0], column, ends, chosen)
    members = {
        fis.systems[at].name: _explained(pipeline.engines[at], own, block.values[:, :, 0].T, chosen)
        for at, (own, block) in member_blocks(pipeline, column, 0, chosen).items()
    }
    return TreeExplanation(fis, column[:, 0], ends.mean(axis=1), members)


def _explained(engine: Engine, column: Array, ends: Array, options: Options) -> Explanation:
    """One system's stages, from its inputs (inputs, 1) and its answers (outputs, ends)."""
    fis, (column, missing, _) = engine.structure.fis, admitted(engine, column, 0, options)
    # With no_rule="nan", one member can leave the next without an input. Then no rule of that one is tried.
    missing = np.zeros(column.shape, dtype=bool) if missing is None else missing
    shown = np.where(missing, np.nan, column)
    fields: dict[str, Any] = {"intervals": ends} if fis.is_type2 else {}
    splits = np.cumsum([len(variable.terms) for variable in fis.inputs])
    with np.errstate(all="ignore"):
        for bound, literals in enumerate(engine.literals(column)):
            prefix, degrees = "lower_" * bound, np.split(literals[:, 0], splits)[:-1]
            fields[f"{prefix}degrees"] = tuple(map(np.where, missing, repeat(np.nan), degrees))
            literals = literals * (not missing.any())
            fields[f"{prefix}strengths"] = engine.firing.strengths(literals)[:, 0]
            if fis.type == "mamdani":
                nodes = engine.firing.nodes(literals)
                sets = [stage.aggregators[bound].aggregate(nodes)[:, 0] for stage in engine.outputs]
                fields[f"{prefix}aggregates"] = np.array(sets)
        if fis.type == "mamdani":
            fields["points"] = np.array([stage.points for stage in engine.outputs])
            parts = _implied_areas(engine, fields["strengths"])
        else:
            fields["rule_outputs"], parts = _sugeno_parts(fis, fields["strengths"], shown)
        for at in output_classes(fis):  # the highest class wins, whatever its area, which the range may cut
            parts[:, at] = np.where(parts[:, at] > 0, fields["strengths"], 0)
        if fis.defuzz_method == "cogs":
            nodes = engine.firing.nodes(literals)
            parts = np.column_stack([stage.parts(nodes, fields["strengths"]) for stage in engine.outputs])
        shares = np.nan_to_num(parts / parts.sum(axis=0))
    return Explanation(fis, shown[:, 0], ends.mean(axis=1), shares=shares, **fields)


def _consequents(fis: FIS) -> list[tuple[Array, Array]]:
    """For each output: every rule's coefficients, and the power of its strength."""
    ((structure, numbers),) = plan_for(fis).members
    return [
        (literal_coefficients(structure, side, numbers)[rules], literal_roots(side)[rules])
        for side in structure.outputs
        for rules in side.literal_of.T
    ]


def _sugeno_parts(fis: FIS, strengths: Array, column: Array) -> tuple[Array, Array]:
    values = [consequent_values(coefficients, column) for coefficients, _ in fis.derived(_consequents)]
    return np.hstack(values), np.column_stack([strengths**roots for _, roots in fis.derived(_consequents)])


def _implied_areas(engine: Engine, strengths: Array) -> Array:
    areas = np.zeros((len(strengths), len(engine.outputs)))
    fired = np.flatnonzero(strengths)
    for area, stage in zip(areas.T, engine.outputs, strict=True):
        for some in np.array_split(fired, 1 + len(fired) * stage.width // CACHED_CELLS):
            area[some] = stage.aggregators[0].implied(some, strengths[some]).sum(axis=1)
    return areas
