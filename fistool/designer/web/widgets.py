"""The controls that the tabs and dialogs share, and the reading of the numbers that people type into them."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from nicegui import background_tasks, ui

from fistool.data.columns import distinct
from fistool.designer.session import label_for, worded
from fistool.designer.web.charts import Chart
from fistool.errors import FistoolError, counted, excerpt
from fistool.model import System
from fistool.model.categories import categories
from fistool.plot.views import resting_value, span

_may_be_thousands = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}").fullmatch


def _number(word: str, has_decimal_comma: bool) -> float:
    if _may_be_thousands(word):
        whole, decimal = word.replace(",", ""), word.replace(",", ".")
        raise FistoolError(f"{word} can be read in two ways: write {whole} or {decimal}")
    try:
        value = float(word.replace(",", ".") if has_decimal_comma else word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        advice = ": write a decimal as 7.5, and put spaces between numbers" if "," in word else ""
        raise FistoolError(f"expected a number, found {excerpt(word)}{advice}")
    return value


def numbers(text: str, count: int | None = None) -> list[float]:
    """Read 1 2 3, [1 2 3] or 1, 2, 3. The `count` that is expected tells the range 0,100 from the decimal 2,5."""
    words = re.sub(r";|,\s|,$", " ", text.strip().strip("[]()").replace("−", "-")).split()
    if len(words) == 1 and count and words[0].count(",") + 1 == count:
        words = words[0].split(",")
    return [_number(word, has_decimal_comma=len(words) == count) for word in words]


def number(text: str) -> float:
    values = numbers(text, 1)
    if len(values) != 1:
        raise FistoolError(f"expected one number, found {counted(len(values), 'number') if values else 'none'}")
    return values[0]


def shown(values: Sequence[float]) -> str:
    return "  ".join(f"{value:.7g}" for value in values)


def retyped(text: str, values: Sequence[float], count: int | None = None) -> list[float]:
    """The numbers that were typed over these values. One that was left as shown keeps its hidden digits.

    `count` is how many are expected, if not as many as before.
    """
    typed = numbers(text, count or len(values))
    if len(typed) != len(values):
        return typed
    return [old if new == float(shown([old])) else new for new, old in zip(typed, values, strict=True)]


FIELD = "outlined dense hide-bottom-space no-error-icon"
#: For what opens and closes: without fading.
AT_ONCE = "transition-duration=0"


def box(classes: str = "") -> ui.element:
    return ui.element("div").classes(classes)


@contextmanager
def card(title: str = "", classes: str = "") -> Iterator[ui.element]:
    """A panel. It gives its heading's row, to put controls beside the title."""
    with box(f"card {classes}"):
        with box("line heading") as heading:
            ui.label(title).classes("title")
        yield heading


def button(
    text: str, action: Callable[[], Any] | None = None, icon: str | None = None, main: bool = False
) -> ui.button:
    return ui.button(text, icon=icon, on_click=action).props(f"no-caps {'unelevated' if main else 'outline'}")


def icon_button(icon: str, name: str, action: Callable[[], Any] | None = None) -> ui.button:
    made = ui.button(icon=icon, on_click=action, color=None).props("flat round dense")
    made.props.update({"aria-label": name, "title": name})
    return made


def menu(text: str, icon: str) -> ui.element:
    # NiceGUI's own echoes "open" from the server, which on a busy machine opens a closed menu again.
    return ui.element("q-btn-dropdown").props(f"label={text} icon={icon} auto-close flat no-caps {AT_ONCE}")


def select(
    label: str | None, options: Any, value: Any, action: Callable[[Any], Any] | None = None, **more: Any
) -> ui.select:
    made = ui.select(options, label=label, value=value, on_change=lambda event: action and action(event.value), **more)
    return made.props(f"{FIELD} options-dense {AT_ONCE}")


def tick_list(label: str, options: Mapping[int, str], ticked: Callable[[int], object]) -> ui.element:
    """A list for several choices, which it holds in the prop "model-value".

    It reports each click. NiceGUI's own reports all the choices, and so undoes a click that is still on its way.
    """
    made = ui.element("q-select").props(f"{FIELD} options-dense {AT_ONCE} multiple emit-value map-options")
    made.props.update(label=label, options=[{"value": value, "label": text} for value, text in options.items()])
    for name in "add", "remove":
        made.on(name, lambda event: ticked(event.args["value"]))
    return made


def by_number(names: Sequence[str]) -> dict[int, str]:
    return dict(enumerate(distinct(names), 1))


def hint(text: str = "") -> ui.label:
    return ui.label(text).classes("hint")


def problem(text: str = "") -> ui.label:
    return ui.label(text).classes("problem")


def name_label(text: str) -> None:
    """A name that is cut short if there is no room, and shows whole under the pointer."""
    ui.label(text).classes("grow name").props["title"] = text


def chart(figure: Chart, classes: str = "") -> ui.plotly:
    return ui.plotly(figure).classes(f"chart {classes}")


class LiveField(ui.input):
    """Whatever is valid takes effect as it is typed. A mistake shows under the field, and changes nothing."""

    def __init__(self, label: str, text: Callable[[], str], take: Callable[[str], None]) -> None:
        """`text` gives the value that is in force, and `take` sets it or raises."""
        super().__init__(label, value=text(), on_change=self._changed)
        self._source, self._take, self._in_force, self._is_catching_up = text, take, self.value, False
        self.props(f"{FIELD} debounce=150 spellcheck=false").without_auto_validation()

    def _changed(self) -> None:
        if not self._is_catching_up:
            try:
                self._take(self.value)
                self.error = None
            except FistoolError as error:
                self.error = worded(error)

    def catch_up(self, keeps_text: bool) -> None:
        """Show the value in force if something else has changed it. The field being typed in keeps its text."""
        old, self._in_force = self._in_force, self._source()
        if self._in_force != old and not keeps_text:
            self._is_catching_up = True
            self.value, self.error, self._is_catching_up = self._in_force, None, False


class Live(ui.element, component="live.js"):
    """Parts of markup that change often, in which users' text must already be escaped."""

    def __init__(self, parts: list[str]) -> None:
        super().__init__()
        self.props["first"] = parts

    def show(self, parts: list[str]) -> None:
        if self.client.has_socket_connection:
            self.run_method("show", parts)
        else:
            self.props["first"] = parts


class Latest:
    """Draws once for any number of requests that came meanwhile, so that a slow picture never lags behind."""

    def __init__(self, owner: ui.element, draw: Callable[[], Awaitable[None]]) -> None:
        self._owner, self._draw, self._is_stale, self._is_drawing = owner, draw, False, False

    def __call__(self) -> None:
        self._is_stale = True
        if not self._is_drawing:
            self._is_drawing = True
            background_tasks.create(self._catch_up())

    async def _catch_up(self) -> None:
        try:
            while self._is_stale and not self._owner.is_deleted:
                self._is_stale = False
                await self._draw()
                await asyncio.sleep(0)
        finally:
            self._is_drawing = False


def _option(key: str) -> str:
    return key.rpartition(".")[2]


class Form:
    """What one page's controls hold. It starts from `shared`, and leaves each change there for the next page."""

    def __init__(self, shared: dict[str, Any]) -> None:
        self._shared, self._own = shared, dict(shared)
        #: For each entry, whether it takes several numbers.
        self._takes_several: dict[str, bool] = {}

    def __getitem__(self, key: str) -> Any:
        return self._own[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._own[key] = self._shared[key] = value

    def get(self, key: str, default: Any = None) -> Any:
        return self._own.get(key, default)

    def _storing(self, key: str, then: Callable[[], Any] | None = None) -> Callable[[Any], None]:
        def store(event: Any) -> None:
            self[key] = event.value
            if then:
                then()

        return store

    def _among(self, key: str, options: Mapping[Any, str]) -> Any:
        """The value that is held, or the first option if that value is no longer offered."""
        if self.get(key) not in options:
            self._own[key] = next(iter(options))
        return self[key]

    def choice(
        self, key: str, label: str, options: Mapping[Any, str], then: Callable[[], Any] | None = None
    ) -> ui.select:
        """A list that starts at its first option."""
        return select(label, dict(options), self._among(key, options)).on_value_change(self._storing(key, then))

    def toggle(self, key: str, options: Mapping[Any, str], then: Callable[[], Any]) -> ui.toggle:
        made = ui.toggle(dict(options), value=self._among(key, options), on_change=self._storing(key, then))
        return made.props("no-caps unelevated dense padding='2px 12px'")

    def flag(self, key: str, label: str, default: bool = False) -> ui.checkbox:
        value = self._own.setdefault(key, default)
        return ui.checkbox(label, value=value, on_change=self._storing(key)).props("dense")

    def entry(
        self,
        key: str,
        default: object = "",
        note: str = "",
        several: bool = False,
        then: Callable[[], Any] | None = None,
    ) -> ui.input:
        """A field for numbers, which `entered` reads. The key ends in an option's name, which gives the label."""
        self._takes_several[key], label = several, label_for(_option(key))
        made = ui.input(label, value=self._own.setdefault(key, str(default)), on_change=self._storing(key, then))
        if note:
            made.props["hint"] = note
        return made.props(FIELD)

    def entered(self, key: str) -> Any:
        """A number, a list of several, or None for an empty field."""
        several, text = self._takes_several[key], self[key].strip()
        try:
            found = numbers(text) if several or not text else [number(text)]
        except FistoolError as error:
            raise FistoolError(f"{_option(key)}: {error}") from None
        values = [int(value) if value.is_integer() else value for value in found]
        return values if len(values) > 1 else next(iter(values), None)

    def options(self, *keys: str) -> dict[str, Any]:
        """The entries that are filled in, as keywords: "hybrid.epochs" gives epochs=."""
        return {_option(key): value for key in keys if (value := self.entered(key)) is not None}


# The values at which a page looks at the system, and the controls that set them.


class InputControl(ui.element, component="input_control.js"):
    pass


def _input_key(system: System, position: int) -> str:
    """Where the form keeps an input's value. It goes by name and range, so it survives a change of the order."""
    variable = system.inputs[position]
    repeats = system.input_names[:position].count(variable.name)
    return f"input {variable.name} {variable.range} {variable.categorical} {repeats}"


def input_value(form: Form, system: System, position: int) -> float:
    variable = system.inputs[position]
    return form.get(_input_key(system, position), resting_value(variable))


def input_row(form: Form, system: System) -> list[float]:
    return [input_value(form, system, position) for position in range(len(system.inputs))]


def input_control(form: Form, system: System, position: int, then: Callable[[], object]) -> None:
    """A field with a slider, or a list for an input of categories."""
    variable, start = system.inputs[position], input_value(form, system, position)

    def store(new: float) -> None:
        if new != input_value(form, system, position):
            form[_input_key(system, position)] = new
            then()

    if codes := categories(variable):
        select(variable.name, {code: name for name, code in codes.items()}, start, store)
        return

    def reading(text: str) -> tuple[float, str]:
        """Store the number in the text, and give the slider's place and the note under it."""
        new = old = input_value(form, system, position)
        note = ""
        try:
            new = old if text == shown([old]) else number(text)
            store(new)
            if not variable.range[0] <= new <= variable.range[1]:
                note = f"{shown([new])} is outside the range, {shown([low])} to {shown([high])}"
        except FistoolError as error:
            note = f"{error}; it is still {shown([old])}"
        return min(max(new, low), high), note

    low, high = span(variable)
    text = shown([start])
    place, note = reading(text)
    made = InputControl()
    made.on("entered", lambda event: made.run_method("mark", event.args, *reading(event.args)), throttle=0.02)
    made.props.update(
        name=variable.name, low=low, high=high, step=10.0 ** (math.floor(math.log10(high - low) - 0.3) - 2)
    )
    made.props["first"] = {"text": text, "value": place, "note": note}
