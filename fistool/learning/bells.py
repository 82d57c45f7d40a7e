"""Rules on clusters, each with a bell on every input. They suit a target that bends along many inputs at once."""

import numpy as np

from fistool.learning.assembly import assemble, bounds
from fistool.learning.clustering import fuzzy_c_means
from fistool.learning.settling import USUAL, Effort, settled
from fistool.model import FIS, Term
from fistool.training.training_data import Sample, spreads

#: With this exponent a bell's tails fall so slowly that some rule fires however far a row lies from the data.
_EXPONENT = 1
#: A bell's half width, in standard deviations times the root of the count of inputs: wide, so that rules overlap.
_WIDTH = 0.6
#: On few inputs the rules crowd together, so the width is at most this, divided by their count along one input.
_CROWDED_WIDTH = 1.2
#: At the usual 2, fuzzy c-means draws all its centres to the mean when there are many inputs.
_FUZZINESS = 1.2
#: Tuning moves the centres, so a sample of the rows places them well enough.
_CLUSTERED_ROWS = 1000
#: An epoch costs the square of the count of parameters. This many allow 16 rules on 9 inputs.
_PARAMETERS_PER_16_RULES = 450


def most_bells(sample: Sample, max_rules: int) -> int:
    """The most rules of bells that can be tuned in good time. Asking for over 16 rules doubles the allowance."""
    affordable = _PARAMETERS_PER_16_RULES * (1 + (max_rules > 16)) // (3 * len(sample.inputs) + 1)
    return min(max_rules, affordable, 32)


def bell_system(sample: Sample, rules: int, seed: int, effort: Effort = USUAL) -> FIS:
    """A tuned system whose rules start at the centres that fuzzy c-means finds."""
    spread = spreads(sample.inputs)
    units = np.where(spread > 0, spread, np.ptp(bounds(sample.inputs), axis=1))
    some = sample.inputs[:, :: -(-len(sample) // _CLUSTERED_ROWS)]
    centres = fuzzy_c_means(some / units[:, None], rules, _FUZZINESS, seed)[0] * units
    share = min(_WIDTH, _CROWDED_WIDTH / rules ** (1 / len(units)))
    terms = [
        [Term(f"cluster{number}", "gbellmf", (width, _EXPONENT, centre)) for number, centre in enumerate(own, 1)]
        for width, own in zip(units * share * len(units) ** 0.5, centres.T, strict=True)
    ]
    antecedents = [[number] * len(terms) for number in range(1, rules + 1)]
    return settled(assemble(sample, terms, antecedents), sample, effort)
