"""Where a Mamdani output's range is sampled. Programs differ in this, and so in their last digits."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fistool import limits
from fistool.errors import ModelError, excerpt, listing
from fistool.model.shapes import Array

DEFAULT_SAMPLES = 101

#: How much of a step is left free below the first point and above the last.
_MARGINS = {"ends": (0.0, 0.0), "middles": (0.5, 0.5), "starts": (0.0, 1.0)}


class Sampling(NamedTuple):
    """Evenly spaced points: from one of the range's "ends" to the other, or the "middles" or "starts" of its cells."""

    samples: int = DEFAULT_SAMPLES
    at: str = "ends"

    def span(self, low: float, high: float) -> tuple[float, float]:
        """The first and the last point on this range."""
        below, above = _MARGINS[self.at]
        step = (high - low) / self.samples
        return low + below * step, high - above * step

    def points(self, low: float, high: float) -> Array:
        """The sample points. MATLAB's are computed as it does; others are rounded, so that they hit terms' edges."""
        points = np.linspace(*self.span(low, high), self.samples)
        size = max(abs(low), abs(high))
        if self.at == "ends" or not 1e-6 < size < 1e12:
            return points
        return points.round(14 - math.ceil(math.log10(size)))

    def __str__(self) -> str:
        return f"{self.samples:,} points" if self.at == "ends" else f"the {self.at} of {self.samples:,} cells"


def checked_sampling(given: Any) -> Sampling | None:
    """A Sampling from a count, or from a count and a place. MATLAB's own sampling gives None."""
    match given:
        case None:
            return None
        case [count, at]:
            pass
        case [count] | count:
            at = "ends"
    if not isinstance(count, Integral) or not 2 <= int(count) <= limits.MAX_SAMPLES or at not in list(_MARGINS):
        expected = f"a count from 2 to {limits.MAX_SAMPLES:,}, alone or with one of {listing(_MARGINS)}"
        raise ModelError(f"sampling: expected {expected}, found {excerpt(given)}", ("sampling",))
    return None if (count, at) == Sampling() else Sampling(int(count), str(at))


def chosen_sampling(own: Sampling | None, samples: int | None = None) -> Sampling:
    """A system's own sampling, or else MATLAB's, with this count of samples if one is given."""
    sampling = own or Sampling()
    return sampling if samples is None else sampling._replace(samples=int(samples))
