"""The Inference tab: move the inputs, and watch the rules fire."""

from nicegui import ui

import fistool
from fistool.designer.answers import answer_texts, idle_note
from fistool.designer.web import inputs
from fistool.designer.web.frame import Tab
from fistool.designer.web.svg import as_svg
from fistool.designer.web.widgets import Latest, box, card, hint, name_label, problem
from fistool.designer.wording import worded
from fistool.engine.explanation import TreeExplanation
from fistool.errors import FistoolError
from fistool.plot.rule_view import FIRST_ROW, RuleView, shown_rules

_ROWS_IN_SIGHT = 12
_MOST_ROWS = 100
_MOST_CELLS = 600
_WIDTH = 900


class InferenceTab(Tab):
    shows_member = True

    def build(self) -> None:
        system, fis = self.system, self.fis
        self._shown, self._most = (system, fis), max(10, min(_MOST_ROWS, _MOST_CELLS // len(fis.inputs + fis.outputs)))
        with box("side stack") as side:
            redraw = Latest(side, self._draw_soon)
            with card("Outputs", "outputs"):
                self._outputs = []
                for name in system.output_names:
                    with box("line"):
                        name_label(name)
                        self._outputs.append(ui.label().classes("answer"))
                self._idle = hint().classes("caution")
            with card("Inputs"):
                for position in range(len(system.inputs)):
                    inputs.control(self.form, system, position, redraw)
        with card("Rule viewer", "fill") as heading:
            with heading:
                ui.space()
                only_firing = self.form.get("firing", len(fis.rules) > _ROWS_IN_SIGHT)
                self._firing = ui.switch("Only rules that fire", value=only_firing, on_change=self._switch)
                self._firing.props("dense").visible = len(fis.rules) <= self._most
            self._problem, self._picture = problem(), ui.html(sanitize=False).classes("scrolls viewer")
        self._draw()

    def _switch(self) -> None:
        self.form["firing"] = self._firing.value
        self._draw()

    async def _draw_soon(self) -> None:
        self._draw()

    def _draw(self) -> None:
        system, fis = self._shown
        try:
            whole = fistool.explain(system, inputs.row(self.form, system), out_of_range="ignore")
            members = whole.members if isinstance(whole, TreeExplanation) else {fis.name: whole}
            for label, text in zip(self._outputs, answer_texts(system, whole.outputs), strict=True):
                label.text = text
            self._idle.text = idle_note(members.values())
            own = members[fis.name]
            rules = own.fired[: self._most] if self._firing.value and own.fired else shown_rules(own, self._most)
            drawing = fis.derived(RuleView, _WIDTH).draw(own, rules)
        except FistoolError as error:
            self._problem.text = worded(error)
            return
        self._picture.content = as_svg(drawing, 0, FIRST_ROW) + as_svg(drawing, FIRST_ROW)  # the top stays in sight
