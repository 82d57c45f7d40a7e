"""Whether a target holds classes or numbers."""

import numpy as np

TASKS = ("classification", "regression")

_MOST_GUESSED_CLASSES, _LEAST_ROWS_A_CLASS = 10, 5


def task_of(y: np.ndarray) -> str:
    """Text is classes, and so are two whole numbers, or a few that each come often."""
    if y.dtype.kind not in "fiu":
        return "classification"
    values = np.unique(y)
    most = max(2, min(_MOST_GUESSED_CLASSES, len(y) // _LEAST_ROWS_A_CLASS))
    return "classification" if 2 <= len(values) <= most and (values == np.round(values)).all() else "regression"
