"""The Inference and Surface tabs: move the inputs, and watch the rules or the surface follow."""

import asyncio
from collections.abc import Callable
from functools import partial

import numpy as np
from nicegui import ui

import fistool
from fistool.designer import charts
from fistool.designer.svg import as_svg
from fistool.designer.widgets import FIELD, Tab, box, by_number, card, chart, hint, problem
from fistool.errors import FistoolError
from fistool.model import FIS
from fistool.plot.drawing import brief
from fistool.plot.rule_view import FIRST_ROW, RuleView, shown_rules
from fistool.plot.views import span, sweep

_ROWS_IN_SIGHT = 12
_MOST_ROWS = 100
_MOST_CELLS = 600
_WIDTH = 900


def _name(text: str) -> None:
    """One that is cut short shows whole under the pointer."""
    ui.label(text).classes("grow name").props["title"] = text


class _InputsTab(Tab):
    """Both tabs share the inputs' values, which are kept by name and range."""

    def _key(self, position: int) -> str:
        variable = self.session.fis.inputs[position]
        return f"input {position} {variable.name} {variable.range}"

    def value(self, position: int) -> float:
        return self.form.get(self._key(position), self.session.fis.inputs[position].midpoint)

    def slider(self, position: int, then: Callable[[], object]) -> None:
        def move(value: float | None) -> None:
            if value is not None and np.isfinite(value) and value != self.value(position):
                self.form[self._key(position)] = number.value = value = float(value)
                slider.props["model-value"] = min(max(value, low), high)
                then()

        variable, value = self.session.fis.inputs[position], self.value(position)
        low, high = span(variable)
        decimals = 2 - int(np.floor(np.log10(high - low) - 0.3))
        with box("input"):
            with box("line"):
                _name(variable.name)
                number = ui.number(value=value, on_change=lambda event: move(event.value)).props(f"{FIELD} step=any")
                number.props["aria-label"] = variable.name
            # A bare slider, since NiceGUI's own would clamp a typed value that lies outside the range.
            slider = ui.element("q-slider").props("dense").classes("slider")
            slider.props.update(
                {"min": low, "max": high, "step": 10.0**-decimals, "model-value": value, "loopback": False}
            )
            slider.on("update:model-value", lambda event: move(round(event.args, max(decimals, 0))), throttle=0.04)


class InferenceTab(_InputsTab):
    def build(self) -> None:
        fis = self.session.fis
        with box("side stack"):
            with card("Outputs", "outputs"):
                self._outputs = []
                for name in fis.output_names:
                    with box("line"):
                        _name(name)
                        self._outputs.append(ui.label().classes("answer"))
                self._idle = hint("Where no rule fires, an output is the middle of its range.")
                self._idle.visible = False
            with card("Inputs"):
                for position in range(len(fis.inputs)):
                    self.slider(position, self._draw)
        with card("Rule viewer", "fill") as heading:
            with heading:
                ui.space()
                only_firing = self.form.get("firing", len(fis.rules) > _ROWS_IN_SIGHT)
                self._firing = ui.switch("Only rules that fire", value=only_firing, on_change=self._switch)
                self._firing.props("dense").visible = len(fis.rules) <= self._most(fis)
            self._problem, self._picture = problem(), ui.html(sanitize=False).classes("scrolls viewer")
        self._draw()

    @staticmethod
    def _most(fis: FIS) -> int:
        return max(10, min(_MOST_ROWS, _MOST_CELLS // len(fis.inputs + fis.outputs)))

    def _switch(self) -> None:
        self.form["firing"] = self._firing.value
        self._draw()

    def _draw(self) -> None:
        fis = self.session.fis
        try:
            explanation = fistool.explain(fis, list(map(self.value, range(len(fis.inputs)))), out_of_range="ignore")
        except FistoolError as error:
            self._problem.text = str(error)
            return
        most = self._most(fis)
        rules = explanation.fired[:most] if self._firing.value and explanation.fired else shown_rules(explanation, most)
        drawing = fis.derived(RuleView, _WIDTH).draw(explanation, rules)
        self._picture.content = as_svg(drawing, 0, FIRST_ROW) + as_svg(drawing, FIRST_ROW)  # the top stays in sight
        for at, label in enumerate(self._outputs):
            label.text = brief(explanation.outputs[at], 6, np.ptp(fis.outputs[at].range))
        self._idle.visible = not explanation.shares.any(axis=0).all()


class SurfaceTab(_InputsTab):
    def build(self) -> None:
        fis, again = self.session.fis, partial(self.page.show, "Surface")
        self._stale, self._drawing = True, False
        with box("side stack"):
            with card("Axes"):
                inputs = by_number(fis.input_names)
                self.choice("x", "X", inputs, again)
                others = {number: name for number, name in inputs.items() if number != self.form["x"]}
                kinds = {"surface": "Surface", "contour": "Contour"} if others else {}
                self.form["view"] = self.form.get("view") if others else "curve"
                self._swept = [self.form["x"]]
                if self.form["view"] != "curve":
                    self.choice("y", "Y", others, again)
                    self._swept.append(self.form["y"])
                self.choice("output", "Output", by_number(fis.output_names), again)
                self.choice("view", "View", kinds | {"curve": "Curve"}, again)
                if not others:
                    self.form["view"] = None  # the next system may have a surface
            self._held = [number - 1 for number in inputs if number not in self._swept]
            if self._held:
                with card("Held at"):
                    for position in self._held:
                        self.slider(position, self._redraw)
        with card("Output", "fill surface") as heading:
            with heading:
                self._note = hint()
            self._problem, self._chart = problem(), chart(charts.blank())
        self._redraw()

    def _redraw(self) -> None:
        self._stale = True
        if not self._drawing:
            self._drawing = True
            with self._problem.parent_slot:  # type: ignore[union-attr]
                ui.timer(0, self._draw, once=True)

    async def _draw(self) -> None:
        """A large system takes a while, so this works off the event loop and skips the values in between."""
        try:
            while self._stale and not self._chart.is_deleted:
                self._stale = False
                held = {position + 1: self.value(position) for position in self._held}
                points = 301 if len(self._swept) == 1 else 51
                view = await asyncio.to_thread(sweep, self.session.fis, self._swept, self.form["output"], held, points)
                self._chart.update_figure(charts.output(view, self.form["view"] == "contour"))
                self._note.text = view.remark
        except FistoolError as error:
            self._problem.text = str(error)
        finally:
            self._drawing = False
