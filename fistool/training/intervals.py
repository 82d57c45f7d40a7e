"""How wide a prediction interval must be, going by the errors on rows that a system has not seen."""

import math

import numpy as np

from fistool.errors import require_number
from fistool.model import Array


def margin(errors: Array, coverage: float) -> float:
    """How far this share of new errors should reach, going by those of held-out rows. Infinite if they are too few."""
    require_number("coverage", coverage, 0, 1, above=True)
    # A new error is as likely to take any place among the known ones, the place after the last included.
    return float(np.quantile(np.append(np.abs(errors), np.inf), coverage * (1 - 1e-12), method="inverted_cdf"))


def rows_for(coverage: float) -> int:
    """The fewest errors that give a finite `margin`."""
    return math.ceil(coverage / (1 - coverage) - 1e-9)
