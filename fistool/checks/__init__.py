"""`check`: what is wrong with a system, or worth knowing about it."""

from dataclasses import replace

import numpy as np

from fistool.checks import behaviour, structure
from fistool.checks.behaviour import Probe, trial_rows
from fistool.checks.structure import SEVERITIES, Finding
from fistool.display import Block, Displayable, TextTable
from fistool.errors import ModelError
from fistool.model import FIS, System, Tree
from fistool.model.system import require_complete
from fistool.model.trees import require_system_or_tree

__all__ = ["SEVERITIES", "Finding", "check"]


class Findings(Displayable, list[Finding]):
    """A list that shows itself as a table."""

    def _page(self) -> list[Block]:
        if not self:
            return ["No findings"]
        fields = ["severity", "kind", *(["member"] if any(each.member for each in self) else []), "message"]
        rows = [[getattr(each, field) or "" for field in fields] for each in self]
        return [TextTable([fields, *rows], left=range(len(fields)))]


def check(fis: System, *, samples: int | None = None) -> list[Finding]:
    """Gaps, dead and conflicting rules, unused terms, each output's reach, and what MATLAB would refuse.

    A tree has the findings of each member, and those of its connections. The worst come first. The same system always
    gives the same findings.
    """
    require_system_or_tree(fis)
    findings = _of_tree(fis, samples) if isinstance(fis, Tree) else _of_system(fis, samples)
    return Findings(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def _of_tree(tree: Tree, samples: int | None) -> list[Finding]:
    findings = [replace(each, member=member.name) for member in tree.systems for each in _of_system(member, samples)]
    can_run = all(finding.severity != "error" for finding in findings)
    ranges = behaviour.tree_ranges(tree, samples) if can_run else []
    return [*ranges, *structure.unused_members(tree), *findings]


def _of_system(fis: FIS, samples: int | None) -> list[Finding]:
    try:
        require_complete(fis)
    except ModelError as error:
        return [Finding("error", "cannot-evaluate", error.message)]
    try:
        probe = Probe(fis, samples)
    except ModelError as error:
        findings = [Finding("error", "cannot-evaluate", str(error))]
    else:
        rng = np.random.default_rng(0)
        rows = trial_rows(fis, probe.trial_count, rng)
        values = probe.outputs(rows)
        findings = [
            *behaviour.gaps(probe, rows, values),
            *behaviour.dead_rules(probe),
            *behaviour.missed_samples(probe),
            *behaviour.output_reach(probe, rows, values, rng),
        ]
    return [
        *findings,
        *structure.zero_width_ranges(fis),
        *structure.unclear_names(fis),
        *structure.repeated_conditions(fis),
        *structure.unused_parts(fis),
        *structure.matlab_refusals(fis),
        *structure.matlab_differences(fis),
    ]
