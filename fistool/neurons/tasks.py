"""What to learn and when to stop: the choices that the command line needs before Numba is loaded."""

import numpy as np

TASKS = ("classification", "regression")

#: The readings of "the largest weight change".
STOPS = {
    "epoch": "over the epoch",
    "last-pattern": "at the epoch's last pattern",
    "any-pattern": "at any pattern of the epoch",
}

_MOST_GUESSED_CLASSES, _LEAST_ROWS_A_CLASS = 10, 5


def task_of(y: np.ndarray) -> str:
    """Text is classes, and so are two whole numbers, or a few that each come often."""
    if y.dtype.kind not in "fiu":
        return "classification"
    values = np.unique(y)
    most = max(2, min(_MOST_GUESSED_CLASSES, len(y) // _LEAST_ROWS_A_CLASS))
    return "classification" if 2 <= len(values) <= most and (values == np.round(values)).all() else "regression"
