"""The Control tab: the system as a controller around a plant, beside the best plain PID."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from nicegui import events, ui

import fistool
from fistool.designer import edits
from fistool.designer.control import PlantSetup, best_plain
from fistool.designer.rules import has_table
from fistool.designer.session import Change, Job, ignoring_warnings, label_for, worded
from fistool.designer.state import State, close_loop, tune
from fistool.designer.web import Tab, charts
from fistool.designer.web.rules_tab import rule_table
from fistool.designer.web.variables_tab import TermPlot, drag, terms_view
from fistool.designer.web.widgets import (
    InputControl,
    Latest,
    Live,
    LiveField,
    box,
    button,
    by_number,
    card,
    chart,
    hint,
    number,
    problem,
    select,
    shown,
)
from fistool.display import TextTable, as_html
from fistool.errors import FistoolError, excerpt, require_number
from fistool.model import Array, Tree
from fistool.model.controller import STRUCTURES, FuzzyPID
from fistool.training.controller_tuning import actions_of
from fistool.training.result import Generation

_VIEWS = {"gains": "Gains", "terms": "Terms", "rules": "Rules", "tuning": "Tuning"}
#: What may change, and the `freeze` that says so.
_FROZEN = {"Gains and terms": None, "Gains only": ["premises", "consequents"], "Terms only": "gains"}
_FIGURES = ("overshoot", "rise time", "settling time", "final error", "IAE", "actuator travel")
_MOST_POINTS = 600
#: Seconds without a change before the figures are worked out, as they would slow a drag down.
_PAUSE = 0.25


def _curve(values: Array) -> dict[str, Any]:
    """The lowest and the highest of each stretch of samples, so that a fast oscillation stays in sight."""
    width = math.ceil(2 * len(values) / _MOST_POINTS)
    starts = np.arange(0, len(values), width)
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    kept = np.unique([0, *(starts + stretches.argmin(1)), *(starts + stretches.argmax(1)), len(values) - 1])
    return {"x": (kept / len(values)).round(5).tolist(), "y": values[kept].tolist()}


def _signal_view(reading: str, dt: float, own: Array, others: list[Array], end: int) -> dict[str, Any]:
    """What a TermPlot without terms draws. The scale holds the others, and the first `end` samples of its own."""
    values = np.concatenate([[0], own[:end], *others])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    room = 0.04 * (high - low) or 1.0
    effect = {"along": "time", "range": (0, len(own) * dt), "heights": (low - room, high + room), "reading": reading}
    line = _curve(np.where(np.arange(len(own)) < end, own, np.nan))
    return {"terms": [], "effect": effect | {"line": line, "others": list(map(_curve, others))}}


def _until_divergence(response: Any) -> int:
    """How many samples pass until the error is many times the step. The rest would flatten the chart."""
    is_lost = ~(abs(response.output - response.reference) < 10 * abs(response.reference))
    return int(is_lost.argmax()) if is_lost.any() and not response.stable else len(is_lost)


def _samples_in_sight(setup: PlantSetup, responses: list[Any]) -> int:
    """The whole run, halved while the step stays in sight. Halves keep the axis still during a drag."""
    count = len(responses[0].time)
    if setup.duration or setup.load:
        return count
    errors = np.max([abs(each.output / each.reference - 1) for each in responses], axis=0)
    last_move = np.flatnonzero(~(errors < 0.02)).max(initial=10)
    while count > 4 * last_move:
        count //= 2
    return count


@lru_cache(maxsize=4)
def _response(setup: PlantSetup, controller: FuzzyPID) -> Any:
    return fistool.simulate(controller, setup.sampled_plant(controller.dt), **setup.options())


@lru_cache(maxsize=8)
def _figures(setup: PlantSetup, controller: FuzzyPID) -> dict[str, str]:
    response = _response(setup, controller)
    facts = response.facts()
    margins = fistool.margins(controller, response.plant, reference=setup.reference or 1, duration=setup.duration)
    return {label: facts.get(label, "unstable") for label in _FIGURES} | margins.facts()


def _comparison(setup: PlantSetup, controller: FuzzyPID) -> tuple[Any, str, TextTable | str]:
    """The best plain PID's response and its gains, and the figures of both controllers."""
    own, plain, actions = _figures(setup, controller), best_plain(setup, controller), actions_of(controller)
    gains, name = plain.linearised()._asdict(), actions.upper()
    title = f"best plain {name}: " + ", ".join(f"K{action} {gains[f'k{action}']:.3g}" for action in actions)
    rows = [[label, own[label], text] for label, text in _figures(setup, plain).items()]
    return _response(setup, plain), title, TextTable([["", "fuzzy", f"best {name}"], *rows])


def _plain_key(setup: PlantSetup, controller: FuzzyPID) -> object:
    """All that the best plain PID depends on."""
    return setup, controller.dt, controller.limits, actions_of(controller)


def _adjusted(state: State, action: str, **changes: Any) -> State:
    return state.with_controller(action, state.present_controller().replace(**changes))


def _text(value: float | None) -> str:
    return "" if value is None or math.isinf(value) else shown([value])


class ControlTab(Tab):
    needs_system = False
    _costs: ui.plotly | None = None

    def build(self) -> None:
        state = self.session.state
        self._fields: list[LiveField] = []
        self._redraw: Callable[[], object] = lambda: None
        with box("side narrow stack loop"):
            with card("Plant") as heading:
                with heading:
                    self._example = hint("an example: type yours")
                    self._example.visible = state.plant.plant == PlantSetup.plant
                self._build_plant()
            with card("Controller"):
                self._build_settings(state)
        if state.controller is None:
            return self._build_offer(state)
        state.present_controller()  # it raises if the system no longer fits
        with box("fill stack"):
            self._build_response()
            with box("content editing"):
                with card("", "fill") as heading:
                    self.form.toggle("control_view", _VIEWS, self.page.show).move(heading.clear())
                    ui.space().move(heading)
                    getattr(self, f"_build_{self.form['control_view']}")(heading)
                with box("card figures"):
                    self._figures = "Working out the figures…"
                    self._table = Live([self._figures])
        self._redraw()

    @property
    def _controller(self) -> FuzzyPID:
        return self.session.state.present_controller()

    def _change(self, change: Change, gesture: object) -> None:
        """A change that leaves the controls in place, and redraws the response."""
        self.session.apply(change, gesture)
        self.page.refresh(tab_is_current=True)
        self._redraw()

    def _field(self, label: str, text: Callable[[], str], take: Callable[[str], None], empty: str = "") -> LiveField:
        self._fields.append(field := LiveField(label, text, take))
        field.props("stack-label").props["placeholder"] = empty
        return field.on("blur", self.session.end_gesture)

    def _start(self, title: str, work: Callable[[State, Job], State], view: str, can_stop: bool = False) -> None:
        """Start a job, unless a field shows something else than the job would use."""

        def start() -> None:
            for field in self._fields:
                if field.error:
                    raise FistoolError(f"Correct “{field.label}” first.")
            self.form["control_view"] = view
            self.page.start(title, work, can_stop)
            self.page.show()

        self.page.do(start)

    # The plant and the controller's settings

    def _build_plant(self) -> None:
        def take(name: str, text: str) -> None:
            value: Any = text.strip() if name == "plant" else number(text) if text.strip() else None
            setup = replace(self.session.state.plant, **{name: value})
            setup.as_plant()
            if name == "reference" and value == 0:
                raise FistoolError("expected a number other than 0")
            if name in ("duration", "noise") and value is not None:
                require_number(name, value, 0, above=name == "duration")
            self._change(lambda state: state.with_plant(setup), (self, name))
            self._example.visible = setup.plant == PlantSetup.plant

        def entry(name: str, empty: str) -> None:
            self._field(
                label_for(name), lambda: _text(getattr(self.session.state.plant, name)), partial(take, name), empty
            )

        self._field(label_for("plant"), lambda: self.session.state.plant.plant, partial(take, "plant"))
        with box("line halves top"):
            for name, empty in {"delay": "0", "reference": "1", "load": "none", "noise": "none"}.items():
                entry(name, empty)
            entry("duration", "from the plant")

    @property
    def _settings(self) -> dict[str, Any]:
        """The controller's, or else those that the form holds for the first one."""
        if controller := self.session.state.controller:
            return {"structure": controller.structure, "dt": controller.dt, "limits": controller.limits}
        return self.form.get("loop", {"structure": "pid", "dt": None, "limits": (-math.inf, math.inf)})

    def _set(self, gesture: str, **settings: Any) -> None:
        if self.session.state.controller:
            self._change(partial(_adjusted, action=gesture, **settings), (self, gesture))
        # The next system that is opened starts with these too, as they belong to the plant.
        self.form["loop"] = {name: settings.get(name, value) for name, value in self._settings.items()}

    def _close_loop(self, *, is_new: bool = False, **changes: Any) -> None:
        settings = self._settings | changes
        self._start("Finding the best PID", lambda state, _: close_loop(state, is_new, **settings), "gains")

    def _build_settings(self, state: State) -> None:
        def set_dt(text: str) -> None:
            dt = require_number("dt", number(text), 0, above=True) if text.strip() else None
            if dt is None and state.controller:
                dt = self.session.state.plant.as_plant().usual_sample_time()
            self._set("sample time", dt=dt)

        def limit(at: int) -> str:
            return _text(self._settings["limits"][at])

        def set_limit(at: int, text: str) -> None:
            limits = list(self._settings["limits"])
            limits[at] = number(text) if text.strip() else (-math.inf, math.inf)[at]
            if limits[0] >= limits[1]:
                raise FistoolError("the lower limit must be under the upper one")
            self._set(("lower limit", "upper limit")[at], limits=tuple(limits))

        def set_structure(structure: str) -> None:
            if state.controller is None:
                self._set("structure", structure=structure)
            elif structure != state.controller.structure:
                structures.value = state.controller.structure  # until the change has worked
                self._close_loop(structure=structure)  # its gains would mean something else there

        structures = select(label_for("structure"), STRUCTURES, self._settings["structure"], set_structure)
        dt_field = self._field(label_for("dt"), lambda: _text(self._settings["dt"]), set_dt, "from the plant")
        dt_field.on("blur", lambda: dt_field.catch_up(keeps_text=bool(dt_field.value)))
        with box("line halves top"):
            for at, label in enumerate(["Lower limit", "Upper limit"]):
                self._field(label, partial(limit, at), partial(set_limit, at), "none")
        if state.controller:
            button("Tune", self._tune, "play_arrow", main=True)

    def _build_offer(self, state: State) -> None:
        with box("card fill"), box("vacant"):
            hint(
                "Type the plant's transfer function, such as 2/(s(5s+1)), and the largest step that it"
                " will meet. The controller starts as the best plain PID, for you to shape or to tune."
            )
            button("Make a controller of 49 rules", partial(self._close_loop, is_new=True), main=True)
            if isinstance(state.system, Tree):
                hint("The tree that is open cannot be a controller, which needs a single system.")
            elif state.system:
                only: dict[str, Any] = {"structure": "scheduled"} if len(state.system.outputs) > 1 else {}
                button(f"Use {excerpt(state.system.name)} as the controller", partial(self._close_loop, **only))

    # The response

    def _build_response(self) -> None:
        #: The best plain PID's response, and what that holds for.
        self._plain: tuple[object, Any] = None, None
        with card("Step response", "fill response") as heading:
            with heading:
                hint("fuzzy").classes("key own")
                self._plain_title = hint().classes("key plain")
                self._problem = problem().classes("grow")
            with box("content"):
                self._signals = TermPlot().classes("term-plot measured"), TermPlot().classes("term-plot actuator")
                for plot in self._signals:
                    plot.props["first"] = {"terms": []}
        self._redraw = Latest(heading, self._draw_response)
        self._redraw_figures = Latest(heading, self._draw_figures)

    def _views(self, setup: PlantSetup, controller: FuzzyPID) -> list[dict[str, Any]]:
        own, (made_for, plain) = _response(setup, controller), self._plain
        both = [own, plain] if made_for == _plain_key(setup, controller) else [own]
        count, end = _samples_in_sight(setup, both), _until_divergence(own)
        outputs, controls = [each.output[:count] for each in both], [each.control[:count] for each in both]
        return [
            _signal_view("output", controller.dt, outputs[0], [own.reference[:count], *outputs[1:]], end),
            _signal_view("actuator", controller.dt, controls[0], controls[1:], end),
        ]

    async def _draw_response(self) -> None:
        views: list[dict[str, Any]] = [{"terms": []}] * 2
        cause = ""
        try:
            with ignoring_warnings():
                views = await asyncio.to_thread(self._views, self.session.state.plant, self._controller)
        except FistoolError as error:
            is_unknown = self.session.state.action == "open" and self._example.visible  # its file holds no plant
            cause = "Type the plant that this controller is for." if is_unknown else worded(error)
        if not self._table.is_deleted:
            self._problem.text = cause
            for plot, view in zip(self._signals, views, strict=True):
                plot.run_method("show", view)
            self._table.show([f'<div class="stale">{self._figures}</div>'])
            self._redraw_figures()

    async def _draw_figures(self) -> None:
        state = self.session.state
        await asyncio.sleep(_PAUSE)
        if not self._table.is_deleted:
            await self._table.client.connected()  # a page that is still loading would miss them
        if state is not self.session.state:
            return
        try:
            with ignoring_warnings():
                plain, title, table = await asyncio.to_thread(_comparison, state.plant, state.present_controller())
        except FistoolError as error:
            plain, title, table = None, "", "" if self._problem.text else worded(error)
        if self._table.is_deleted or state is not self.session.state:
            return
        self._plain_title.text, self._figures = title, as_html([table])
        self._table.show([f'<div class="fresh">{self._figures}</div>'])
        if plain and self._plain[0] != (key := _plain_key(state.plant, self._controller)):
            self._plain = key, plain
            self._redraw()

    # The editors under it

    def _build_gains(self, heading: ui.element) -> None:
        def entered(name: str, most: float, event: events.GenericEventArguments) -> None:
            note = ""
            try:
                self._set(f"{name} gain", gains={name: number(event.args)})
            except FistoolError as error:
                note = worded(error)
            value = getattr(self._controller.gains, name)
            event.sender.run_method("mark", event.args, min(max(value, min(0, most)), max(0, most)), note)

        with heading:
            button("New controller", partial(self._close_loop, is_new=True)).props("dense flat")
            button("Match the best PID", self._close_loop).props("dense padding='2px 12px'")
        with box("gains scrolls"):
            for name in self._controller.gain_names:
                value = getattr(self._controller.gains, name)
                most = 4 * value or 1.0
                control = InputControl().on("entered", partial(entered, name, most), throttle=0.02)
                step = 10.0 ** (math.floor(math.log10(abs(most))) - 2)
                control.props.update(name=name, low=min(0, most), high=max(0, most), step=step)
                control.props["first"] = {"text": f"{value:.5g}", "value": value, "note": ""}

    def _build_terms(self, heading: ui.element) -> None:
        def view() -> dict[str, Any]:
            return terms_view(self.fis, at, range(len(edits.variable_at(self.fis, at).terms)), None)

        def move(event: events.GenericEventArguments) -> None:
            drag(self, at, event.args)
            self._redraw()
            plot.run_method("show", view())

        with heading:
            self.form.choice(
                "shaped", "Variable", by_number(self.fis.input_names + self.fis.output_names), self.page.show
            )
        at = self.form["shaped"] - 1
        plot = TermPlot().classes("term-plot").on("move", move)
        plot.props["first"] = view() | {"chosen": 0}

    def _build_rules(self, heading: ui.element) -> None:
        if not has_table(self.fis) or self.session.state.drafts:
            with box("vacant"):
                hint("These rules can only be edited as text.")
                button("Go to Rules", partial(self.page.show, "Rules"))
            return
        rule_table(self, heading, self._redraw)

    def _tune(self) -> None:
        def work(state: State, job: Job) -> State:
            def note(generation: Generation) -> bool:
                job.generations.append(generation)
                return job.stop.is_set()

            return tune(state, freeze, note)

        freeze = _FROZEN[self.form.get("tuned", next(iter(_FROZEN)))]
        self._start("Tuning", work, "tuning", can_stop=True)

    def _build_tuning(self, heading: ui.element) -> None:
        with heading:
            self.form.choice("tuned", "What may change", {name: name for name in _FROZEN})
        self._generations = self._history()
        self._costs = chart(charts.costs(self._generations))
        if (result := self.session.state.tuning) and not self.session.job:
            if self.session.state.action != "tuning":
                hint("This is the last tuning. The loop has changed since.")
            else:
                hint(("It was stopped early. " if result.stop_reason == "callback" else "") + result.verdict)
                hint("The cost counts a load, noise and a worse plant, as well as this step.")

    def _history(self) -> list[Generation]:
        job, result = self.session.job, self.session.state.tuning
        return job.generations[:] if job else list(result.history if result else ())

    def follow_job(self) -> None:
        # A chart takes a browser a while, so it waits until the curve has grown by a twentieth.
        if self._costs and self.session.job and len(found := self._history()) > 1.05 * len(self._generations):
            self._generations = found
            self._costs.update_figure(charts.costs(found))
