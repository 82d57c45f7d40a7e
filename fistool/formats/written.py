"""A system as a format's text, with what that text could not hold."""

from collections.abc import Sequence
from typing import NamedTuple


class Loss(NamedTuple):
    """One way in which a file would answer otherwise than the system."""

    #: "sampling" and "nan" need only be reported; "default" matters only where no rule fires, and "faint" only
    #: where every rule is weak; "clipping" and "other" always do.
    kind: str
    #: What the format lacks, in words.
    what: str


class Written(NamedTuple):
    text: str
    losses: Sequence[Loss] = ()
    #: The system's inputs and then its outputs as the file names them, where their order may differ there.
    names: Sequence[str] = ()


def lacking(suffix: str, losses: Sequence[Loss]) -> str:
    *others, last = dict.fromkeys(loss.what for loss in losses)
    listed = [*others[:4], f"{len(others) - 3:,} more" if len(others) > 4 else last]
    return f"a {suffix} file cannot hold {'; '.join(listed)}"


def serious(losses: Sequence[Loss]) -> list[Loss]:
    return [loss for loss in losses if loss.kind not in ("sampling", "nan", "faint")]
