"""A short run of the method "lm", for the many systems that `fit` tries."""

from fistool.learning.generation import assemble
from fistool.model import FIS
from fistool.training.freezing import free_parameters
from fistool.training.loop import run
from fistool.training.marquardt import Marquardt
from fistool.training.network import Network
from fistool.training.sample import Sample

#: Nearly all the gain comes in the first epochs. A run ends after so many that gained under half a percent together.
EPOCHS, _PATIENCE, _PROGRESS = 20, 3, 5e-3


def settled(fis: FIS, sample: Sample, epochs: int = EPOCHS) -> FIS:
    """The system's rules tuned on these rows, with new linear consequents. Bells keep their exponents."""
    terms = [variable.terms for variable in fis.inputs]
    network = Network(assemble(sample, terms, [rule.antecedent for rule in fis.rules]))
    exponents = [(own.name, term.name, "b") for own in fis.inputs for term in own.terms if term.shape == "gbellmf"]
    marquardt = Marquardt(network, sample, free_parameters(network.fis, exponents))
    state = run(marquardt.descent(progress=_PROGRESS, patience=_PATIENCE), marquardt.start(), epochs)
    if state.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return network.system(state.best.model)
