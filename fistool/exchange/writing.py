"""`write`: a system as a file of any format, with every change to its answers refused or measured."""

from collections.abc import Callable, Sequence
from functools import partial

from fistool.errors import FormatError, ModelError, warn
from fistool.formats import files
from fistool.formats.fis import within_matlab
from fistool.formats.text_files import Loss, PathLike, lacking, serious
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
    written = files.written_in(suffix, system, target)
    if losses := _that_matter(system, written.losses):
        reread = partial(files.FORMATS[suffix].read, written.text, target or suffix)
        _refuse_or_report(system, reread, losses, suffix, target, approximate, written.names)
    return written.text


def nearest_in_matlab(system: System, suffix: str, *, approximate: bool, target: str) -> System:
    """The system or tree with each member as a .fis file would hold it. Refuses and warns as `write` does."""
    members, losses = [], []
    for member in system.systems:
        own: list[Loss] = []
        members.append(within_matlab(member, own))
        losses += _that_matter(member, own)
    nearest = system.with_systems(members)
    if losses:
        _refuse_or_report(system, lambda: nearest, losses, suffix, target, approximate)
    return nearest


def _refuse_or_report(
    system: System,
    rewritten: Callable[[], System],
    losses: list[Loss],
    suffix: str,
    target: str | None,
    approximate: bool,
    names: Sequence[str] = (),
) -> None:
    if (refused := serious(losses)) and not approximate:
        advice = f"a {files.EXACT} file holds all of it, or {{approximate:True}} accepts the nearest system"
        raise FormatError(lacking(suffix, refused), target, advice=advice)
    from fistool.exchange.comparison import difference  # an exact file needs no engine

    try:
        outcome = str(difference(system, rewritten(), names))
    except ModelError as error:
        outcome = f"the outputs could not be compared: {error}"
    if any(loss.kind == "clipping" for loss in losses):  # the comparison stays within the ranges, so it cannot tell
        outcome += "; limit those values to their ranges wherever you use the file"
    warn(f"{lacking(suffix, losses)}; {outcome}")


def _that_matter(system: System, losses: Sequence[Loss]) -> list[Loss]:
    return [kept for loss in losses if (kept := _if_it_matters(system, loss))]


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
