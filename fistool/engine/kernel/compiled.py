"""`compile`: a system as a fast function of its inputs."""

import builtins
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numba
import numpy as np

from fistool.data.columns import distinct
from fistool.data.rows import NamedRows, Rows
from fistool.engine.functions import require_built_in
from fistool.engine.kernel import callers, inference
from fistool.engine.kernel.machine import machine_for
from fistool.engine.kernel.numba_type import compiled_type
from fistool.engine.kernel.specialise import Program
from fistool.engine.kernel.tables import Members
from fistool.engine.kernel.trouble import (
    ENTRY_OFFSET,
    ERRORS,
    HEADER_BYTES,
    REPORTER,
    WANTED,
    Reporter,
    Trouble,
    report,
)
from fistool.engine.options import NoRule, Options, OutOfRange
from fistool.engine.plan import Plan, plan_for
from fistool.engine.threads import default_threads, over_blocks
from fistool.model import Array, System
from fistool.model.identifiers import python_arguments
from fistool.model.trees import require_system_or_tree

_IS_PYTHON = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]
_BLOCK_ROWS = 2**14
#: Threads pay from about this many firings of a rule.
_THREADED_FIRINGS = 200_000


def compile(
    fis: System, *, out_of_range: OutOfRange = "warn", no_rule: NoRule = "midpoint", samples: int | None = None
) -> "Compiled":
    """A fast function of one number per input, which gives a float, or a tuple for several outputs.

    It also takes arrays that broadcast, and can be called from other Numba functions. The options are those of
    `evaluate`, except that each kind of warning is given only the first time.
    """
    require_system_or_tree(fis)
    require_built_in(fis)
    return Compiler(plan_for(fis), Options(out_of_range, no_rule, samples)).first


class Compiler:
    """Makes compiled functions for a plan and for others like it, which share their code and their warnings."""

    def __init__(self, plan: Plan, options: Options) -> None:
        self.options, self.members, self.reporter = options, Members(plan, options), Reporter(plan.source, options)
        program = Program(self.members)
        self.machine = machine_for(program)
        arguments = tuple(python_arguments(plan.source.input_names, ["TypeError", "ValueError"]))
        outputs = self.members.output_count
        self.one_row = _no_jit if _IS_PYTHON else callers.from_python(len(arguments), outputs)
        self._wrapper, self._numba_type = _wrapper(arguments), compiled_type(arguments, outputs)
        self._plan, self._block = plan, np.zeros(self.machine.size, dtype=np.uint8)
        self._block[ENTRY_OFFSET:HEADER_BYTES].view(np.uintp)[0] = 0 if _IS_PYTHON else self.machine.entry.address
        self.machine.fill(self._block, ((table.name, table.values) for table in program.tables.values()))

    @property
    def first(self) -> "Compiled":
        return self._finish(self._plan, ())

    def for_plan(self, plan: Plan) -> "Compiled":
        """For a plan that differs only in its numbers and its rules' conclusions. Nothing is compiled."""
        return self._finish(plan, self.members.numbers(plan))

    def _finish(self, plan: Plan, tables: Iterable[tuple[str, np.ndarray]]) -> "Compiled":
        block = self._block.copy()
        block[:HEADER_BYTES].view(np.int32)[:3] = self.reporter.wanted, self.reporter.errors, self.reporter.number
        self.machine.fill(block, tables)
        runner = Runner(self, plan, block)
        compiled = Compiled(self._wrapper(self.one_row, runner.address, runner))
        vars(compiled).update(address=runner.address, block=block, runner=runner, _numba_type_=self._numba_type)
        return compiled


def _no_jit(*_: Any) -> None:
    raise TypeError  # as for an array, which sends the call to the Runner


@functools.lru_cache(maxsize=64)
def _wrapper(names: Sequence[str]) -> Callable[..., Any]:
    """Makes functions with these arguments of their own. Sorting out *args and **kwargs would be twice as slow."""
    row, scope = ", ".join(names), {"_Trouble": Trouble}
    lines = [
        "def wrapper(_one_row, _address, _runner):",
        f"    def compiled({row}):",
        f"        try: return _one_row(_address, {row})",
        "        except _Trouble as _trouble: _status = _trouble.args[0]",
        "        except (TypeError, ValueError): _status = 0",
        f"        return _runner.retry(({row},), _status) if _status else _runner.answer(({row},))",
        "    return compiled",
    ]
    exec(builtins.compile("\n".join(lines), f"{__file__} (a wrapper)", "exec"), scope)
    return scope["wrapper"]


class Runner:
    """Takes the calls that the quick way does not: arrays, and rows with trouble to report."""

    def __init__(self, compiler: Compiler, plan: Plan, block: np.ndarray) -> None:
        self.compiler, self.plan, self.block, self.address = compiler, plan, block, block.ctypes.data

    def run(self, rows: Rows) -> tuple[Array, np.ndarray]:
        """(rows, outputs), and each row's status."""
        system, count = self.plan.source, rows.count
        results, statuses = np.empty((count, len(system.outputs))), np.empty(count, dtype=np.uint8)
        kernel = self._in_python if _IS_PYTHON else callers.many_rows

        def work(span: slice) -> None:
            kernel(self.address, rows.columns(span), results[span], statuses[span])

        over_blocks(
            work,
            count,
            _BLOCK_ROWS,
            default_threads()
            if count * sum(len(each.rules) + 20 for each in system.systems) >= _THREADED_FIRINGS
            else 1,
        )
        return results, statuses

    @functools.cached_property
    def _header(self) -> np.ndarray:
        return self.block[:HEADER_BYTES].view(np.int32)

    def troubled(self, statuses: np.ndarray) -> np.ndarray:
        """Which rows have a status that is still to be reported."""
        return statuses & int(self._header[WANTED]) != 0

    def _report(self, status: int, row: Sequence[float]) -> None:
        wanted, errors, reporter = self._header[[WANTED, ERRORS, REPORTER]].tolist()
        self._header[WANTED] = report(wanted, errors, reporter, status, row)

    def retry(self, values: tuple, status: int) -> Any:
        """Report one row's trouble, and then answer. Nothing more is compiled, which would stall a running loop."""
        while True:
            self._report(status, list(map(float, values)))
            try:
                return self.compiler.one_row(self.address, *values)
            except Trouble as trouble:
                (status,) = trouble.args

    def answer(self, values: tuple) -> Any:
        system = self.plan.source
        rows = NamedRows(system, dict(zip(distinct(system.input_names), values, strict=True)))
        results, statuses = self.run(rows)
        while (troubled := self.troubled(statuses)).any():
            row = int(troubled.argmax())
            self._report(int(statuses[row]), rows.columns(slice(row, row + 1))[:, 0].tolist())
        answers = [each if rows.shape else float(each) for each in rows.answer(results, system.output_names).values()]
        return answers[0] if len(answers) == 1 else tuple(answers)

    def _in_python(self, _: int, columns: np.ndarray, results: np.ndarray, statuses: np.ndarray) -> None:
        """With NUMBA_DISABLE_JIT set, the kernel runs as it is written, and a debugger can step through it."""
        tree = self._members
        for at, (row, outputs) in enumerate(zip(columns.T.tolist(), results, strict=True)):
            statuses[at] = inference.infer_tree(tree, row, outputs)

    @functools.cached_property
    def _members(self) -> Members:
        return Members(self.plan, self.compiler.options)


class Compiled(functools.partial):
    """A compiled system. It is a `partial` because that is the quickest callable object that can be pickled."""

    #: The tables that its machine code reads, and their address.
    block: np.ndarray
    address: int
    runner: Runner
    __name__ = "evaluate"  # some libraries ask a function for its name

    @functools.cached_property
    def fis(self) -> System:
        """The system that it computes."""
        plan = self.runner.plan
        return plan.source if plan is plan_for(plan.source) else plan.system()

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.func)

    def __get__(self, *_: Any) -> "Compiled":
        """As a class attribute it is no method, which a `partial` is from Python 3.14 on."""
        return self

    def __reduce__(self) -> Any:
        options = self.runner.compiler.options
        return functools.partial(
            compile, out_of_range=options.out_of_range, no_rule=options.no_rule, samples=options.samples
        ), (self.fis,)

    def __repr__(self) -> str:
        return f"<compiled {self.runner.plan.source.name!r}>"
