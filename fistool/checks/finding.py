"""What a check reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fistool.errors import excerpt

Severity = Literal["error", "warning", "note"]

#: Worst first. An error stops evaluation; a warning is probably a mistake; a note is worth knowing.
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """One thing that `check` found. `kind` names it, and `message` says it in words."""

    severity: Severity
    #: gap, dead-rule, duplicate-rule, conflicting-rules, unused-term, unused-input, missed-samples,
    #: zero-width-range, empty-name, duplicate-name, output-reach, matlab, unsettled or cannot-evaluate;
    #: in a tree also range-mismatch and unused-member; on the command line also unreadable and file.
    kind: str
    message: str
    #: The rules concerned, numbered from 1.
    rules: tuple[int, ...] = ()
    #: A row of inputs that shows it.
    example: tuple[float, ...] | None = None
    #: For output-reach and range-mismatch: the least and greatest value found.
    interval: tuple[float, float] | None = None
    #: In a tree, the member that it is about, to which `rules` and `example` then belong.
    member: str | None = None

    def __str__(self) -> str:
        place = "" if self.member is None else f" in {excerpt(self.member)}"
        return f"{self.severity} [{self.kind}]{place}: {self.message}"


def numbered(positions: Sequence[int]) -> tuple[str, tuple[int, ...]]:
    """Rules' positions as words, 'rules 1, 4', and as numbers."""
    numbers = tuple(int(at) + 1 for at in positions)
    rest = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    return f"rule{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:10]))}{rest}", numbers
