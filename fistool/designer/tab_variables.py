"""The Variables tab: ranges and terms, with a plot that follows the typing, and the system's methods."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from nicegui import ui

from fistool.designer import charts, edits
from fistool.designer.edits import Edit, numbers, variable_at
from fistool.designer.widgets import FIELD, Tab, box, button, card, chart, hint, icon_button, problem, select
from fistool.errors import FistoolError, counted
from fistool.model import Term
from fistool.model.operators import MAMDANI_DEFUZZIFIERS, S_NORMS, SUGENO_DEFUZZIFIERS, T_NORMS
from fistool.model.shapes import CONSEQUENTS, SHAPES
from fistool.plot.drawing import colour
from fistool.plot.views import is_consequent, span, term_curves

_TERMS_A_PAGE = 12


def _text(values: Sequence[float]) -> str:
    return "  ".join(f"{value:.7g}" for value in values)


def _exact(text: str, values: Sequence[float]) -> list[float]:
    """The typed numbers. One that is still as it was shown keeps the digits that were not."""
    typed = numbers(text)
    if len(typed) != len(values):
        return typed
    return [old if new == float(_text([old])) else new for new, old in zip(typed, values, strict=True)]


class VariablesTab(Tab):
    def build(self) -> None:
        fis = self.session.fis
        self._at = min(self.form.get("variable", 0), len(fis.inputs + fis.outputs) - 1)
        self._plot: ui.element | None = None
        with box("side stack"):
            with card("Variables"):
                self._build_list("Inputs", 0, fis.input_names)
                self._build_list("Outputs", len(fis.inputs), fis.output_names)
            with card("System"):
                self._build_methods()
        with box("fill stack"):
            self._build_variable()
            self._build_terms()

    def _change(self, action: str, edit: Callable[..., Edit], *arguments: Any) -> None:
        """An edit by a click, after which the tab is built anew."""

        def change() -> None:
            rules = len(self.session.fis.rules)
            self.session.edit(action, edit(self.session.fis, *arguments))
            if lost := rules - len(self.session.fis.rules):
                self.session.tell("warning", f"{counted(lost, 'rule')} that needed it went too. Undo brings all back.")

        self.page.act(change)

    def _field(self, label: str, text: str, edit: Callable[[str], Edit]) -> ui.input:
        """Whatever is valid takes effect as it is typed. A mistake shows under the field, and changes nothing."""

        def typed() -> None:
            try:
                self.session.edit(label.partition(":")[0].lower(), edit(field.value), typing=field)
                field.error = None
            except FistoolError as error:
                field.error = str(error)
                return
            self.page.refresh(tab_is_current=True)
            self._items[self._at].text = variable_at(self.session.fis, self._at).name
            self._draw_plot()

        field = ui.input(label, value=text, on_change=typed).props(f"{FIELD} debounce=150 spellcheck=false")
        return field.without_auto_validation().on("blur", self.session.stop_typing)

    def _build_list(self, title: str, first: int, names: tuple[str, ...]) -> None:
        def choose(position: int) -> None:
            self.form.update(variable=position, terms_page=1)
            self.page.show("Variables")

        def add() -> None:
            self.form.update(variable=first + len(names), terms_page=1)
            self._change("add variable", edits.add_variable, first == 0)

        self._items: list[ui.item_section] = self._items if first else []
        with box("line"):
            hint(title).classes("grow")
            icon_button("add", f"Add {title.lower()[:-1]}", add)
        with ui.list().props("dense").classes("variables"):
            for position, name in enumerate(names, first):
                with ui.item(on_click=partial(choose, position)).classes("chosen" * (position == self._at)):
                    self._items.append(ui.item_section(name))

    def _build_methods(self) -> None:
        fis = self.session.fis
        self._field("System name", fis.name, lambda text: Edit("replace", name=text))
        methods: dict[str, tuple[str, Any]] = {"and_method": ("And", T_NORMS), "or_method": ("Or", S_NORMS)}
        if fis.type == "mamdani":
            methods |= {"imp_method": ("Implication", T_NORMS), "agg_method": ("Aggregation", S_NORMS)}
        methods["defuzz_method"] = (
            "Defuzzification",
            MAMDANI_DEFUZZIFIERS if fis.type == "mamdani" else SUGENO_DEFUZZIFIERS,
        )

        def choose(name: str, method: str) -> None:
            self._change("method", lambda _: Edit("replace", **{name: method}))

        with box("line halves"):
            for name, (label, choices) in methods.items():
                current = getattr(fis, name)
                select(label, list(dict.fromkeys([*choices, current])), current, partial(choose, name))

    def _build_variable(self) -> None:
        fis, at = self.session.fis, self._at
        variable, has_curves = variable_at(fis, at), not is_consequent(fis, at)
        with card("Input" if at < len(fis.inputs) else "Output", "variable") as heading:
            with heading.classes("top"):
                self._field("Name", variable.name, lambda text: Edit("with_variable", at + 1, name=text)).classes(
                    "grow"
                )
                self._field(
                    "Range",
                    _text(variable.range),
                    lambda text: Edit("with_variable", at + 1, range=_exact(text, variable.range)),
                ).classes("grow")
                icon_button(
                    "delete_outline",
                    "Remove variable",
                    partial(self._change, "remove variable", edits.remove_variable, at),
                )
            if has_curves:
                self._plot, self._problem = chart(charts.terms("", [], []), "short"), problem()
                self._draw_plot()

    def _draw_plot(self) -> None:
        if not isinstance(self._plot, ui.plotly):
            return
        fis, state = self.session.fis, self.session.state
        variable, before = variable_at(fis, self._at), []
        try:
            if state.untrained and state.result and state.result.fis is fis:
                before = term_curves(state.untrained, variable_at(state.untrained, self._at), 201, span(variable))
            self._plot.update_figure(charts.terms(variable.name, term_curves(fis, variable, 201), before))
            self._problem.classes(replace="hint").set_text("Dashed: before training" if before else "")
        except FistoolError as error:
            self._problem.classes(replace="problem").set_text(str(error))

    def _build_terms(self) -> None:
        def turn(number: int) -> None:
            self.form["terms_page"] = number
            self.page.show("Variables")

        def add() -> None:
            self.form["terms_page"] = len(terms) // _TERMS_A_PAGE + 1
            self._change("add term", edits.add_term, self._at)

        terms = variable_at(self.session.fis, self._at).terms
        pages = max(1, -(-len(terms) // _TERMS_A_PAGE))
        page = min(self.form.get("terms_page", 1), pages)
        with card("Terms", "fill") as heading:
            with heading:
                ui.space()
                if pages > 1:
                    ui.pagination(1, pages, value=page, on_change=lambda event: turn(event.value)).props(":max-pages=7")
                button("Spread evenly", partial(self._change, "spread terms", edits.spread_terms, self._at))
                button("Add term", add, "add")
            with box("scrolls terms"):
                for at in range(len(terms))[(page - 1) * _TERMS_A_PAGE : page * _TERMS_A_PAGE]:
                    with box("line top term"):
                        self._build_term(at, terms[at])

    def _build_term(self, at: int, term: Term) -> None:
        fis, position = self.session.fis, self._at

        edit = partial(Edit, "with_term", position + 1, at + 1)

        def field(label: str, name: str, values: Sequence[float]) -> ui.input:
            return self._field(label, _text(values), lambda text: edit(**{name: _exact(text, values)}))

        if is_consequent(fis, position):
            shapes, meaning = list(CONSEQUENTS), ", ".join([*fis.input_names * (term.shape == "linear"), "constant"])
        else:
            shapes = [name for name, shape in SHAPES.items() if shape.lower or not fis.is_type2]
            meaning = " ".join(SHAPES[term.shape].params) if term.shape in SHAPES else ""
            box("swatch").style(f"background: {colour(at)}")
        self._field("Term", term.name, lambda text: edit(name=text)).classes("name")
        reshape = partial(self._change, "shape", edits.reshape_term, position, at)
        select("Shape", list(dict.fromkeys([*shapes, term.shape])), term.shape, reshape).classes("shape")
        field(f"Parameters: {meaning}", "params", term.params).classes("grow")
        if term.lower_scale and term.lower_lag:
            field("Lower scale", "lower_scale", [term.lower_scale]).classes("shape")
            field("Lower lag", "lower_lag", term.lower_lag).classes("shape")
        icon_button(
            "delete_outline", "Remove term", partial(self._change, "remove term", edits.remove_term, position, at)
        )
