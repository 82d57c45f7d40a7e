"""A system with a rule for each cluster, whose terms are Gaussians, as MATLAB's genfis builds it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lstsq
from scipy.special import softmax

from fistool.errors import FistoolError, counted
from fistool.learning.assembly import assemble, bounds
from fistool.limits import MAX_EQUATIONS
from fistool.model import FIS, Array, Rule, Term, Variable, mamdani
from fistool.training.row_sums import split
from fistool.training.training_data import Sample

#: No row may fire its strongest rule below exp(-this), since a product of degrees underflows at exp(-745).
_FAINTEST = 350


class Clusters(NamedTuple):
    """Both arrays are (clusters, columns), with the inputs before the outputs."""

    centres: Array
    widths: Array

    def of(self, columns: slice) -> "Clusters":
        return Clusters(self.centres[:, columns], self.widths[:, columns])

    def terms(self, side: str) -> list[list[Term]]:
        """Each column's Gaussians, whose names start with `side`."""
        return [
            [Term(f"{side}{at}cluster{number}", "gaussmf", params) for number, params in enumerate(own, 1)]
            for at, own in enumerate(np.stack([self.widths.T, self.centres.T], axis=-1).tolist(), 1)
        ]

    def log_strengths(self, columns: Array) -> Array:
        """(clusters, rows): the logarithm of the product of each cluster's Gaussians."""
        parts = zip(columns, self.centres.T[:, :, None], self.widths.T[:, :, None], strict=True)
        return -np.asarray(sum(np.square((column - centre) / width) for column, centre, width in parts)) / 2


def _on_inputs(sample: Sample, clusters: Clusters) -> Clusters:
    """The clusters' part on the inputs, widened if some row would otherwise fire no rule."""
    own = clusters.of(slice(len(sample.inputs)))
    faintest = min(own.log_strengths(block.inputs).max(axis=0).min() for block in split(sample, len(own.centres)))
    return own._replace(widths=own.widths * math.sqrt(max(1, -faintest / _FAINTEST)))


def mamdani_system(sample: Sample, clusters: Clusters) -> FIS:
    premises = _on_inputs(sample, clusters).terms("in")
    conclusions = clusters.of(slice(len(premises), None)).terms("out")
    numbers = range(1, len(clusters.centres) + 1)
    return mamdani(
        list(map(Variable, sample.input_names, bounds(sample.inputs), premises)),
        list(map(Variable, sample.output_names, bounds(sample.targets), conclusions)),
        [Rule((number,) * len(premises), (number,) * len(conclusions)) for number in numbers],
    )


def sugeno_system(sample: Sample, clusters: Clusters, consequent: str, is_shared: bool) -> FIS:
    """Its consequents come from ordinary least squares. If `is_shared`, one fit to all the rows serves every rule."""
    count, width = len(clusters.centres), len(sample.inputs)
    unknowns = count * (width + 1)
    if unknowns * min(unknowns, len(sample)) > MAX_EQUATIONS**2:
        raise FistoolError(
            f"{count:,} clusters over {counted(width, 'input')} have too many parameters to solve for",
            advice="give a larger radius or fewer clusters, or use {fistool.fit}, which chooses a small rule base",
        )
    premises = _on_inputs(sample, clusters)
    # A lone cluster has the whole share of every row.
    fitted = Clusters(premises.centres[:1], premises.widths[:1]) if is_shared else premises
    coefficients = _consequents(sample, fitted, width + 1 if consequent == "linear" else 1)
    antecedents = [(number,) * width for number in range(1, count + 1)]
    return assemble(sample, premises.terms("in"), antecedents, consequent, "cluster", coefficients)


def _consequents(sample: Sample, premises: Clusters, parameters: int) -> Array:
    """(outputs, rules, parameters). QR sums up the rows a block at a time, so that memory does not grow with them."""
    unknowns = len(premises.centres) * parameters
    equations = np.empty((0, unknowns + len(sample.targets)))
    for block in split(sample, unknowns):
        shares = softmax(premises.log_strengths(block.inputs), axis=0)
        features = (shares[:, None] * block.columns[-parameters:]).reshape(unknowns, -1)
        equations = np.vstack([equations, np.vstack([features, block.targets]).T])
        if len(equations) > 2 * equations.shape[1]:
            equations = np.asarray(np.linalg.qr(equations, mode="r"))
    matrix, targets = equations[:, :unknowns], equations[:, unknowns:]
    # The columns are scaled alike, so that none is lost for its units.
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1
    solution = lstsq(matrix / norms, targets, np.finfo(float).eps * max(matrix.shape), lapack_driver="gelsy")[0]
    return (solution.T / norms).reshape(len(sample.targets), -1, parameters)
