"""The options of `tune` that change a controller's answers, and so become part of the tuned system."""

from dataclasses import replace
from typing import Any

from fistool.engine.options import Options
from fistool.model import FIS, System
from fistool.model.sampling import chosen_sampling
from fistool.model.trees import require_system_or_tree


def with_options(system: System, options: Options) -> System:
    """The system that gives, with no options, the answers that this one gives with these."""
    require_system_or_tree(system)

    def built_in(fis: FIS) -> FIS:
        changes: dict[str, Any] = {}
        if options.out_of_range == "clip":
            changes["inputs"] = [replace(each, clip=True) for each in fis.inputs]
        if options.no_rule not in ("midpoint", "error"):
            changes["outputs"] = [replace(each, default=options.no_rule) for each in fis.outputs]
        if options.samples is not None and fis.type == "mamdani":
            changes["sampling"] = chosen_sampling(fis.sampling, options.samples)
        return fis.replace(**changes) if changes else fis

    return system.with_systems(map(built_in, system.systems))


def saving_advice(system: System) -> str:
    """A line for the summary, if `write` may refuse to save this controller as a .fis file."""
    if not isinstance(system, FIS):  # a .fistree file holds every option
        return ""
    lacks, remedies = [], []
    if any(each.clip for each in system.inputs):
        lacks.append("clipping")
        remedies.append("limit the inputs")
    if any(each.default not in (None, "nan", each.midpoint) for each in system.outputs):
        lacks.append("value for no_rule")
        remedies.append("supply that value")
    if not lacks:
        return ""
    return (
        f"a .fis file has no {' and no '.join(lacks)}: write a .fistree file, or write the .fis with"
        f" approximate=True and {' and '.join(remedies)} in MATLAB"
    )
