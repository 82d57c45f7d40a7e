"""The values at which a page looks at the system, and the controls that set them."""

import math
from collections.abc import Callable

from nicegui import ui

from fistool.designer.typed import number, shown
from fistool.designer.web.widgets import Form, select
from fistool.errors import FistoolError
from fistool.model import System
from fistool.model.categories import categories
from fistool.plot.views import span


class _Control(ui.element, component="input_control.js"):
    pass


def _key(system: System, position: int) -> str:
    """Where the form keeps an input's value. It goes by name and range, so it survives a change of the order."""
    variable = system.inputs[position]
    return f"input {variable.name} {variable.range} {system.input_names[:position].count(variable.name)}"


def value(form: Form, system: System, position: int) -> float:
    variable = system.inputs[position]
    return form.get(_key(system, position), variable.range[0] if categories(variable) else variable.midpoint)


def row(form: Form, system: System) -> list[float]:
    return [value(form, system, position) for position in range(len(system.inputs))]


def control(form: Form, system: System, position: int, then: Callable[[], object]) -> None:
    """A field with a slider, or a list for an input of categories."""
    variable, start = system.inputs[position], value(form, system, position)

    def store(new: float) -> None:
        if new != value(form, system, position):
            form[_key(system, position)] = new
            then()

    if codes := categories(variable):
        select(variable.name, {code: name for name, code in codes.items()}, start, store)
        return

    def reading(text: str) -> tuple[float, str]:
        """Store the number in the text, and give the slider's place and the note under it."""
        new = old = value(form, system, position)
        try:
            store(new := old if text == shown([old]) else number(text))
            is_outside = not variable.range[0] <= new <= variable.range[1]
            note = f"{shown([new])} is outside the range, {shown([low])} to {shown([high])}" * is_outside
        except FistoolError as error:
            note = f"{error}; it is still {shown([old])}"
        return min(max(new, low), high), note

    low, high = span(variable)
    place, note = reading(text := shown([start]))
    made = _Control()
    made.on("entered", lambda event: made.run_method("mark", event.args, *reading(event.args)), throttle=0.02)
    made.props.update(
        name=variable.name, low=low, high=high, step=10.0 ** (math.floor(math.log10(high - low) - 0.3) - 2)
    )
    made.props["first"] = {"text": text, "value": place, "note": note}
