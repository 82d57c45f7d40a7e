"""The Train tab: tune the system on the data, and see how well it does."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import ui

import fistool
from fistool.data.categories import output_classes
from fistool.designer.session import capturing_warnings, worded
from fistool.designer.state import State, train
from fistool.designer.web import Tab, charts
from fistool.designer.web.widgets import Latest, box, button, by_number, card, chart, hint
from fistool.display import as_html
from fistool.errors import FistoolError, counted
from fistool.model import System
from fistool.plot.views import brief, comparison, is_consequent, span, term_curves
from fistool.training.train import MATLAB_METHODS, METHODS, method_for
from fistool.workflow import names_of

_SEARCH = "A search, which needs no gradients. An epoch is a generation."
#: Each method's name, and a word about it.
_METHODS = {
    "lm": ("Levenberg-Marquardt", "Quick. It regularises itself, and stops before it overfits."),
    "hybrid": ("Hybrid", "MATLAB's algorithm."),
    "backprop": ("Backpropagation", "MATLAB's algorithm."),
    "cmaes": ("CMA-ES search", _SEARCH),
    "pso": ("Particle swarm", _SEARCH),
    "ga": ("Genetic algorithm", _SEARCH),
}
#: For each value of `freeze`, what may then change.
_FROZEN = {"": "All terms", "premises": "Output terms only", "consequents": "Input terms only"}


def _can(system: System, method: str, **options: bool) -> bool:
    try:
        return bool(method_for(system, method, **options))
    except FistoolError:
        return False


def _pairs(state: State, columns: Any) -> str:
    """The columns that stand for a variable of another name, in words."""
    variables, names = names_of(state.require_system()), state.data("training").names(columns)
    pairs = zip([*names[0], *names[1]], [*variables[0], *variables[1]], strict=True)
    return ", ".join(f"{column} as {name}" for column, name in pairs if name != column)


class TrainTab(Tab):
    needs_system = False
    _errors: ui.plotly | None = None
    _ticks = 0

    def build(self) -> None:
        state, job = self.session.state, self.session.job
        result = None if job and job.can_stop else state.result
        with box("side stack"), card("Train"):
            try:
                if job and job.can_stop and state.system is None:
                    hint("The system is being made, and is trained as it grows.")
                else:
                    self._build_trainer(state, state.require_rules())
            except FistoolError as error:
                self.complain(error)
        with box("fill stack"):
            with box("content fill"):
                is_learnt = hasattr(result, "rules")  # by `learn`, whose rules say more than its errors
                if not is_learnt:
                    with card("Error by epoch", "fill errors"):
                        self._errors, self._drawn = chart(self._error_chart()), self._progress()
                if result:
                    with card("Learnt rules", "fill learnt") if is_learnt else card("Last training", "side result"):
                        if result.fis is not state.system:
                            hint("The system has changed since.").classes("caution")
                        ui.html(as_html(result._page()), sanitize=False).classes("scrolls")
            with card("Test", "fill test") as heading:
                self._build_test(state, heading)

    def _build_trainer(self, state: State, system: System) -> None:
        form = self.form
        if state.action in ("fit", "learn"):
            hint("This system is already trained. More training may only fit the noise in its rows.").classes("caution")
        methods = [name for name in dict.fromkeys([method_for(system), *METHODS]) if _can(system, name)]
        form.choice("trainer", "Method", {name: _METHODS.get(name, [name])[0] for name in methods}, self.page.show)
        method = form["trainer"]
        hint(_METHODS[method][1] if method in _METHODS else "")
        keys, flags = [f"{method}.epochs", "train.error_goal"], []
        with box("line halves"):
            form.entry(keys[0], METHODS[method])
            form.entry(keys[1], 0)
        if method in MATLAB_METHODS:
            keys.append("train.step_size")
            form.entry(keys[-1], 0.01)
        form.choice("freeze", "What may change", _FROZEN)
        for option, label in ("symmetric", "Keep it symmetric"), ("rules", "Search the rules too"):
            if _can(system, method, **{option: True}):
                flags.append(option)
                form.flag(option, label)

        def start() -> None:
            options = {"method": method, **form.options(*keys)}
            options |= {option: form[option] for option in ("freeze", *flags) if form[option]}
            self.page.start("Training", lambda state, job: train(state, options, job.note), can_stop=True)
            self.page.show()

        start_button = button("Start training", partial(self.page.do, start), "play_arrow", main=True)
        try:
            if pairs := _pairs(state, state.columns("training", for_system=True)):
                hint(f"It takes {pairs}.")
            state.rows("training", for_system=True)
        except FistoolError as error:
            start_button.disable()
            self.complain(error)
            self._offer_columns(state)

    def _offer_columns(self, state: State) -> None:
        """Offer a button that confirms the columns of the Data tab, if they would fit the system."""
        try:
            chosen = state.paired_as_shown()
            chosen.rows("training", for_system=True)
            pairs = _pairs(chosen, chosen.columns("training", for_system=True))
        except FistoolError:
            return
        button(f"Take {pairs}", partial(self.page.act, State.paired_as_shown)).classes("offer")

    def _progress(self) -> object:
        return (job := self.session.job) and len(job.epochs)

    def _error_chart(self) -> charts.Chart:
        job, result = self.session.job, self.session.state.result
        if job and job.can_stop:
            return charts.errors(job.epochs[:])
        return charts.errors(result.history, result.best_epoch) if result else charts.errors([])

    def follow_job(self) -> None:
        self._ticks += 1
        if self._errors and self._progress() != self._drawn and self._ticks % 3 == 0:  # a chart takes a browser a while
            self._drawn = self._progress()
            self._errors.update_figure(self._error_chart())

    def _build_test(self, state: State, heading: ui.element) -> None:
        form, roles = self.form, [role for role in ("checking", "training") if getattr(state, role)]
        if state.system is None or not (roles and state.has_rules):
            with box("vacant"):
                hint("With a system and data, its output appears here beside the data.")
            return
        views = {"scores": "Scores"}
        if not output_classes(state.system):
            views = {"fit": "Output and data"} | views
        if state.untrained and state.is_as_trained:
            views["terms"] = "Terms before and after"
        with heading:
            form.toggle("test", views, self.page.show)
            self._figure = ui.label().classes("grow figure name")
            if form["test"] == "fit":
                form.choice("tested", "Rows", {role: role for role in roles}, self.page.show).visible = len(roles) > 1
                outputs = by_number(state.system.output_names)
                form.choice("output", "Output", outputs, self.page.show).visible = len(outputs) > 1
        if form["test"] == "terms":
            return self._build_terms(state, heading)
        self._test = box("fill stack scrolls")
        prepare = partial(self._compared, state) if form["test"] == "fit" else partial(self._scored, state, roles[::-1])
        Latest(self._test, partial(self._draw_test, prepare))()

    def _build_terms(self, state: State, heading: ui.element) -> None:
        assert state.untrained
        found = []
        for old, new in zip(state.untrained.systems, self.system.systems, strict=True):
            owner = f"{new.name}/" if len(self.system.systems) > 1 else ""
            for at, variable in enumerate(new.inputs + new.outputs):
                if not is_consequent(new, at):
                    found.append((owner + variable.name, old, new, at, variable))
        with heading:
            self.form.choice("compared", "Variable", by_number([each[0] for each in found]), self.page.show)
        _, old, new, at, variable = found[self.form["compared"] - 1]
        before = term_curves(old, (old.inputs + old.outputs)[at], 201, span(variable))
        self._figure.text = "Dashed: before"
        chart(charts.terms(variable.name, term_curves(new, variable, 201), before))

    def _compared(self, state: State) -> Callable[[], object]:
        role = self.form["tested"]
        X, y, *_ = state.rows(role, for_system=True).dataset
        view = comparison(state.require_system(), X, y, self.form["output"])

        def draw() -> None:
            self._figure.text = f"RMSE {brief(view.rmse)} on {counted(len(view.rows), f'{role} row')}"
            chart(charts.agreement(view))

        return draw

    def _scored(self, state: State, roles: list[str]) -> Callable[[], object]:
        system = state.require_system()
        rows = {role: state.rows(role, for_system=True).dataset for role in roles}
        scores = {role: fistool.score(system, X, y, out_of_range="ignore") for role, (X, y, *_) in rows.items()}

        def draw() -> None:
            for role, each in scores.items():
                with box():
                    hint(f"On the {role} rows")
                    ui.label(repr(each)).classes("scores")

        return draw

    async def _draw_test(self, prepare: Callable[[], Callable[[], object]]) -> None:
        """`prepare` computes on another thread, and returns the function that draws the result."""
        notes: list[object] = []
        try:
            with capturing_warnings(notes.append):
                draw = await asyncio.to_thread(prepare)
        except FistoolError as error:
            draw = partial(self.complain, error)
        if not self._test.is_deleted:
            with self._test:
                draw()
                for note in dict.fromkeys(map(worded, notes)):
                    hint(note).classes("caution")
