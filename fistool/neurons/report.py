"""What a run of training did, and its classroom table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fistool.data.columns import distinct
from fistool.display import Block, Displayable
from fistool.errors import FistoolError
from fistool.limits import MAX_TRACE_CELLS
from fistool.model import Array

if TYPE_CHECKING:
    import pandas as pd

#: Where ADALINE can measure the largest change of a weight, and how its report says so.
STOPS = {
    "epoch": "over the epoch",
    "last-pattern": "at the epoch's last pattern",
    "any-pattern": "at any pattern of the epoch",
}


@dataclass(frozen=True, eq=False, repr=False)
class Report(Displayable):
    """How a neuron's training went, with every step if a trace was asked for."""

    converged: bool
    #: Why training ended, in words.
    summary: str
    #: Per epoch: ADALINE's mean squared error as it went, or how many patterns MADALINE then answered wrongly.
    losses: Array
    #: Per epoch, for ADALINE: the weight change that was held against the tolerance.
    changes: Array | None = None
    #: A row per pattern and epoch, if it was asked for.
    trace: "pd.DataFrame | None" = None

    @property
    def epochs(self) -> int:
        return len(self.losses)

    def _page(self) -> list[Block]:
        return [self.summary]


class Trace:
    """The table, gathered an epoch at a time.

    results: the names of what is worked out for each pattern.
    order: where each row of X stood in the data, if they were shuffled.
    """

    def __init__(
        self, input_names: Sequence[str], X: Array, t: Array, results: Sequence[str], order: np.ndarray | None = None
    ) -> None:
        own = ["epoch", "pattern", "target", *results]
        self._names = [*own[:2], *distinct(input_names, own), *own[2:]]
        self._patterns = np.column_stack([1 + (np.arange(len(X)) if order is None else order), X, t])
        self._blocks: list[Array] = []
        self._require_room()

    def _require_room(self) -> None:
        if (len(self._blocks) + 1) * len(self._patterns) * len(self._names) > MAX_TRACE_CELLS:
            raise FistoolError(
                f"the trace would pass {MAX_TRACE_CELLS:,} cells in epoch {len(self._blocks) + 1:,}:"
                " trace fewer rows or fewer epochs"
            )

    def add(self, *results: Array) -> None:
        self._require_room()
        epoch = np.full(len(self._patterns), len(self._blocks) + 1)
        self._blocks.append(np.column_stack([epoch, self._patterns, *results]))

    def frame(self, *counts: str) -> "pd.DataFrame":
        """The table, with these columns as integers."""
        import pandas as pd

        frame = pd.DataFrame(np.vstack(self._blocks), columns=self._names)
        return frame.astype(dict.fromkeys(["epoch", "pattern", *counts], int))


def weight_names(count: int, unit: str = "") -> list[str]:
    """w1, w2, b; or for unit "_1": w1_1, w2_1, b_1."""
    return [*(f"w{at}{unit}" for at in range(1, count + 1)), f"b{unit}"]
