"""`check`: what is wrong with a system, or worth knowing about it."""

import numpy as np

from fistool.checks import compatibility, coverage, outputs, rule_base, variables
from fistool.checks.finding import SEVERITIES, Finding
from fistool.checks.probing import Probe
from fistool.engine.pipeline import DEFAULT_SAMPLES
from fistool.errors import ModelError
from fistool.model import FIS
from fistool.model.system import require_complete, require_system

__all__ = ["SEVERITIES", "Finding", "check"]


def check(fis: FIS, *, samples: int = DEFAULT_SAMPLES) -> list[Finding]:
    """Gaps, dead and conflicting rules, unused terms, each output's reach, and what MATLAB would refuse.

    The worst come first. The same system always gives the same findings.
    """
    require_system(fis)
    try:
        require_complete(fis)
    except ModelError as error:
        return [Finding("error", "cannot-evaluate", str(error))]
    try:
        probe = Probe(fis, samples)
    except ModelError as error:
        findings = [Finding("error", "cannot-evaluate", str(error))]
    else:
        rng = np.random.default_rng(0)
        rows = probe.spread(rng)
        values = probe.outputs(rows)
        findings = [
            *coverage.gaps(probe, rows, values, samples),
            *rule_base.dead_rules(probe),
            *outputs.missed_samples(fis, samples),
            *outputs.reach(probe, rows, values, rng),
        ]
    for look in (
        variables.flat_ranges,
        variables.unclear_names,
        rule_base.repeated_conditions,
        rule_base.unused,
        compatibility.refusals,
        compatibility.unsettled,
    ):
        findings += look(fis)
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
