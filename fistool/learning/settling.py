"""A short run of the method "lm", for the many systems that `fit` tries."""

from typing import NamedTuple

from fistool.learning.assembly import assemble
from fistool.model import FIS
from fistool.training.lm.sugeno import Marquardt
from fistool.training.loop import run
from fistool.training.network import Network, free_parameters
from fistool.training.training_data import Sample

#: A run ends after so many epochs that together gained less than this share of the error.
_PATIENCE, _PROGRESS = 3, 5e-3


class Effort(NamedTuple):
    #: Nearly all the gain comes in the first epochs.
    epochs: int = 20
    #: How much of the error is taken for noise, which the rules should not follow.
    caution: float = 1.0


USUAL = Effort()


def settled(fis: FIS, sample: Sample, effort: Effort = USUAL) -> FIS:
    """The system's rules tuned on these rows, with new linear consequents. Bells keep their exponents."""
    terms = [variable.terms for variable in fis.inputs]
    network = Network(assemble(sample, terms, [rule.antecedent for rule in fis.rules]))
    exponents = [(own.name, term.name, "b") for own in fis.inputs for term in own.terms if term.shape == "gbellmf"]
    marquardt = Marquardt(network, sample, free_parameters(network.fis, exponents))
    state = run(marquardt.descent(effort.caution, _PROGRESS, _PATIENCE), marquardt.start(), effort.epochs)
    if state.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return network.system(state.best.model)
