"""The base of the tabs, and the controls that they share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from nicegui import ui

from fistool.data.rows import distinct
from fistool.designer.charts import Chart
from fistool.designer.data import Upload
from fistool.designer.edits import numbers
from fistool.designer.session import Session
from fistool.errors import FistoolError, excerpt

FIELD = "outlined dense hide-bottom-space no-error-icon"


class Frame(Protocol):
    """What a tab may ask of the page around it."""

    session: Session

    def act(self, action: Callable[[], object]) -> None: ...
    def start(self, title: str, action: Callable[[], object], can_stop: bool = False) -> None: ...
    def show(self, tab: str) -> None: ...
    def refresh(self, tab_is_current: bool = False) -> None: ...
    def pick_file(self, role: str, control: ui.element) -> None: ...
    def ask_settings(self, upload: Upload) -> None: ...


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


def select(
    label: str | None, options: Any, value: Any, action: Callable[[Any], Any] | None = None, **more: Any
) -> ui.select:
    made = ui.select(options, label=label, value=value, on_change=lambda event: action and action(event.value), **more)
    return made.props(f"{FIELD} options-dense")


def by_number(names: Sequence[str]) -> dict[int, str]:
    return dict(enumerate(distinct(names), 1))


def hint(text: str = "") -> ui.label:
    return ui.label(text).classes("hint")


def problem(text: str = "") -> ui.label:
    return ui.label(text).classes("problem")


def chart(figure: Chart, classes: str = "") -> ui.plotly:
    return ui.plotly(figure).classes(f"chart {classes}")


class Tab:
    """Built anew whenever the state changes under it. A tab that causes the change keeps itself current."""

    needs_system = True

    def __init__(self, page: Frame) -> None:
        self.page, self.session, self.form = page, page.session, page.session.form

    def build(self) -> None:
        raise NotImplementedError

    def follow_job(self) -> None:
        """Called often, for a tab that shows progress."""

    def choice(
        self, key: str, label: str, options: Mapping[Any, str], then: Callable[[], Any] | None = None
    ) -> ui.select:
        """A list whose choice outlasts the page. It starts at the first option."""

        def chosen(value: Any) -> None:
            self.form[key] = value
            if then:
                then()

        if self.form.get(key) not in options:
            self.form[key] = next(iter(options))
        return select(label, dict(options), self.form[key], chosen)

    def entry(self, key: str, label: str, default: object = "", note: str = "") -> ui.input:
        """A field for numbers, whose text outlasts the page. `entered` reads it."""
        self.form[key] = label, self.form.get(key, (label, str(default)))[1]
        made = ui.input(
            label, value=self.form[key][1], on_change=lambda event: self.form.update({key: (label, event.value)})
        )
        if note:
            made.props["hint"] = note
        return made.props(FIELD)

    def entered(self, key: str) -> Any:
        """A number, a list of several, or None for an empty field."""
        label, text = self.form[key]
        try:
            values = [int(value) if value.is_integer() else value for value in numbers(text)]
        except FistoolError as error:
            raise FistoolError(f"{excerpt(label)}: {error}") from None
        return values if len(values) > 1 else next(iter(values), None)

    def options(self, *keys: str) -> dict[str, Any]:
        """The fields that are filled in, as keywords: "hybrid.epochs" gives epochs=."""
        return {key.rpartition(".")[2]: value for key in keys if (value := self.entered(key)) is not None}
