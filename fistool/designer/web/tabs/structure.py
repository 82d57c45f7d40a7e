"""The Structure tab: make a system from data, convert it, and see its network or its wiring."""

from functools import partial
from typing import Any, NamedTuple

from nicegui import ui

from fistool.designer import modelling
from fistool.designer.state import State
from fistool.designer.web.frame import Tab
from fistool.designer.web.svg import as_svg
from fistool.designer.web.widgets import box, button, card, hint
from fistool.designer.wording import worded
from fistool.errors import FistoolError, counted, excerpt, listing
from fistool.learning.fitting import DEFAULT_MAX_RULES
from fistool.learning.generation import GRID_SHAPES, OPTIONS
from fistool.limits import MAX_RULES
from fistool.model import System, Tree
from fistool.plot.network import network, wiring

#: A grid with more rules than this is generated only after a question.
_LARGE_GRID = 1000


class _Field(NamedTuple):
    option: str
    label: str
    note: str = ""
    several: bool = False


_METHODS = {
    "fit": "Automatic",
    "learn": "Readable rules",
    "grid": "Grid",
    "subtractive": "Subtractive clustering",
    "fcm": "Fuzzy c-means",
}
_FIELDS = {
    "fit": [
        _Field("max_rules", "Most rules", "It adds rules while they predict held-out rows better, and trains them")
    ],
    "learn": [
        _Field("max_rules", "Most rules", "Short rules in plain words, for numbers or for classes"),
        _Field("max_conditions", "Most conditions in a rule"),
        _Field("terms", "Terms per input", "Empty: as many as help"),
    ],
    "grid": [_Field("terms", "Terms per input", "One number for all, or one each: 5 3", several=True)],
    "subtractive": [
        _Field("radius", "Radius", "As a part of the range; a smaller one gives more rules", several=True),
        _Field("squash", "Squash factor"),
        _Field("accept", "Accept ratio"),
        _Field("reject", "Reject ratio"),
    ],
    "fcm": [
        _Field("clusters", "Clusters", "Empty: as many as subtractive clustering finds"),
        _Field("exponent", "Exponent"),
    ],
}
_DEFAULTS: dict[str, dict[str, Any]] = OPTIONS | {
    "fit": {"max_rules": DEFAULT_MAX_RULES},
    "learn": {"max_rules": 12, "max_conditions": 3, "terms": None},
}


class StructureTab(Tab):
    needs_system = False

    def build(self) -> None:
        system = self.session.state.system
        with box("side stack"):
            with card("Make a system from data"):
                self._build_generator()
            if system:
                self._build_conversions(system)
        with card("Wiring" if isinstance(system, Tree) else "Structure", "fill"):
            if system is None:
                with box("vacant"):
                    hint("The network appears here once there is a system.")
                return
            try:
                drawing = wiring(system) if isinstance(system, Tree) else network(system, 940, 480)
                ui.html(as_svg(drawing), sanitize=False).classes("scrolls network")
            except FistoolError as error:
                hint(worded(error))
                if isinstance(system, Tree):
                    pairs = (
                        f"{system.label(source)} → {system.label(target)}" for source, target in system.connections
                    )
                    ui.label("\n".join(pairs)).classes("script scrolls")
            if isinstance(system, Tree):
                hint("To edit a member, choose it beside the tabs under Variables or Rules.")

    def _build_conversions(self, system: System) -> None:
        members = system.systems
        offers = {
            "to_sugeno": ("To Sugeno", any(each.type == "mamdani" and not each.is_type2 for each in members)),
            "to_type2": ("To type-2", not all(each.is_type2 for each in members)),
            "to_type1": ("To type-1", any(each.is_type2 for each in members)),
        }
        with card("Convert"), box("line halves"):
            for function, (label, applies) in offers.items():
                if applies:
                    button(label, partial(self.page.act, partial(State.converted, function=function)))

    def _build_generator(self) -> None:
        form, state = self.form, self.session.state
        form.choice("generator", "Method", _METHODS, self.page.show)
        method, self._inputs = form["generator"], 0
        for option, label, note, several in _FIELDS[method]:
            form.entry(f"{method}.{option}", label, _DEFAULTS[method][option] or "", note, several, self._count_rules)
        if method == "grid":
            shapes = dict.fromkeys([_DEFAULTS[method]["shape"], *GRID_SHAPES])
            form.choice("shape", "Shape", {name: name for name in shapes})
        if method in OPTIONS:
            form.choice("consequent", "Consequents", {"linear": "linear", "constant": "constant"})
        generate, self._size = button("Generate", self._generate, "auto_awesome", main=True), hint()
        try:
            columns = modelling.columns_for(state, "generate" if method in OPTIONS else method)
            inputs, targets = state.data("training").names(columns)
        except FistoolError as error:
            generate.disable()
            return self.complain(error)
        hint(f"It models {listing(targets, 4)} from {listing(inputs, 6)}.")
        if (name := modelling.replaced_name(state)) is not None:
            hint(f"The new system replaces {excerpt(name)}.").classes("caution")
        if state.action == "generate":
            hint("The new system is not trained yet.")
            button("Next: train it", partial(self.page.show, "Train")).props("icon-right=arrow_forward")
        self._inputs = len(inputs)
        self._count_rules()

    def _grid_size(self) -> int | None:
        if self.form["generator"] != "grid" or not self._inputs:
            return None
        try:
            return modelling.grid_size(self._inputs, self.form.entered("grid.terms") or OPTIONS["grid"]["terms"])
        except FistoolError:  # Generate says what is wrong
            return None

    def _count_rules(self) -> None:
        size = self._grid_size()
        self._size.text = (
            "" if not size else f"That makes {counted(size, 'rule') if size < 10**15 else 'too many rules'}."
        )

    async def _generate(self) -> None:
        size, rows = self._grid_size() or 0, len(self.session.state.data("training").table)
        if _LARGE_GRID < size <= MAX_RULES:
            question = (
                f"This grid has {size:,} rules, for {counted(rows, 'row')} of data. So many are slow to train and"
                " hard to read. The method Automatic chooses a few."
            )
            if not await self.page.asks(question, "Generate them"):
                return
        self.page.do(self._start)

    def _start(self) -> None:
        method = self.form["generator"]
        options = self.form.options(*(f"{method}.{field.option}" for field in _FIELDS[method]))
        if method in OPTIONS:
            options |= {"shape": self.form["shape"]} if method == "grid" else {}
            options = {"method": method, **options, "consequent": self.form["consequent"]}
            return self.page.start("Generating", lambda state, _: modelling.make(state, "generate", options))
        self.session.require_idle()
        self.page.show("Train")
        self.page.start("Fitting", lambda state, job: modelling.make(state, method, options, job.note), can_stop=True)
