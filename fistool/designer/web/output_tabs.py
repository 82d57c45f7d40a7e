"""The tabs that show what the system does: Inference, Surface and Script."""

import asyncio
from functools import partial
from html import escape

from nicegui import events, ui

import fistool
from fistool.designer import downloads
from fistool.designer.session import worded
from fistool.designer.web import Tab, charts, widgets
from fistool.designer.web.charts import answer_texts, as_strips, idle_note
from fistool.designer.web.widgets import Latest, Live, box, by_number, card, chart, hint, problem
from fistool.engine.explanation import TreeExplanation
from fistool.errors import FistoolError
from fistool.model import System
from fistool.plot.rule_view import FIRST_ROW, ROW, RuleView, shown_rules
from fistool.plot.views import sweep

#: With more rules than fit on a screen, the viewer starts with only those that fire.
_ROWS_IN_SIGHT = 12
_ROWS_A_STRIP = 6
#: More than these would make a slider lag.
_MOST_ROWS, _MOST_CELLS = 100, 600
_WIDTH = 900


class InferenceTab(Tab):
    shows_member = True

    def build(self) -> None:
        system, fis = self._shown = self.session.state.require_rules(), self.fis
        self._most = max(10, min(_MOST_ROWS, _MOST_CELLS // len(fis.inputs + fis.outputs)))
        self._only_firing = self.form.get("firing", len(fis.rules) > _ROWS_IN_SIGHT)
        answers, picture = self._markup()
        with box("side stack") as side:
            self._redraw = Latest(side, self._draw)
            with card("Outputs", "outputs"):
                self._answers = Live(answers).classes("stack")
            with card("Inputs"):
                for position in range(len(system.inputs)):
                    widgets.input_control(self.form, system, position, self._redraw)
        with card("Rule viewer", "fill") as heading:
            with heading:
                ui.space()
                switch = ui.switch("Only rules that fire", value=self._only_firing, on_change=self._switch)
                switch.props("dense").visible = len(fis.rules) <= self._most
            self._picture = Live(picture).classes("scrolls viewer")

    def _switch(self, event: events.ValueChangeEventArguments) -> None:
        self._only_firing = self.form["firing"] = event.value
        self._redraw()

    async def _draw(self) -> None:
        for live, parts in zip((self._answers, self._picture), self._markup(), strict=True):
            live.show(parts)

    def _markup(self) -> tuple[list[str], list[str]]:
        """The answers, and the rule viewer."""
        system, fis = self._shown
        try:
            whole = fistool.explain(system, widgets.input_row(self.form, system), out_of_range="ignore")
        except FistoolError as error:
            return [], [_div("problem", worded(error))]
        members = whole.members if isinstance(whole, TreeExplanation) else {fis.name: whole}
        answers = [
            f'<div class="line" title="{escape(name)}">{_div("grow name", name)}{_div("answer", text)}</div>'
            for name, text in zip(system.output_names, answer_texts(system, whole.outputs), strict=True)
        ]
        if note := idle_note(members.values()):
            answers.append(_div("hint caution", note))
        own = members[fis.name]
        rules = own.fired[: self._most] if self._only_firing and own.fired else shown_rules(own, self._most)
        drawing = fis.derived(RuleView, _WIDTH).draw(own, rules)
        # In strips: the first stays in sight, and the browser skips those that are out of it.
        return answers, as_strips(drawing, range(FIRST_ROW, FIRST_ROW + ROW * len(rules) + 1, ROW * _ROWS_A_STRIP))


def _div(classes: str, text: str) -> str:
    return f'<div class="{classes}">{escape(text)}</div>'


class SurfaceTab(Tab):
    def build(self) -> None:
        system, form, again = self.session.state.require_rules(), self.form, self.page.show
        names = by_number(system.input_names)
        with box("side stack") as side:
            with card("Axes"):
                # With one input there is no choice to remember for the next system.
                self._view = "curve" if len(names) == 1 else form.get("view", "surface")
                form.choice("x", "X", names, again)
                self._swept = [form["x"]]
                if self._view != "curve":
                    form.choice("y", "Y", {at: name for at, name in names.items() if at != form["x"]}, again)
                    self._swept.append(form["y"])
                form.choice("output", "Output", by_number(system.output_names), again)
                if len(names) > 1:
                    form.choice("view", "View", {"surface": "Surface", "contour": "Contour", "curve": "Curve"}, again)
            redraw = Latest(side, partial(self._draw, system))
            self._held = [number - 1 for number in names if number not in self._swept]
            if self._held:
                with card("Held at"):
                    for position in self._held:
                        widgets.input_control(form, system, position, redraw)
        with card("Output", "fill surface") as heading:
            with heading:
                self._note = hint()
            self._problem, self._chart = problem(), chart(charts.blank())
        redraw()

    async def _draw(self, system: System) -> None:
        held = {position + 1: widgets.input_value(self.form, system, position) for position in self._held}
        points = {"curve": 301, "contour": 101, "surface": 51}[self._view]
        try:
            view = await asyncio.to_thread(sweep, system, self._swept, self.form["output"], held, points)
        except FistoolError as error:
            self._problem.text = worded(error)
            return
        if not self._chart.is_deleted:
            self._chart.update_figure(charts.output(view, self._view == "contour"))
            self._note.text = view.remark


_MOST_CHARACTERS = 100_000


class ScriptTab(Tab):
    def build(self) -> None:
        text = downloads.script(self.session.state)
        with card("The steps so far, in Python", "fill"):
            ui.label(text[:_MOST_CHARACTERS]).classes("script scrolls")
            if len(text) > _MOST_CHARACTERS:
                hint("This is the start. Download has all of it.")
