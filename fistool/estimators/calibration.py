"""From a classifier's scores to chances."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from fistool.model import Array


def sharpness(scores: Array, numbers: np.ndarray) -> float:
    """The factor on the scores with the least log loss. As in Platt's method, softened labels keep it finite."""
    rows, count = scores.shape
    labels = (np.eye(count)[numbers] * rows + 1) / (rows + count)
    found = minimize_scalar(lambda log: -np.vdot(labels, log_softmax(np.exp(log) * scores, axis=1)), bounds=(-3, 12))
    return float(np.exp(found.x))
