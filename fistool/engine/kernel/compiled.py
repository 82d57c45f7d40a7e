"""`compile`: a system as a fast function of its inputs, with the warnings and errors that its options ask for."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from fistool.data.columns import distinct
from fistool.data.rows import NamedRows, as_rows
from fistool.engine.arrays import default_threads, over_blocks, require_built_in
from fistool.engine.batch import Pipeline, RowError, evaluate_block, evaluate_rows
from fistool.engine.kernel import machine
from fistool.engine.kernel.inference import NO_RULE, OUT_OF_RANGE, infer_tree
from fistool.engine.kernel.machine import StatusToReport
from fistool.engine.kernel.numba_type import CompiledType
from fistool.engine.kernel.specialise import Program
from fistool.engine.kernel.tables import Members
from fistool.engine.kernel.vectorised import shape_loop
from fistool.engine.options import NoRule, Options, OutOfRange
from fistool.engine.plan import Plan, plan_for
from fistool.errors import DataError, warn
from fistool.model import System
from fistool.model.trees import require_system_or_tree
from fistool.model.values import python_arguments, vector_text

_ROWS_IN_A_TASK = 2**14
#: Work is counted in rules fired. Threads and the array engine pay from about this much.
_LARGE_WORK = 200_000
#: What a system does for a row besides firing its rules, in the same unit.
_WORK_BESIDES_RULES = 20

#: What a call from Python runs: the machine code, unless it has something to report or is not given plain numbers.
_CALL = """
def evaluate({row}):
    try:
        return run_row(address, {row})
    except (StatusToReport, TypeError, ValueError):
        pass
    return slow_path({row})
"""

_STATUS_TEXTS = {OUT_OF_RANGE: "an input is outside its range", NO_RULE: "no rule fires for an output"}


def compile(
    fis: System, *, out_of_range: OutOfRange = "warn", no_rule: NoRule = "midpoint", samples: int | None = None
) -> "Compiled":
    """A fast function of one number per input, which gives a float, or a tuple for several outputs.

    It also takes arrays that broadcast, and can be called from other Numba functions. The options are those of
    `evaluate`, except that each kind of warning is given only the first time.
    """
    require_system_or_tree(fis)
    require_built_in(fis)
    return Compiler(plan_for(fis), Options(out_of_range, no_rule, samples)).own_function()


class Compiler:
    """Makes compiled functions for a plan and for others like it, which share their machine code."""

    def __init__(self, plan: Plan, options: Options) -> None:
        self._plan, self.options, self._members = plan, options, Members(plan, options)
        program = Program(self._members)
        self._machine = machine.machine_for(program)
        self._block = self._machine.new_block()
        self._machine.fill(self._block, ((name, table.values) for name, table in program.tables.items()))

        self.names = python_arguments(plan.source.input_names, reserved=())
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.signature = inspect.Signature([inspect.Parameter(name, kind) for name in self.names])
        call = machine.function_from_source(_CALL.format(row=machine.row_parameters(len(self.names))), {})
        #: The bytecode of a call from Python. A warning points past it, since its file's name is within the package.
        self.call_code = call.__code__.replace(co_varnames=tuple(self.names), co_filename=f"{__file__} (generated)")
        self._numba_type = CompiledType(self.signature, self._members.output_count)

        self.suits_array_engine = any(member.suits_array_engine for member in self._members.members)
        #: Whether the kernel translates numbers that name categories into other codes.
        self.translates_numbers = bool(self._members.number_codes)

        #: The status bits that raise an error, and below, those that give a warning.
        self.error_bits = _status_bits(options.out_of_range == "error", options.no_rule == "error")
        has_defaults = all(output.default is not None for fis in plan.source.systems for output in fis.outputs)
        warns_of_no_rule = options.no_rule == "midpoint" and not has_defaults
        self._warning_bits = _status_bits(options.out_of_range == "warn", warns_of_no_rule)

    def own_function(self) -> "Compiled":
        """The function for the compiler's own plan."""
        return self._function(self._plan, (), self.error_bits | self._warning_bits)

    def for_plan(self, plan: Plan) -> "Compiled":
        """For a search's candidate: a plan that differs only in its numbers and its rules' conclusions.

        Nothing is compiled. The function raises the same errors, but gives no warnings.
        """
        return self._function(plan, self._members.numbers(plan), self.error_bits)

    def _function(self, plan: Plan, tables: Iterable[tuple[str, np.ndarray]], reported_bits: int) -> "Compiled":
        block = self._block.copy()
        self._machine.fill(block, tables)
        runner = Runner(self, plan, block, reported_bits)
        compiled = Compiled(runner.function())
        compiled.runner, compiled.address, compiled._numba_type_ = runner, runner.address, self._numba_type
        return compiled


def _status_bits(out_of_range: bool, no_rule: bool) -> int:
    return (OUT_OF_RANGE if out_of_range else 0) | (NO_RULE if no_rule else 0)


class Runner:
    """Runs the machine code on one plan's block of tables, and turns its status into warnings and errors."""

    def __init__(self, compiler: Compiler, plan: Plan, block: np.ndarray, reported_bits: int) -> None:
        self.compiler, self.plan, self._system = compiler, plan, plan.source
        self.address, self._header = block.ctypes.data, machine.header(block)  # the header keeps its block alive
        self._header[machine.REPORTER], self._header[machine.REPORTED_BITS] = id(self), reported_bits

    def function(self) -> Callable[..., Any]:
        """What a call from Python runs."""
        if machine.JIT_IS_DISABLED:
            return lambda *row, **named: self._on_arrays(self.compiler.signature.bind(*row, **named).args)
        names = {"run_row": self._run_row, "address": self.address, "slow_path": self._slow_path}
        return FunctionType(self.compiler.call_code, globals() | names)

    @functools.cached_property
    def _run_row(self) -> Callable[..., Any]:
        return machine.row_function(len(self.compiler.names), len(self._system.outputs))

    def _slow_path(self, *row: Any) -> Any:
        """Finish a call that the machine code refused: report its status, or take its arguments as arrays."""
        try:
            return self._run_row(self.address, *row)
        except StatusToReport as stop:
            (status,) = stop.args
        except (TypeError, ValueError):  # arrays, or a mistake
            status = 0
        if not status:
            return self._on_arrays(row)
        self.report(status, row)
        return self._slow_path(*row)  # after a warning, its bit no longer stops the call

    def _on_arrays(self, values: tuple) -> Any:
        system = self._system
        rows = NamedRows(system, dict(zip(distinct(system.input_names), values, strict=True)))
        results, statuses = np.empty((rows.count, len(system.outputs))), np.empty(rows.count, dtype=np.uint8)
        run_rows, longest, is_threaded = self._way_to_run(rows.count)

        def work(span: slice) -> None:
            run_rows(rows.columns(span), results[span], statuses[span])

        over_blocks(work, rows.count, longest, default_threads() if is_threaded else 1)
        while (to_report := statuses & self._reported_bits != 0).any():
            row = int(to_report.argmax())
            self.report(int(statuses[row]), rows.columns(slice(row, row + 1))[:, 0].tolist())
        answers = [each if rows.shape else float(each) for each in rows.answer(results, system.output_names).values()]
        return answers[0] if len(answers) == 1 else tuple(answers)

    def _way_to_run(self, count: int) -> tuple[Callable[..., None], int, bool]:
        """For this many rows: the function that takes a block of them, a block's length, and whether threads pay."""
        work = count * sum(len(fis.rules) + _WORK_BESIDES_RULES for fis in self._system.systems)
        are_many = work >= _LARGE_WORK and not machine.JIT_IS_DISABLED
        # The rows already hold the codes of their categories, which the kernel would translate a second time.
        if self.compiler.translates_numbers or (are_many and self.compiler.suits_array_engine):
            return self._run_array_engine, self._pipeline.block_rows, count >= self._pipeline.threaded_rows
        if machine.JIT_IS_DISABLED:
            return self._run_as_python, _ROWS_IN_A_TASK, False
        return functools.partial(machine.run_rows, self.address), _ROWS_IN_A_TASK, are_many

    @functools.cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self.plan, self.compiler.options.samples, shape_loop)

    def _run_array_engine(self, columns: np.ndarray, results: np.ndarray, statuses: np.ndarray) -> None:
        """The array engine, with its first stage compiled. Its matrix products outrun the kernel's loop over rules."""
        try:
            block = evaluate_block(self._pipeline, columns, 0, self.compiler.options)
        except RowError as error:
            raise DataError(error.cause) from None
        results[:], statuses[:] = block.middles.T, 0
        for bit, mask in (OUT_OF_RANGE, block.outside), (NO_RULE, block.unfired):
            if mask is not None:
                statuses[mask.any(axis=0)] |= bit

    def _run_as_python(self, columns: np.ndarray, results: np.ndarray, statuses: np.ndarray) -> None:
        """With NUMBA_DISABLE_JIT set, the kernel runs as it is written, and a debugger can step through it."""
        for at, (row, outputs) in enumerate(zip(columns.T.tolist(), results, strict=True)):
            statuses[at] = infer_tree(self._members, row, outputs)

    @functools.cached_property
    def _members(self) -> Members:
        return Members(self.plan, self.compiler.options)

    @property
    def _reported_bits(self) -> int:
        return int(self._header[machine.REPORTED_BITS])

    def report(self, status: int, row: Sequence[float]) -> None:
        """Raise or warn, as the options ask for a row of this status. Each warning is given once."""
        options, inputs = self.compiler.options, list(map(float, row))
        if status & self.compiler.error_bits:
            try:  # the array engine's message names the variable
                evaluate_rows(self._system, as_rows(self._system, inputs), options)
            except RowError as error:
                raise DataError(error.cause) from None
        for bit, text in _STATUS_TEXTS.items():
            if not status & self._reported_bits & bit:
                continue
            message = f"at the inputs {vector_text(inputs[:20])}, {text}"
            if self.compiler.error_bits & bit:
                raise DataError(message)
            if bit == NO_RULE:
                message += f", which gets {options.fallback_text(self._system)}"
            warn(f"{message}; this function will not say so again")
            self._header[machine.REPORTED_BITS] = self._reported_bits & ~bit


class Compiled(functools.partial):
    """A compiled system. It is a `partial` because Python calls that more quickly than a `__call__` method."""

    runner: Runner
    #: What Numba reads: the address of the block of tables, and the type.
    address: int
    _numba_type_: CompiledType
    __name__ = "evaluate"  # some libraries ask a function for its name

    @functools.cached_property
    def fis(self) -> System:
        """The system that it computes."""
        plan = self.runner.plan
        return plan.source if plan is plan_for(plan.source) else plan.system()

    @property
    def __signature__(self) -> inspect.Signature:
        return self.runner.compiler.signature

    def __get__(self, *_: Any) -> "Compiled":
        """As a class attribute it is no method, which a `partial` is from Python 3.14 on."""
        return self

    def __reduce__(self) -> Any:
        options = self.runner.compiler.options
        compile_again = functools.partial(
            compile, out_of_range=options.out_of_range, no_rule=options.no_rule, samples=options.samples
        )
        return compile_again, (self.fis,)

    def __repr__(self) -> str:
        return f"<compiled {self.runner.plan.source.name!r}>"
