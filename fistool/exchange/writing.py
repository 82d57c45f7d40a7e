"""`write`: a system as a file of any format, with every change to its answers refused or measured."""

from fistool.errors import FormatError, ModelError, warn
from fistool.formats import files, registry
from fistool.formats.atomic import PathLike
from fistool.formats.written import Loss, Written, lacking, serious
from fistool.model import System
from fistool.model.trees import require_system_or_tree

#: fuzzylite 6 ignores weaker rules. That is named if it moves an output by more than the second part of its range.
_FAINT, _NOTABLE = 1e-6, 1e-3


def write(fis: System, path: PathLike, *, encoding: str = "utf-8", approximate: bool = False) -> None:
    """Write a system or a tree as .fis, .fistree, .fll or .fcl. A name without a suffix gets the usual one.

    What the format cannot hold is refused, unless `approximate` accepts the nearest that it can. A warning then says
    how far the outputs move, as it does where only the sampling differs. If anything fails, a file already at `path`
    stays as it was.
    """
    require_system_or_tree(fis)
    target, suffix = files.write_target(fis, path)
    files.write_text(text_in(suffix, fis, approximate=approximate, target=str(target)), target, encoding)


def text_in(suffix: str, system: System, *, approximate: bool = False, target: str | None = None) -> str:
    """What `write` would put in a file with this suffix. `target` names the file in messages."""
    written = registry.written_in(suffix, system, target)
    _refuse_or_report(system, approximate, written, suffix, target)
    return written.text


def _refuse_or_report(system: System, approximate: bool, written: Written, suffix: str, target: str | None) -> None:
    losses = [kept for loss in written.losses if (kept := _if_it_matters(system, loss))]
    if not losses:
        return
    if (refused := serious(losses)) and not approximate:
        advice = f"a {registry.EXACT} file holds all of it, or {{approximate:True}} accepts the nearest that it can"
        raise FormatError(lacking(suffix, refused), target, advice=advice)
    from fistool.exchange.comparison import difference  # an exact file needs no engine

    try:
        rewritten = registry.FORMATS[suffix].read(written.text, target or suffix)
        outcome = str(difference(system, rewritten, written.names))
    except ModelError as error:
        outcome = f"the outputs could not be compared: {error}"
    if any(loss.kind == "clipping" for loss in losses):  # the comparison stays within the ranges, so it cannot tell
        outcome += "; limit those values to their ranges wherever you use the file"
    warn(f"{lacking(suffix, losses)}; {outcome}")


def _if_it_matters(system: System, loss: Loss) -> Loss | None:
    from fistool.exchange.comparison import always_fires, without_faint_rules

    if loss.kind in ("default", "nan") and system.derived(always_fires):
        return None
    if loss.kind != "faint":
        return loss
    for member in system.systems:
        if member.rules and ((found := without_faint_rules(member, _FAINT)).most > _NOTABLE or found.unmatched):
            return Loss("other", f"{loss.what} (without them, {found})")
    return None
