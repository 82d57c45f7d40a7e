"""A loop of small `evaluate` calls goes over to the row kernel by itself, which spares it NumPy's cost for each call.

A small system's kernel first runs as plain Python, which is ready in milliseconds. A loop that goes on for seconds
gets machine code. The kernel answers only where there is nothing to warn of, so warnings and errors stay as they were.
"""

import math
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import empty

from fistool.data.categories import input_categories
from fistool.data.columns import distinct
from fistool.data.rows import Rows
from fistool.engine.functions import user_defined
from fistool.engine.kernel.trouble import Reporter, Trouble
from fistool.engine.mamdani import merges
from fistool.engine.options import Options, OutOfRange
from fistool.engine.plan import firings, plan_for
from fistool.errors import ModelError
from fistool.model import FIS, Array, System
from fistool.model.operators import JUMPING_DEFUZZIFIERS

if TYPE_CHECKING:
    from fistool.engine.kernel.compiled import Runner

#: Effort is counted in one-row calls of a small Sugeno system, and not in seconds, so that a script gives the same
#: digits on every run. This much takes about as long as specialising the kernel.
_EFFORT_TO_SPECIALISE = 300
#: This much, spent on any systems of one structure, takes about as long as importing Numba and compiling one member.
_EFFORT_TO_COMPILE = 30_000
#: The effort of a call in plain Python, as a part of that of a call of the array engine.
_PLAIN_EFFORT = 1 / 3

#: Plain Python beats the array engine on one row while a member's tables hold at most this many numbers.
_MOST_PLAIN_NUMBERS = 1_200
#: Machine code beats the array engine on a batch of up to this many firings of a rule.
_MOST_FIRINGS = 50_000

#: These jump at a tie, where the two ways of rounding may differ.
_JUMPING = JUMPING_DEFUZZIFIERS | {"drastic_product", "drastic_sum"}
#: Other types stay with the array engine, since the kernel would take anything that `float` takes.
_NUMBERS = frozenset({float, int, bool, *(np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd")})

_compiling = threading.Lock()


@lru_cache(maxsize=64)
def _effort_on(signature: str) -> list[float]:
    return [0.0]


def _agrees(fis: FIS) -> bool:
    methods = fis.and_method, fis.or_method, fis.imp_method, fis.agg_method, fis.defuzz_method
    return _JUMPING.isdisjoint(methods) and not user_defined(fis)


class Loop:
    """Counts a system's small calls, and in time answers them."""

    def __init__(self, system: System, out_of_range: OutOfRange, samples: int | None) -> None:
        self._system, self._width = system, len(system.inputs)
        self._options = Options("error" if out_of_range == "warn" else out_of_range, "error", samples)
        # At infinity the two ways of computing differ, and no other option lets an infinite input through.
        self._takes_infinity = out_of_range == "ignore"
        self._names, self._outputs = distinct(system.input_names), distinct(system.output_names)
        self._is_single, self._most_rows = len(self._outputs) == 1, max(1, _MOST_FIRINGS // firings(system))
        self._cost = sum((1 if each.type == "sugeno" else 3) * (1 + len(each.rules) / 1000) for each in system.systems)
        self._effort = 0.0
        self._shared_effort: list[float] | None = None
        self._runner: Runner | None = None
        #: A function of one number for each input, which raises Trouble for a row that it may not answer.
        self._kernel: Callable[..., Any] | None = None
        #: Whether `answer` may be given a caller's inputs as they stand.
        self.takes_numbers = False

    def count(self, rows: int, part: float = 1.0) -> None:
        """Note a call that machine code could have answered sooner."""
        if self._runner or rows > self._most_rows:
            return
        self._effort += self._cost * part
        if self._effort < _EFFORT_TO_SPECIALISE:
            return
        if self._shared_effort is None:
            self._shared_effort = self._specialise()
        self._shared_effort[0] += self._effort
        self._effort = 0.0
        if self._shared_effort[0] >= _EFFORT_TO_COMPILE * len(self._system.systems):
            self._compile()

    def _specialise(self) -> list[float]:
        """Go over to plain Python if that is quicker. Gives the effort that the system's structure has had."""
        from fistool.engine.kernel.plain import infer_function
        from fistool.engine.kernel.specialise import Program
        from fistool.engine.kernel.tables import Members

        members = self._system.systems
        if not all(map(_agrees, members)):
            return [-np.inf]
        try:
            program = Program(Members(plan_for(self._system), self._options))
        except ModelError:  # its tables would be too large
            return [-np.inf]
        # Only a set's samples above 0 are visited. Unless rules merge, that happens for each rule, which is slow.
        visited = sum(np.count_nonzero(table.values) for table in program.tables.values())
        visits_once = all(each.type == "sugeno" or merges(each) for each in members)
        if visits_once and visited <= _MOST_PLAIN_NUMBERS * len(members):
            wanted = Reporter(self._system, self._options).wanted
            self._use(partial(self._in_python, infer_function(program), wanted))
        return _effort_on(program.signature)

    def _in_python(self, infer: Callable[..., int], wanted: int, *inputs: float) -> Any:
        outputs = [0.0] * len(self._outputs)
        if len(inputs) != self._width or infer(list(map(float, inputs)), outputs) & wanted:
            raise Trouble(wanted)
        self.count(1, _PLAIN_EFFORT)
        return outputs[0] if self._is_single else outputs

    def _compile(self) -> None:
        try:
            from fistool.engine.kernel.compiled import Compiler
        except ImportError:  # Numba is absent, or refuses this NumPy
            self._shared_effort = [-np.inf]
            return
        with _compiling:
            if not self._runner:  # or another thread may be reading its tables already
                compiler = Compiler(plan_for(self._system), self._options)
                self._runner = compiler.first.runner
                self._use(partial(compiler.one_row, self._runner.address))

    def _use(self, kernel: Callable[..., Any]) -> None:
        self._kernel = kernel
        self.takes_numbers = not input_categories(self._system)  # a number may be a category's name, and not its code

    def answer(self, inputs: Any) -> Any:
        """What `evaluate` gives for one row of plain numbers, or None for other inputs and for rows with trouble."""
        if type(inputs) is not list and type(inputs) is not tuple:
            return self._answer_other_form(inputs)
        for value in inputs:
            if type(value) not in _NUMBERS:
                is_nested = len(inputs) == 1 and type(value) is list and list not in map(type, value)
                return row[None] if is_nested and (row := self.answer(value)) is not None else None
        try:
            if self._takes_infinity and not all(map(math.isfinite, inputs)):
                return None
            found = self._kernel(*inputs)  # type: ignore[misc]
        except (Trouble, TypeError, ArithmeticError, ValueError):
            return None
        if not self._is_single:
            return np.array(found)
        outputs = empty(1)  # in half the time of np.array
        outputs[0] = found
        return outputs

    def _answer_other_form(self, inputs: Any) -> Any:
        kind = type(inputs)
        if kind is np.ndarray:
            is_one_row = inputs.size == self._width and inputs.dtype.kind in "fi"
            return self.answer(inputs.tolist()) if is_one_row else None
        if kind is dict and len(inputs) == self._width:
            values = list(map(inputs.get, self._names))
            if type(values[0]) in _NUMBERS and (row := self.answer(values)) is not None:
                return dict(zip(self._outputs, row, strict=True))
        return self.answer([inputs]) if kind in _NUMBERS else None

    def results(self, rows: Rows) -> Array | None:
        """(rows, outputs) for a small batch in any form, or None if the array engine is to take it."""
        if rows.count == 1 and self._kernel:
            return self.answer(rows.columns(slice(0, 1)).T.tolist())
        if not (self._runner and rows.count <= self._most_rows):
            return None
        if self._takes_infinity and not np.isfinite(rows.columns(slice(0, rows.count))).all():
            return None
        results, statuses = self._runner.run(rows)
        return None if self._runner.troubled(statuses).any() else results
