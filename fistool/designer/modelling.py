"""From data to a system: each function calls the library, and writes the same call into the script."""

import math
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from fistool import workflow
from fistool.designer.code import Code, Step, call_text
from fistool.designer.data import LoadedRows
from fistool.designer.state import State
from fistool.errors import excerpt
from fistool.training.loop import Callback
from fistool.workflow import Columns, Subset

_MAKING = ("generate", "fit", "learn")


def _with_loading(steps: tuple[Step, ...], names: str, rows: LoadedRows) -> tuple[Step, ...]:
    """The steps, then the statement that loads these rows unless they are already loaded."""
    step = rows.step._replace(code=f"{names} = {rows.step.code}")
    last = next((each for each in reversed(steps) if each.code.startswith(f"{names} = ")), None)
    return steps if last and last.code == step.code and tuple(last.file) == tuple(step.file) else (*steps, step)


def _run(
    function: str, state: State, options: dict[str, Any], callback: Callback | None
) -> tuple[Any, tuple[Step, ...]]:
    """What the library's function returns, and the steps that lead to its system."""
    is_training, takes_text = function == "train", function != "generate"
    rows = state.rows("training", is_training, takes_text)
    steps = _with_loading(state.steps if is_training else (), "X, y", rows)
    training, validation = Subset(*rows.dataset), None
    if state.checking and function in ("train", "fit"):
        checking = state.rows("checking", is_training, takes_text)
        steps, validation = _with_loading(steps, "validation", checking), Subset(*checking.dataset)
        workflow.warn_if_same_rows(training, validation, state.checking.name)
    spelled = options | workflow.data_keywords(function, training)
    if validation is not None:
        spelled["validation"] = Code("validation")
    if function == "generate":
        call = call_text("fistool.generate", Code("X, y"), **spelled)
        return workflow.call(function, training, **options), (*steps, Step(f"fis = {call}"))
    start = state.system if is_training else None
    result = workflow.call(function, training, validation, start, progress=False, callback=callback, **options)
    if result.stop_reason == "callback":
        spelled["callback"] = Code(f"lambda epoch: epoch.epoch == {len(result.history)}")
    call = call_text(f"fistool.{function}", Code("fis, X, y" if is_training else "X, y"), **spelled)
    return result, (*steps, *map(Step, [f"result = {call}", "print(result)", "fis = result.fis"]))


def replaced_name(state: State) -> str | None:
    """The system that a new one would replace, unless it is just the last try at the same."""
    return None if state.system is None or state.action in _MAKING else state.system.name


def columns_for(state: State, function: str) -> Columns:
    """The training columns from which `generate`, `fit` or `learn` would make a system. Raises if it could not."""
    data, takes_text = state.data("training"), function != "generate"
    columns = state.columns("training", takes_text=takes_text)
    if function != "learn" and (classes := data.text_columns(columns.targets)):
        cause = f"the output {excerpt(data.table.names[classes[0] - 1])} holds text"
        raise data.table.error(cause, advice="learn its classes with {fistool.learn}, or choose numbers with {target}")
    data.rows(columns, takes_text=takes_text)
    return columns


def make(state: State, function: str, options: dict[str, Any], callback: Callback | None = None) -> State:
    """A new system by `generate`, `fit` or `learn`, named after the data."""
    data, columns, is_trained = state.data("training"), columns_for(state, function), function != "generate"
    made, steps = _run(function, state, options, callback)
    name = "".join(filter(str.isprintable, PurePath(data.name).stem))
    system = (made.fis if is_trained else made).replace(name=name)
    result = replace(made, fis=system) if is_trained else None
    steps = (*steps, Step(call_text("fis = fis.replace", name=name)))
    used = tuple(columns.inputs[at] for at in made.columns) if function == "learn" else columns.inputs
    data = replace(data, choice=columns, paired=Columns(used, columns.targets))
    old = replaced_name(state)
    changes: dict[str, Any] = {"work": state.work} if state.system and old is None else {}
    changes["remark"] = "" if old is None else f"The new system has replaced {excerpt(old)}."
    return state.begun(function, system, steps, name, result=result, training=data, **changes)


def train(state: State, options: dict[str, Any], callback: Callback | None = None) -> State:
    result, steps = _run("train", state, options, callback)
    data = replace(state.data("training"), paired=state.columns("training", for_system=True))
    return state.after("training", system=result.fis, steps=steps, result=result, untrained=state.system, training=data)


def grid_size(inputs: int, terms: Any) -> int | None:
    """How many rules a grid would have, if these are counts that `generate` takes."""
    counts = terms if isinstance(terms, list) else [terms] * inputs
    return math.prod(counts) if len(counts) == inputs and all(type(n) is int and n > 0 for n in counts) else None
