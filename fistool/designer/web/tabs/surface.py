"""The Surface tab: an output over one input or two, with sliders for the others."""

import asyncio
from functools import partial

from fistool.designer.web import charts, inputs
from fistool.designer.web.frame import Tab
from fistool.designer.web.widgets import Latest, box, by_number, card, chart, hint, problem
from fistool.designer.wording import worded
from fistool.errors import FistoolError
from fistool.model import System
from fistool.plot.views import sweep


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
                        inputs.control(form, system, position, redraw)
        with card("Output", "fill surface") as heading:
            with heading:
                self._note = hint()
            self._problem, self._chart = problem(), chart(charts.blank())
        redraw()

    async def _draw(self, system: System) -> None:
        held = {position + 1: inputs.value(self.form, system, position) for position in self._held}
        points = {"curve": 301, "contour": 101, "surface": 51}[self._view]
        try:
            view = await asyncio.to_thread(sweep, system, self._swept, self.form["output"], held, points)
        except FistoolError as error:
            self._problem.text = worded(error)
            return
        if not self._chart.is_deleted:
            self._chart.update_figure(charts.output(view, self._view == "contour"))
            self._note.text = view.remark
