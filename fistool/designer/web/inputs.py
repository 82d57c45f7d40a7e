"""The values at which a page looks at the system, and the controls that set them."""

import math
from collections.abc import Callable

from nicegui import ui

from fistool.designer.typed import number, shown
from fistool.designer.web.widgets import FIELD, Form, box, hint, name_label, select
from fistool.errors import FistoolError
from fistool.model import System
from fistool.model.categories import categories
from fistool.plot.views import span


def _key(system: System, position: int) -> str:
    """A value belongs to a name and a range, wherever they stand."""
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

    def mark(new: float, mistake: str = "") -> None:
        is_outside = not variable.range[0] <= new <= variable.range[1]
        outside = f"{shown([new])} is outside the range, {shown([low])} to {shown([high])}"
        note.text = f"{mistake}; it is still {shown([new])}" if mistake else outside * is_outside

    def typed() -> None:
        old = value(form, system, position)
        try:
            new = old if field.value == shown([old]) else number(field.value)
        except FistoolError as error:
            return mark(old, str(error))
        if new != old:
            slider.props["model-value"] = min(max(new, low), high)
        mark(new)
        store(new)

    def slid(new: float) -> None:
        store(new := min(max(round(float(new), max(decimals, 0)), low), high))
        slider.props["model-value"], field.value = new, shown([new])

    low, high = span(variable)
    decimals = 2 - math.floor(math.log10(high - low) - 0.3)
    with box("input"):
        with box("line"):
            name_label(variable.name)
            field = ui.input(value=shown([start]), on_change=typed).props(f"{FIELD} inputmode=decimal")
        # A bare slider, since NiceGUI's own would clamp a typed value that lies outside the range.
        slider = ui.element("q-slider").props("dense").classes("slider")
        slider.props.update({"min": low, "max": high, "step": 10.0**-decimals, "model-value": start, "loopback": False})
        slider.on("update:model-value", lambda event: slid(event.args), throttle=0.02)
        field.props["aria-label"] = slider.props["aria-label"] = variable.name
        note = hint().classes("caution")
    mark(start)
