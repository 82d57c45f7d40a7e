"""Which parameters of a Sugeno network training may change."""

from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Mask
from fistool.engine.plan import plan_for
from fistool.model import FIS
from fistool.training.space.freezing import Freeze, Freezer, free_numbers
from fistool.training.space.outlines import axes_of


class Free(NamedTuple):
    """Masks in the shape of `Parameters`."""

    premises: Mask
    consequents: list[Mask]


def free_parameters(fis: FIS, freeze: Freeze = None) -> Free:
    """All but the frozen parameters, those of terms that no rule uses, and those of a user's own shapes."""
    plan = plan_for(fis)
    freezer, (structure,) = Freezer(plan, freeze), plan.structures
    free = free_numbers(plan, axes_of(plan), freezer)
    freezer.require_all_met()
    consequents = [np.zeros((side.term_count, len(fis.inputs) + 1), dtype=bool) for side in structure.outputs]
    for side, mask in zip(structure.outputs, consequents, strict=True):
        for group in side.groups:
            mask[group.rows, -len(group.slots) :] = free[side.params][group.slots.T]
    return Free(free[structure.inputs.params], consequents)
