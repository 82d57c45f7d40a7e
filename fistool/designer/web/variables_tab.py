"""The Variables tab: ranges and terms, a plot to drag them on, and the system's methods."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from nicegui import events, ui

import fistool
from fistool.designer import edits, geometry
from fistool.designer.edits import Edit, variable_at
from fistool.designer.session import ignoring_warnings, worded
from fistool.designer.web import Tab
from fistool.designer.web.charts import answer_texts
from fistool.designer.web.widgets import (
    LiveField,
    box,
    button,
    card,
    hint,
    icon_button,
    input_row,
    problem,
    retyped,
    select,
    shown,
)
from fistool.errors import FistoolError
from fistool.model import FIS, Array, Term, Tree, Variable
from fistool.model.categories import as_laid_out
from fistool.plot.views import Curve, colour, is_consequent, shortened, span, term_curves

_POINTS = 121
#: With more terms than these, only those on the page are drawn.
_MOST_CURVES = 40
#: Past this many rules, the output's curve takes too long for a drag, and has fewer points.
_MANY_RULES = 500


class TermPlot(ui.element, component="term_plot.js"):
    pass


def _parts(variable: Variable, x: Any) -> Any:
    """Values as parts of the variable's range, which is how the script takes them."""
    low, high = span(variable)
    return np.round((np.asarray(x) - low) / (high - low), 6).tolist()


def _curves(fis: FIS, position: int, shown: Sequence[int], ends: Sequence[float]) -> dict[int, Curve]:
    """The curves of the terms at these positions. A constant is a stem, and a linear term is not drawn."""
    variable = variable_at(fis, position)
    terms = {at: variable.terms[at] for at in shown if at < len(variable.terms)}
    if is_consequent(fis, position):
        return {
            at: Curve(term.name, np.clip(term.params * 2, ends[0], ends[1]), np.array([0.0, 1.0]), None)
            for at, term in terms.items()
            if term.shape == "constant"
        }
    curves = term_curves(fis, replace(variable, terms=tuple(terms.values())), _POINTS, ends)
    return dict(zip(terms, curves, strict=True))


def _line(variable: Variable, at: int, curve: Curve) -> dict[str, Any]:
    line = {"at": at, "colour": colour(at), "x": _parts(variable, curve.x), "y": curve.upper.round(3).tolist()}
    return line | {"lower": None if curve.lower is None else curve.lower.round(3).tolist()}


def terms_view(fis: FIS, position: int, page: range, before: FIS | None) -> dict[str, Any]:
    variable = variable_at(fis, position)
    ends, shown = span(variable), range(len(variable.terms)) if len(variable.terms) <= _MOST_CURVES else page
    terms = []
    for at, curve in _curves(fis, position, shown, ends).items():
        term = variable.terms[at]
        own = geometry.handles(term)
        places = np.array([each.x for each in own])
        degrees = np.ones(len(own)) if term.shape == "constant" else fistool.membership(fis, term, places)
        handles = [
            {"parameter": each.parameter, "name": each.name, "x": x, "y": y}
            for each, x, y in zip(own, _parts(variable, places), degrees.tolist(), strict=True)
        ]
        label = shortened(curve.name, max(5, 42 / len(shown)))
        more = {"name": curve.name, "label": label, "peak": _parts(variable, curve.peak), "handles": handles}
        terms.append(_line(variable, at, curve) | more)
    old = _curves(before, position, shown, ends) if before else {}
    return {
        "name": shortened(variable.name, 30),
        "range": ends,
        "step": geometry.step_along(variable) / (ends[1] - ends[0]),
        "terms": terms,
        "before": [_line(variable, at, curve) for at, curve in old.items()],
        "value": None,
    }


def effect_view(fis: FIS, position: int, row: list[float]) -> dict[str, Any]:
    """An output along an input, one of which is this variable: at the row, and at a few values of another input."""
    if not (fis.inputs and fis.outputs):
        return {"effect": None}
    count = len(fis.inputs)
    along, output = (position, 0) if position < count else (0, position - count)
    is_large = len(fis.rules) > _MANY_RULES
    x, other = np.linspace(*span(fis.inputs[along]), 21 if is_large else 81), (along + 1) % count
    levels = np.linspace(*fis.inputs[other].range, 0 if is_large or other == along else 5)
    rows = np.tile(np.array(row, dtype=float), (1 + len(levels), len(x), 1))
    rows[:, :, along] = x
    rows[1:, :, other] = np.reshape(levels, (-1, 1))
    try:
        with ignoring_warnings():  # a gap shows in the curve, and Findings names it
            values: Array = fistool.evaluate(fis, np.vstack([row, rows.reshape(-1, count)]), out_of_range="ignore")
    except FistoolError:  # Inference and Findings say why
        return {"effect": None}
    lines, low_high = values[1:, output].reshape(len(rows), -1), span(fis.outputs[output])
    heights = np.array([*low_high, *values[:, output][np.isfinite(values[:, output])]])
    main, *others = ({"x": _parts(fis.inputs[along], x), "y": line.tolist()} for line in lines)
    place = _parts(fis.inputs[along], row[along])
    is_inside = 0 <= place <= 1
    effect = {
        "along": shortened(fis.input_names[along], 20),
        "range": span(fis.inputs[along]),
        "heights": (float(heights.min()), float(heights.max())),
        "line": main,
        "others": others,
        "point": (place, float(values[0, output])) if is_inside and np.isfinite(values[0, output]) else None,
        "reading": f"{shortened(fis.output_names[output], 12)} = {answer_texts(fis, values[0])[output]}",
    }
    return {"effect": effect, "value": place if is_inside and position < count else None}


def drag(tab: Tab, position: int, move: dict[str, Any]) -> None:
    """Make the edit that a TermPlot reports."""
    low, high = span(variable_at(tab.fis, position))
    where = {"position": position, "at": move["term"], "parameter": move["parameter"]}
    with tab.session.reporting():
        tab.edit_in_place("drag", partial(edits.drag_term, **where, by=move["by"] * (high - low)), (tab, move["id"]))


# The tab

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
            self.edit_in_place(label.partition(":")[0].lower(), lambda fis: edit(fis, new.strip()), gesture=field)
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
                with ui.item(on_click=partial(choose, position)).classes("chosen" if position == self._at else ""):
                    self._items.append(ui.item_section(name))

    def _build_methods(self) -> None:
        def choose(name: str, method: str) -> None:
            self.edit("method", lambda _: Edit("replace", **{name: method}))

        if not isinstance(self.system, Tree):
            self._field("System name", lambda: self.fis.name, lambda _, text: Edit("replace", name=text))
        with box("line halves"):
            for name, (label, options) in edits.methods(self.fis).items():
                select(label, options, getattr(self.fis, name), partial(choose, name))

    def _build_variable(self) -> None:
        def ranged(fis: FIS, text: str) -> Edit:
            bounds = retyped(text, variable_at(fis, at).range)
            return edits.rescale(fis, at, bounds) if self.form[scales] else edits.set_range(fis, at, bounds)

        def set_categorical(event: events.ValueChangeEventArguments) -> None:
            self.edit("categorical", lambda _: Edit("with_variable", at + 1, categorical=event.value))

        at, scales = self._at, f"scales {self.session.state.work}"
        with card("Input" if at < len(self.fis.inputs) else "Output", "variable") as heading:
            with heading.classes("top"):
                name = self._field(
                    "Name", lambda: self._variable.name, lambda _, t: Edit("with_variable", at + 1, name=t)
                )
                name.classes("grow")
                self._field("Range", lambda: shown(self._variable.range), ranged).classes("grow")
                self.form.flag(scales, "Terms scale with the range")
                if self._variable.categorical or as_laid_out(self._variable, at >= len(self.fis.inputs)).categorical:
                    ui.checkbox("Categorical", value=self._variable.categorical, on_change=set_categorical).props(
                        "dense"
                    )
                remove = partial(self.edit, "remove variable", partial(edits.remove_variable, position=at))
                icon_button("delete_outline", "Remove variable", remove)
            self._plot = TermPlot().classes("term-plot").on("move", self._move).on("settle", lambda: self._update())
            self._problem = problem()
            self._plot.props["first"] = self._view() | {"chosen": self._page.start}
            if fixed := edits.fixed_features(self.fis, at):
                hint(f"The designer keeps these, and cannot edit them: {'; '.join(fixed)}.").classes("caution")

    def _view(self) -> dict[str, Any]:
        fis, state = self.fis, self.session.state
        before = state.untrained.systems[self.member] if state.untrained and state.is_as_trained else None
        try:
            view, self._problem.text = terms_view(fis, self._at, self._page, before), ""
        except FistoolError as error:
            view, self._problem.text = {"terms": []}, worded(error)
        return view | effect_view(fis, self._at, input_row(self.form, fis))

    def _move(self, event: events.GenericEventArguments) -> None:
        drag(self, self._at, event.args)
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
                if any(map(geometry.roles, self._variable.terms)):
                    hint("Drag a term or its dots, or Tab to it and use the arrow keys.").classes("name")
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
                    with box("line top term is-new" if at == self.form.get("new_term") else "line top term"):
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
                # A term has one lag or two, and 0,1 is far more likely a decimal than the pair 0 and 1.
                is_decimal = name == "lower_lag" and re.fullmatch(r"\d+,\d+", text)
                found = retyped(text, values(fis), 1 if is_decimal else None)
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
        shapes = select("Shape", edits.shapes(self.fis, position, term()), term().shape, reshape).classes("shape")
        parameters = numbers(meaning(), "params").classes("grow parameters")
        if term().lower_lag:
            numbers("Lower scale", "lower_scale").classes("small")
            numbers("Lower lag", "lower_lag").classes("small")
        if term().height != 1:
            numbers("Height", "height").classes("small")
        remove = partial(self.edit, "remove term", partial(edits.remove_term, position=position, at=at))
        icon_button("delete_outline", "Remove term", remove)
