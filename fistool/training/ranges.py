"""What `train` does about rows that lie outside a system's ranges."""

from dataclasses import replace
from functools import cache

import numpy as np

from fistool.engine.plan import plan_for
from fistool.errors import counted, excerpt
from fistool.model import FIS, System
from fistool.training.space.freezing import Freeze, Freezer
from fistool.training.training_data import Sample

#: Data are far outside a range when they are this part of it beyond its end.
_FAR = 0.5
#: A message names at most this many variables.
_MOST_NAMED = 3


def _first_few(remarks: list[str], separator: str) -> str:
    more = len(remarks) - _MOST_NAMED
    return separator.join(remarks[:_MOST_NAMED]) + (f" (and {counted(more, 'more variable')})" if more > 0 else "")


def far_outside(system: System, sample: Sample) -> str:
    """A warning that names the variables whose data seem to be in other units, or nothing."""
    kinds = [system.systems[system.wiring.ports[signal].member].type for signal in system.wiring.outputs]
    # A Sugeno output's range does not bound its answers.
    bounded = [True] * len(system.inputs) + [kind == "mamdani" for kind in kinds]
    variables, remarks = system.inputs + system.outputs, []
    for variable, column, is_bounded in zip(variables, [*sample.inputs, *sample.targets], bounded, strict=True):
        low, high = variable.range
        if is_bounded and (far := np.count_nonzero(np.abs(column - variable.midpoint) > (0.5 + _FAR) * (high - low))):
            remarks.append(
                f"{excerpt(variable.name)} is far outside its range [{low:g} {high:g}] in {counted(int(far), 'row')}"
                f" (the data run from {column.min():g} to {column.max():g})"
            )
    return f"{_first_few(remarks, '; ')}: check that the data are in the system's units" if remarks else ""


def widened(fis: FIS, sample: Sample, freeze: Freeze) -> tuple[FIS, str]:
    """The system with ranges that hold the rows, and a line that says what changed.

    A frozen variable stays as it is. The outputs' ranges bound no answer, so they only follow an input's; and not if
    some row fires no rule, since that row's answer is their middle.
    """
    variables, freezer = list(fis.inputs + fis.outputs), Freezer(plan_for(fis), freeze)
    is_outside = np.zeros(len(sample), dtype=bool)
    changes: list[str] = []
    has_gaps = cache(lambda: sample.errors(fis)[1] > 0)
    for at, column in enumerate([*sample.inputs, *sample.targets]):
        name, (low, high) = variables[at].name, variables[at].range
        ends = min(low, float(column.min())), max(high, float(column.max()))
        is_output = at >= len(fis.inputs)
        if ends == (low, high) or freezer.holds(0, [name, "consequents" if is_output else "premises"]):
            continue
        if is_output and (not changes or has_gaps()):
            continue
        variables[at] = replace(variables[at], range=ends)
        is_outside |= (column < low) | (column > high)
        changes.append(f"{excerpt(name)} from [{low:g} {high:g}] to [{ends[0]:g} {ends[1]:g}]")
    if not changes:
        return fis, ""
    rows = f"{is_outside.sum():,} of {counted(len(sample), 'row')} {'is' if is_outside.sum() == 1 else 'are'} outside"
    wider = fis.replace(inputs=variables[: len(fis.inputs)], outputs=variables[len(fis.inputs) :])
    return wider, f"{_first_few(changes, ', ')}, as {rows}"
