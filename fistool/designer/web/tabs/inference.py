"""The Inference tab: move the inputs, and watch the rules fire."""

from html import escape

from nicegui import events, ui

import fistool
from fistool.designer.answers import answer_texts, idle_note
from fistool.designer.web import inputs
from fistool.designer.web.frame import Tab
from fistool.designer.web.svg import as_strips
from fistool.designer.web.widgets import Latest, Live, box, card
from fistool.designer.wording import worded
from fistool.engine.explanation import TreeExplanation
from fistool.errors import FistoolError
from fistool.plot.rule_view import FIRST_ROW, ROW, RuleView, shown_rules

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
                    inputs.control(self.form, system, position, self._redraw)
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
            whole = fistool.explain(system, inputs.row(self.form, system), out_of_range="ignore")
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
