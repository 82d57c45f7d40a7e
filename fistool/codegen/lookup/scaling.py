"""The numbers that a lookup table can hold of one variable, in each precision."""

import math
from dataclasses import dataclass

import numpy as np

from fistool.errors import ModelError, excerpt
from fistool.model import Array

LARGEST_COUNT = 2**15 - 1

#: A range gets an offset if it would otherwise have fewer counts than this.
_FEWEST_COUNTS = 2**13


@dataclass(frozen=True)
class Scaling:
    """What is stored of a value is (value - offset) * scale, rounded to the precision."""

    precision: str
    offset: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, name: str, low: float, high: float, precision: str) -> "Scaling":
        """For int16 the scale is a power of two, so that round values are exact, and 0 stays 0 where it can."""
        low, high = float(low), float(high)
        largest = max(abs(low), abs(high))
        if not largest <= (float(np.finfo(np.float32).max) / 2 if precision == "float" else 1e300):
            raise ModelError(f"{excerpt(name)} reaches {largest:g}, too large for a table of {precision}")
        if precision != "int16":
            return cls(precision)
        scale = _scale_for(largest)
        if low == high or (high - low) * scale >= _FEWEST_COUNTS:
            return cls(precision, 0.0, scale)
        offset = round((low + high) / 2, 1 - math.floor(math.log10(high - low)))
        return cls(precision, offset, _scale_for(max(high - offset, offset - low)))

    @property
    def step(self) -> float:
        """What one count is worth; 0 for floating point."""
        return 1 / self.scale if self.precision == "int16" else 0.0

    def rounding(self, largest: float) -> float:
        """The most that one blend loses among values up to this size."""
        return 1.5 * self.step or 2 * largest * float(np.finfo(np.float32 if self.precision == "float" else float).eps)

    def counts(self, values: Array) -> Array:
        return np.rint((values - self.offset) * self.scale)

    def held(self, values: Array) -> Array:
        """The nearest values that can be stored."""
        if self.precision == "int16":
            return self.counts(values) / self.scale + self.offset
        return values.astype(np.float32).astype(float) if self.precision == "float" else values


def _scale_for(largest: float) -> float:
    return 2.0 ** math.floor(math.log2(LARGEST_COUNT / max(largest, 1e-300))) if largest else 1.0
