"""The Variables tab: ranges and terms, with a plot to drag them on, and the system's methods."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from nicegui import events, ui

from fistool.designer import choices, edits, geometry
from fistool.designer.edits import Edit, variable_at
from fistool.designer.typed import retyped, shown
from fistool.designer.web import inputs
from fistool.designer.web.frame import Tab
from fistool.designer.web.term_plot import TermPlot, effect_view, terms_view
from fistool.designer.web.widgets import LiveField, box, button, card, hint, icon_button, problem, select
from fistool.designer.wording import worded
from fistool.errors import FistoolError
from fistool.model import FIS, Term, Tree, Variable
from fistool.plot.views import colour, span

_TERMS_A_PAGE = 12


class VariablesTab(Tab):
    shows_member = True

    def build(self) -> None:
        fis = self.fis
        self._at = min(self.form.get("variable", 0), len(fis.inputs + fis.outputs) - 1)
        self._fields: list[LiveField] = []
        self._items: list[ui.item_section] = []
        with box("side narrow stack"):
            with card("Variables"):
                self._build_list("Inputs", 0, fis.input_names)
                self._build_list("Outputs", len(fis.inputs), fis.output_names)
            if self._at < 0:
                return
            with card("System"):
                self._build_methods()
        count = len(self._variable.terms)
        self._pages = max(1, -(-count // _TERMS_A_PAGE))
        first = (min(self.form.get("terms_page", 1), self._pages) - 1) * _TERMS_A_PAGE
        self._page = range(first, min(first + _TERMS_A_PAGE, count))
        with box("fill stack"):
            self._build_variable()
            self._build_terms()

    @property
    def _variable(self) -> Variable:
        return variable_at(self.fis, self._at)

    def _field(self, label: str, text: Callable[[], str], edit: Callable[[FIS, str], Edit]) -> LiveField:
        def typed(new: str) -> None:
            self.edit_in_place(label.partition(":")[0].lower(), lambda fis: edit(fis, new), gesture=field)
            self._update(but=field)

        self._fields.append(field := LiveField(label, text, typed))
        return field.on("blur", self.session.end_gesture)

    def _update(self, but: LiveField | None = None) -> None:
        """Show a change without building anything anew, which would take the focus away."""
        for field in self._fields:
            field.catch_up(keeps_text=field is but)
        self._items[self._at].text = self._variable.name
        self._plot.run_method("show", self._view())

    def _build_list(self, title: str, first: int, names: tuple[str, ...]) -> None:
        def choose(position: int, show: bool = True) -> None:
            self.form["variable"], self.form["terms_page"] = position, 1
            if show:
                self.page.show()

        def add() -> None:
            choose(first + len(names), show=False)
            self.edit("add variable", partial(edits.add_variable, is_input=title == "Inputs"))

        with box("line"):
            hint(title).classes("grow")
            icon_button("add", f"Add {title.lower()[:-1]}", add)
        with ui.list().props("dense").classes("variables"):
            for position, name in enumerate(names, first):
                with ui.item(on_click=partial(choose, position)).classes("chosen" * (position == self._at)):
                    self._items.append(ui.item_section(name))

    def _build_methods(self) -> None:
        def choose(name: str, method: str) -> None:
            self.edit("method", lambda _: Edit("replace", **{name: method}))

        if not isinstance(self.system, Tree):
            self._field("System name", lambda: self.fis.name, lambda _, text: Edit("replace", name=text))
        with box("line halves"):
            for name, (label, options) in choices.methods(self.fis).items():
                select(label, options, getattr(self.fis, name), partial(choose, name))

    def _build_variable(self) -> None:
        def ranged(fis: FIS, text: str) -> Edit:
            bounds = retyped(text, variable_at(fis, at).range)
            return edits.rescale(fis, at, bounds) if self.form[scales] else Edit("with_variable", at + 1, range=bounds)

        at, scales = self._at, f"scales {self.session.state.work}"
        with card("Input" if at < len(self.fis.inputs) else "Output", "variable") as heading:
            with heading.classes("top"):
                name = self._field(
                    "Name", lambda: self._variable.name, lambda _, t: Edit("with_variable", at + 1, name=t)
                )
                name.classes("grow")
                self._field("Range", lambda: shown(self._variable.range), ranged).classes("grow")
                # The terms of a system that is just begun are placeholders, which a new range must not leave behind.
                self.form.flag(scales, "Terms scale with the range", default=not self.fis.rules)
                remove = partial(self.edit, "remove variable", partial(edits.remove_variable, position=at))
                icon_button("delete_outline", "Remove variable", remove)
            self._plot = TermPlot().classes("term-plot").on("move", self._move).on("settle", lambda: self._update())
            self._problem = problem()
            self._plot.props["first"] = self._view() | {"chosen": self._page.start}
            if fixed := choices.fixed_features(self.fis, at):
                hint(f"The designer keeps these, and cannot edit them: {'; '.join(fixed)}.").classes("caution")

    def _view(self) -> dict[str, Any]:
        fis, state = self.fis, self.session.state
        before = state.untrained.systems[self.member] if state.untrained and state.is_as_trained else None
        try:
            view, self._problem.text = terms_view(fis, self._at, self._page, before), ""
        except FistoolError as error:
            view, self._problem.text = {"terms": []}, worded(error)
        return view | effect_view(fis, self._at, inputs.row(self.form, fis))

    def _move(self, event: events.GenericEventArguments) -> None:
        move, (low, high) = event.args, span(self._variable)
        where = {"position": self._at, "at": move["term"], "parameter": move["parameter"]}
        with self.session.reporting():
            drag = partial(edits.drag_term, **where, by=move["by"] * (high - low))
            self.edit_in_place("drag", drag, gesture=(self, move["id"]))
        self._plot.run_method("show", self._view())

    def _build_terms(self) -> None:
        def turn(number: int) -> None:
            self.form["terms_page"] = number
            self.page.show()

        def add() -> None:
            self.form["terms_page"], self.form["new_term"] = count // _TERMS_A_PAGE + 1, count
            self.edit("add term", partial(edits.add_term, position=self._at))
            self.form["new_term"] = None

        count = len(self._variable.terms)
        with card("Terms", "fill listed") as heading:
            with heading:
                can_drag = any(map(geometry.roles, self._variable.terms))
                hint("Drag a term or its dots, or Tab to it and use the arrow keys." * can_drag).classes("name")
                ui.space()
                if self._pages > 1:
                    page = self._page.start // _TERMS_A_PAGE + 1
                    pages = ui.pagination(1, self._pages, value=page, on_change=lambda event: turn(event.value))
                    pages.props(":max-pages=7")
                spread = partial(edits.spread_terms, position=self._at)
                button("Spread evenly", partial(self.edit, "spread terms", spread)).props("dense padding='2px 12px'")
                button("Add term", add, "add").props("dense padding='2px 12px'")
            with box("terms scrolls"):
                for at in self._page:
                    with box("line top term" + " is-new" * (at == self.form.get("new_term"))):
                        self._build_term(at)

    def _build_term(self, at: int) -> None:
        position = self._at

        def term(fis: FIS | None = None) -> Term:
            return variable_at(fis or self.fis, position).terms[at]

        def numbers(label: str, name: str) -> ui.input:
            def values(fis: FIS | None = None) -> Sequence[float]:
                found = getattr(term(fis), name)
                return found if isinstance(found, tuple) else [found]

            def edit(fis: FIS, text: str) -> Edit:
                found = retyped(text, values(fis))
                is_single = name == "height" and len(found) == 1
                return Edit("with_term", position + 1, at + 1, **{name: found[0] if is_single else found})

            return self._field(label, lambda: shown(values()), edit)

        def meaning() -> str:
            if term().shape == "linear":
                return f"Parameters: {', '.join(self.fis.input_names)}, constant"
            return f"Parameters: {' '.join(geometry.roles(term()))}"

        def reshape(shape: str) -> None:
            with self.session.reporting():
                self.edit_in_place("shape", partial(edits.reshape_term, position=position, at=at, shape=shape))
            shapes.value, parameters.label = term().shape, meaning()
            self._update()

        box("swatch").style(f"background: {colour(at)}")
        rename = self._field("Term", lambda: term().name, lambda _, t: Edit("with_term", position + 1, at + 1, name=t))
        rename.classes("name")
        shapes = select("Shape", choices.shapes(self.fis, position, term()), term().shape, reshape).classes("shape")
        parameters = numbers(meaning(), "params").classes("grow parameters")
        if term().lower_lag:
            numbers("Lower scale", "lower_scale").classes("small")
            numbers("Lower lag", "lower_lag").classes("small")
        if term().height != 1:
            numbers("Height", "height").classes("small")
        remove = partial(self.edit, "remove term", partial(edits.remove_term, position=position, at=at))
        icon_button("delete_outline", "Remove term", remove)
