"""`parameters`: a system as a vector, for the user's own optimiser."""

from typing import Any

import numpy as np

from fistool.data.frames import numeric
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError, counted, excerpt
from fistool.model import Array, System
from fistool.training.space.freezing import Freeze
from fistool.training.space.search_space import SearchSpace


def parameters(fis: System, *, freeze: Freeze = None, symmetric: bool = False, rules: bool = False) -> "ParameterSpace":
    """A system or a tree as a vector with bounds, for any optimiser.

    Every vector gives a valid system, in which the terms keep their order, no gap opens, no output term slips
    between the sample points, and shoulders stay shoulders.

    freeze: what must not change, as for `train`.
    symmetric: keep a controller odd about the middle of its ranges. The vector is then half as long.
    rules: also vary the rules' weights and conclusions.
    """
    return ParameterSpace(SearchSpace(plan_for(fis), freeze, symmetric, rules))


class ParameterSpace:
    """A system as a vector with bounds. Make one with `parameters`.

    The entries are the parameters themselves, in their own units, and then any conclusions.

    The one exception is the constant of a linear consequent, whose entry is the line's height at the middle of the
    inputs' ranges: that way a change of slope tilts the line, and does not throw it out of the output's range.
    """

    def __init__(self, space: SearchSpace) -> None:
        self._space = space

    @property
    def names(self) -> tuple[str, ...]:
        """What each entry is called. `freeze` takes these names too."""
        return self._space.names

    @property
    def values(self) -> Array:
        """The vector of the starting system."""
        return self._space.values

    @property
    def lower(self) -> Array:
        """The least value of each entry."""
        return self._space.lower

    @property
    def upper(self) -> Array:
        """The greatest value of each entry."""
        return self._space.upper

    @property
    def scales(self) -> Array:
        """The size of a typical move for each entry, which suits an optimiser's first steps."""
        return self._space.scales

    def system(self, vector: Any) -> System:
        """The system for this vector. Entries past their bounds are clipped, and those that have crossed meet."""
        entries = numeric(vector, "vector").astype(float)
        if entries.shape != self.values.shape:
            raise FistoolError(f"vector: expected {counted(len(self), 'number')}, found the shape {entries.shape}")
        if (is_nan := np.isnan(entries)).any():
            raise FistoolError(f"vector: the entry for {excerpt(self.names[is_nan.argmax()])} is NaN")
        (candidate,) = self._space.repaired(entries[None])
        return self._space.plan_of(candidate).system()

    def __len__(self) -> int:
        return len(self._space)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'parameter')} of {excerpt(self._space.start.source.name)}>"
