"""From the kernel's status to the warning or the error that the options ask for."""

from collections.abc import Sequence
from itertools import count
from weakref import WeakValueDictionary

from fistool.data.rows import as_rows
from fistool.engine.batch import RowError, evaluate_rows
from fistool.engine.kernel.inference import NO_RULE, OUT_OF_RANGE
from fistool.engine.options import Options
from fistool.errors import DataError, warn
from fistool.model import System
from fistool.model.numbers import vector_text

#: A block of tables starts with three 32-bit numbers: the status bits to report, those that are errors, and the
#: number of its Reporter. The address of its machine code follows them.
WANTED, ERRORS, REPORTER = range(3)
ENTRY_OFFSET, HEADER_BYTES = 16, 24

_TROUBLES = {OUT_OF_RANGE: "an input is outside its range", NO_RULE: "no rule fires for an output"}
_reporters: WeakValueDictionary[int, "Reporter"] = WeakValueDictionary()
_numbers = count(1)


class Trouble(Exception):
    """The kernel met a status that is to be reported. The argument holds its bit."""


class Reporter:
    """Remembers what a compiled function has warned of."""

    def __init__(self, system: System, options: Options) -> None:
        self.system, self.options, self.number = system, options, next(_numbers)
        policies = {OUT_OF_RANGE: options.out_of_range, NO_RULE: options.no_rule}
        self.errors = sum(bit for bit, policy in policies.items() if policy == "error")
        self.wanted = self.errors + sum(bit for bit, policy in policies.items() if policy in ("warn", "midpoint"))
        has_defaults = all(output.default is not None for fis in system.systems for output in fis.outputs)
        if options.no_rule == "midpoint" and has_defaults:
            self.wanted &= ~NO_RULE
        _reporters[self.number] = self


def report(wanted: int, errors: int, number: int, status: int, row: Sequence[float]) -> int:
    """Raise or warn, from a block's header and a row's status. Gives the bits that are still to be reported.

    A user's Numba function has a copy of the block, and may outlive the Reporter.
    """
    reporter = _reporters.get(number)
    wanted &= reporter.wanted if reporter else wanted
    if reporter and status & errors:
        try:  # the array engine knows the variable's name
            evaluate_rows(reporter.system, as_rows(reporter.system, list(row)), reporter.options)
        except RowError as error:
            raise DataError(error.cause) from None
    for bit, trouble in _TROUBLES.items():
        if status & wanted & bit:
            message = f"at the inputs {vector_text(row[:20])}, {trouble}"
            if errors & bit:
                raise DataError(message)
            given = reporter.options.fallback_text(reporter.system) if reporter else "the midpoint of its range"
            fallback = f", which gets {given}" * (bit == NO_RULE)
            warn(f"{message}{fallback}; this function will not say so again")
            wanted &= ~bit
            if reporter:
                reporter.wanted = wanted
    return wanted
