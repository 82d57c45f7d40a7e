"""A long loop of one-row `evaluate` calls goes over to the compiled kernel by itself.

The kernel takes only the rows that need no warning and no error, so those stay the array engine's.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fistool.data.rows import distinct
from fistool.engine.batch import Options, OutOfRange
from fistool.engine.functions import user_defined
from fistool.engine.kernel.trouble import Trouble
from fistool.engine.plan import plan_for
from fistool.errors import ModelError
from fistool.model import FIS, System

#: Effort is counted in one-row calls of a small Sugeno system, and not in seconds, so that a script gives the same
#: digits on every run. This much takes about as long as finding out whether the structure's code exists already...
_EFFORT_TO_LOOK = 600
#: ...and this much, spent on any systems of that structure, as long as importing Numba and compiling one member.
_EFFORT_TO_COMPILE = 30_000

#: These jump at a tie, where the two ways of rounding may differ.
_JUMPING = {"mom", "mom_first", "som", "lom", "leftmost", "rightmost", "bisector", "drastic_product", "drastic_sum"}
#: Other types stay with the array engine: the kernel would take anything that `float` takes, even a complex number.
_NUMBERS = frozenset({float, int, bool, *(np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd")})


@lru_cache(maxsize=64)
def _effort_on(signature: str) -> list[float]:
    return [0.0]


def _agrees(fis: FIS) -> bool:
    methods = fis.and_method, fis.or_method, fis.imp_method, fis.agg_method, fis.defuzz_method
    return _JUMPING.isdisjoint(methods) and not user_defined(fis)


class Loop:
    """Counts a system's one-row calls, and in time answers them."""

    def __init__(self, system: System, out_of_range: OutOfRange, samples: int) -> None:
        self._system, self._options = (
            system,
            Options("error" if out_of_range == "warn" else out_of_range, "error", samples),
        )
        self._takes_any = out_of_range == "ignore"
        self._width, self._effort = len(system.inputs), 0.0
        self._cost = sum((1 if each.type == "sugeno" else 3) * (1 + len(each.rules) / 1000) for each in system.systems)
        self._shared_effort: list[float] | None = None
        self.one_row: Callable[..., Any] | None = None

    def count(self) -> None:
        """Note a one-row call that the array engine has answered."""
        self._effort += self._cost
        if self._effort < _EFFORT_TO_LOOK or self.one_row:
            return
        if self._shared_effort is None:
            self._shared_effort = self._look()
        self._shared_effort[0] += self._effort
        self._effort = 0.0
        if self._shared_effort[0] >= _EFFORT_TO_COMPILE * len(self._system.systems):
            self._compile()

    def _look(self) -> list[float]:
        from fistool.engine.kernel.specialise import Program
        from fistool.engine.kernel.tables import Members

        try:
            if all(map(_agrees, self._system.systems)):
                return _effort_on(Program(Members(plan_for(self._system), self._options)).signature)
        except ModelError:  # its tables would be too large
            pass
        return [-np.inf]

    def _compile(self) -> None:
        try:
            from fistool.engine.kernel.compiled import Compiler
        except ImportError:  # Numba is absent, or refuses this NumPy
            self._shared_effort = [-np.inf]
            return
        compiler = Compiler(plan_for(self._system), self._options)
        # Threads may get here together. The first one's tables stay, since it may be reading them already.
        compiled = vars(self).setdefault("_compiled", compiler.first)
        self._names, self._outputs = distinct(self._system.input_names), distinct(self._system.output_names)
        self._is_single, self._address = len(self._outputs) == 1, compiled.address
        self.one_row = compiler.one_row

    def answer(self, inputs: Any) -> Any:
        """What `evaluate` gives for one row of plain numbers, or None for other inputs and for rows with trouble."""
        kind, width = type(inputs), self._width
        try:
            if kind is list or kind is tuple:
                if len(inputs) != width or not _NUMBERS.issuperset(map(type, inputs)):
                    is_nested = len(inputs) == 1 and type(inputs[0]) is list and type(inputs[0][0]) in _NUMBERS
                    return row[None] if is_nested and (row := self.answer(inputs[0])) is not None else None
            elif kind is np.ndarray and inputs.size == width and inputs.dtype.kind in "fi":
                if inputs.ndim != 1:
                    return self.answer(inputs.tolist())
                inputs = inputs.tolist()
            elif kind is dict and len(inputs) == width:
                values = [inputs[name] for name in self._names]
                if type(values[0]) in _NUMBERS and (row := self.answer(values)) is not None:
                    return dict(zip(self._outputs, row, strict=True))
                return None
            else:
                return self.answer([inputs]) if kind in _NUMBERS else None
            if self._takes_any and not math.isfinite(sum(inputs)):
                return None  # the two ways of computing differ at infinity
            found = self.one_row(self._address, *inputs)  # type: ignore[misc]
        except (Trouble, TypeError, ValueError, LookupError, OverflowError):
            return None
        if not self._is_single:
            return np.array(found)
        outputs = np.empty(1)  # in half the time of np.array
        outputs[0] = found
        return outputs
