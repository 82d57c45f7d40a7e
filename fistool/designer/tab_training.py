"""The Structure and Train tabs: generate a system from data, tune it, and test it."""

import asyncio
from functools import partial

from nicegui import ui

from fistool.data.columns import Names
from fistool.designer import charts
from fistool.designer.data import worded
from fistool.designer.svg import as_svg
from fistool.designer.widgets import Tab, box, button, by_number, card, chart, hint, problem
from fistool.errors import FistoolError, counted
from fistool.learning.fitting import DEFAULT_MAX_RULES
from fistool.learning.generation import GRID_SHAPES, OPTIONS
from fistool.plot.drawing import brief
from fistool.plot.network import network
from fistool.plot.views import Comparison, comparison
from fistool.training.tuning import METHODS

_GENERATORS = {"fit": "Automatic", "grid": "Grid", "subtractive": "Subtractive clustering", "fcm": "Fuzzy c-means"}
#: Each generator's fields: the option, its label and a note.
_FIELDS = {
    "fit": [("max_rules", "Most rules", "It adds rules while they predict held-out rows better, and trains them")],
    "grid": [("terms", "Terms per input", "One number for all, or one each: 5 3")],
    "subtractive": [
        ("radius", "Radius", "As a part of the range; a smaller one gives more rules"),
        ("squash", "Squash factor", ""),
        ("accept", "Accept ratio", ""),
        ("reject", "Reject ratio", ""),
    ],
    "fcm": [("clusters", "Clusters", "Empty: as many as subtractive clustering finds"), ("exponent", "Exponent", "")],
}
_TRAINERS = {"lm": "Levenberg-Marquardt", "hybrid": "Hybrid", "backprop": "Backpropagation"}
_FROZEN = {"": "Terms and consequents", "premises": "Consequents only", "consequents": "Terms only"}


class StructureTab(Tab):
    needs_system = False

    def build(self) -> None:
        fis = self.session.state.fis
        with box("side stack"):
            with card("Generate from data"):
                self._build_generator()
            if fis and fis.type == "mamdani":
                with card("Mamdani system"):
                    hint("Only a Sugeno system can be trained. Converting makes each output term a constant.")
                    button("Convert to Sugeno", lambda: self.page.act(self.session.convert), "swap_horiz")
        with card("Structure", "fill"):
            if fis:
                ui.html(as_svg(network(fis, 940, 480)), sanitize=False).classes("scrolls network")
            else:
                with box("vacant"):
                    hint("The network appears here once there is a system.")

    def _build_generator(self) -> None:
        self.choice("generator", "Method", _GENERATORS, lambda: self.page.show("Structure"))
        method = self.form["generator"]
        defaults = OPTIONS.get(method, {"max_rules": DEFAULT_MAX_RULES})
        for option, label, note in _FIELDS[method]:
            self.entry(f"{method}.{option}", label, defaults[option] or "", note)
        if method == "grid":
            self.form.setdefault("shape", defaults["shape"])
            self.choice("shape", "Shape", {name: name for name in GRID_SHAPES})
        if method != "fit":
            self.choice("consequent", "Consequents", {"linear": "linear", "constant": "constant"})
        button("Generate", self._generate, "auto_awesome", main=True).enabled = self.session.state.training is not None
        if self.session.state.training is None:
            hint("Upload training data first, under Data.")

    def _generate(self) -> None:
        method = self.form["generator"]

        def generate() -> None:
            options = self.options(*(f"{method}.{option}" for option, *_ in _FIELDS[method]))
            if method == "fit":
                self.form["tab"] = "Train"
                return self.session.fit(**options)
            options |= {"shape": self.form["shape"]} if method == "grid" else {}
            self.session.generate(method=method, **options, consequent=self.form["consequent"])

        self.page.start("Fitting" if method == "fit" else "Generating", generate, can_stop=method == "fit")


class TrainTab(Tab):
    needs_system = False

    def build(self) -> None:
        state, self._ticks = self.session.state, 0
        with box("side stack"), card("Train"):
            self._build_trainer()
        with box("fill stack"):
            with box("content fill"):
                with card("Error by epoch", "fill errors"):
                    self._errors, self._drawn = chart(self._error_chart()), self._progress()
                if state.result:
                    with card("Last training", "side result"):
                        ui.html(state.result._repr_html_())
            with card("Test against the data", "fill test") as heading:
                self._build_test(heading)

    def _build_trainer(self) -> None:
        state = self.session.state
        self.choice("trainer", "Method", _TRAINERS, lambda: self.page.show("Train"))
        method = self.form["trainer"]
        hint("Regularises itself, and stops before it overfits." if method == "lm" else "MATLAB's algorithm.")
        self._keys = [f"{method}.epochs", "train.error_goal"]
        with box("line halves"):
            self.entry(self._keys[0], "Epochs", METHODS[method])
            self.entry(self._keys[1], "Error goal", 0)
        if method != "lm":
            self._keys.append("train.step_size")
            self.entry("train.step_size", "First step size", 0.01)
        self.choice("freeze", "What may change", _FROZEN)
        if state.fis and state.fis.type == "mamdani":
            hint("Only a Sugeno system can be trained.")
            button("Convert to Sugeno", lambda: self.page.act(self.session.convert), "swap_horiz")
            return
        train = button(
            "Start training", lambda: self.page.start("Training", self._train, True), "play_arrow", main=True
        )
        try:
            names = Names(self.session.fis.input_names, self.session.fis.output_names)
            columns = self.session.data_for("training", names).names
            pairs = zip([*names[0], *names[1]], [*columns[0], *columns[1]], strict=True)
            if others := [f"{column} as {name}" for name, column in pairs if name != column]:
                hint(f"It takes {', '.join(others)}.")
        except FistoolError as error:
            train.disable()
            hint(worded(error)[0].upper() + worded(error)[1:] + ".")

    def _train(self) -> None:
        freeze = {"freeze": self.form["freeze"]} if self.form["freeze"] else {}
        self.session.train(method=self.form["trainer"], **self.options(*self._keys), **freeze)

    def _progress(self) -> object:
        return (job := self.session.job) and len(job.epochs)

    def _error_chart(self) -> charts.Chart:
        job, result = self.session.job, self.session.state.result
        if job and job.can_stop:
            return charts.errors(job.epochs[:])
        return charts.errors(result.history, result.best_epoch) if result else charts.errors([])

    def follow_job(self) -> None:
        self._ticks += 1
        if self._progress() != self._drawn and self._ticks % 3 == 0:  # a chart takes a browser a while
            self._drawn = self._progress()
            self._errors.update_figure(self._error_chart())

    def _build_test(self, heading: ui.element) -> None:
        state = self.session.state
        roles = {role: f"{role} data" for role in ("checking", "training") if getattr(state, role)}
        if state.fis is None or not roles:
            with box("vacant"):
                hint("With a system and data, its output appears here beside the data.")
            return
        with heading:
            self._error = ui.label().classes("grow figure")
            redraw = partial(self.page.show, "Train")
            self.choice("tested", "Rows", roles, redraw).visible = len(roles) > 1
            self.choice("output", "Output", by_number(state.fis.output_names), redraw).visible = (
                len(state.fis.outputs) > 1
            )
        self._test = box("fill stack")
        ui.timer(0, self._draw_test, once=True)

    def _compare(self) -> Comparison:
        fis = self.session.fis
        data = self.session.data_for(self.form["tested"], Names(fis.input_names, fis.output_names)).dataset
        return comparison(fis, data.X, data.y, self.form["output"])

    async def _draw_test(self) -> None:
        try:
            view: Comparison | str = await asyncio.to_thread(self._compare)
        except FistoolError as error:
            view = worded(error)
        if self._test.is_deleted:
            return
        with self._test:
            if isinstance(view, str):
                problem(view)
            else:
                self._error.text = f"RMSE {brief(view.rmse)} on {counted(len(view.rows), self.form['tested'] + ' row')}"
                chart(charts.agreement(view))
