"""What `score` returns."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fistool.data.columns import distinct
from fistool.errors import counted
from fistool.scoring.measures import LABELS, OutputScores, shown
from fistool.scoring.tables import aligned
from fistool.training.intervals import margin

_FIELDS = ("rows", *LABELS)


class _Printed:
    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


@dataclass(frozen=True, repr=False)
class Scores(_Printed):
    """Scores for numbers. `scores.rmse` and the like are floats for one output, and arrays for several."""

    outputs: dict[str, OutputScores]
    #: How many rows fired no rule for some output.
    no_rule: int

    def _each(self, values: Sequence[Any]) -> Any:
        return values[0] if len(values) == 1 else np.array(values)

    def __getattr__(self, name: str) -> Any:
        if name not in _FIELDS:
            raise AttributeError(f"there is no score {name!r}; there are {', '.join(_FIELDS)}")
        return self._each([getattr(each, name) for each in self.outputs.values()])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_FIELDS]

    def margin(self, coverage: float = 0.9) -> Any:
        """This share of new targets should lie within so much of the answer, if the system never saw these rows."""
        return self._each([margin(each.errors, coverage) for each in self.outputs.values()])

    def to_dict(self) -> dict[str, Any]:
        outputs = {
            name: {field: getattr(each, field) for field in (*_FIELDS, "notes")} for name, each in self.outputs.items()
        }
        return {"task": "regression", "outputs": outputs, "no_rule": self.no_rule}

    def to_frame(self) -> Any:
        """A DataFrame with a row for each output."""
        import pandas as pd

        rows = [[getattr(each, field) for field in _FIELDS] for each in self.outputs.values()]
        return pd.DataFrame(rows, pd.Index(self.outputs, name="output"), _FIELDS)

    def __repr__(self) -> str:
        rows = [
            [name, f"{each.rows:,}", *(shown(field, getattr(each, field)) for field in LABELS)]
            for name, each in self.outputs.items()
        ]
        notes = [f"{name}: {note}" for name, each in self.outputs.items() for note in each.notes]
        return "\n".join([aligned([["output", "rows", *LABELS.values()], *rows]), *notes])


@dataclass(frozen=True, repr=False, eq=False)
class ClassScores(_Printed):
    """Scores for classes. Arrays follow the order of `classes`."""

    classes: tuple[str, ...]
    rows: int
    accuracy: float
    #: The mean of the recalls, in which a rare class counts as much as a common one.
    balanced_accuracy: float
    #: Counts of rows, with the true class down and the answer across.
    confusion: np.ndarray
    #: For each true class, how many rows fired no rule. They count as wrong.
    unanswered: np.ndarray
    #: NaN for a class that was never answered, or that no row has.
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray

    @property
    def no_rule(self) -> int:
        return int(self.unanswered.sum())

    def to_dict(self) -> dict[str, Any]:
        plain = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        return {"task": "classification", **plain, "no_rule": self.no_rule}

    def _columns(self) -> dict[str, np.ndarray]:
        extras = {"no rule": self.unanswered} if self.no_rule else {}
        extras |= {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        names = [*self.classes, *distinct(list(extras), self.classes)]
        return dict(zip(names, [*self.confusion.T, *extras.values()], strict=True))

    def to_frame(self) -> Any:
        """The confusion table as a DataFrame, with each class's precision, recall and F1 after it."""
        import pandas as pd

        return pd.DataFrame(self._columns(), pd.Index(self.classes, name="true class"))

    def __repr__(self) -> str:
        columns = [
            [name, *("-" if cell != cell else f"{cell:.3f}" if own.dtype.kind == "f" else f"{cell:,}" for cell in own)]
            for name, own in self._columns().items()
        ]
        table = aligned(list(zip(["true \\ answered", *self.classes], *columns, strict=True)))
        return (
            f"accuracy           {self.accuracy:.2%} ({self.confusion.trace():,} of {counted(self.rows, 'row')})\n"
            f"balanced accuracy  {self.balanced_accuracy:.2%}\n\n{table}"
        )
