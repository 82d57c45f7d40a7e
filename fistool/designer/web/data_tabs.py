"""The tabs that lead to a system: Start, Data and Structure."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from nicegui import ui

from fistool.data.columns import distinct
from fistool.designer import examples
from fistool.designer.autosave import SavedWork
from fistool.designer.data import Data, Upload
from fistool.designer.session import capturing_warnings, ignoring_warnings, label_for, worded
from fistool.designer.state import State, columns_for, grid_size, make, replaced_name
from fistool.designer.web import PageFrame, Tab, first_tab
from fistool.designer.web.charts import as_svg
from fistool.designer.web.widgets import box, button, card, hint, icon_button, name_label, tick_list
from fistool.errors import FistoolError, counted, excerpt, listing
from fistool.formats.files import FORMATS
from fistool.learning.fitting import DEFAULT_MAX_RULES
from fistool.learning.generation import GRID_SHAPES, OPTIONS
from fistool.limits import MAX_RULES
from fistool.model import System, Tree
from fistool.plot.network import network, wiring
from fistool.workflow import Columns


def empty_systems(page: PageFrame) -> None:
    for kind in ("mamdani", "sugeno"):
        begin = partial(page.act, partial(State.new, kind=kind), "Variables")
        ui.item(f"Empty {kind.capitalize()} system", on_click=begin)


def example_list(page: PageFrame) -> None:
    for name, title in examples.TITLES.items():
        tab = "Data" if name in examples.TABLES else "Inference"
        ui.item(title, on_click=partial(page.act, partial(State.example, name=name), tab))


class StartTab(Tab):
    needs_system = False

    def build(self) -> None:
        self.page.autosave.save()  # so that work which has just been replaced is listed
        with box("welcome scrolls"):
            if earlier := self.page.autosave.others():
                with card("Recent work", "earlier"), box("scrolls"):
                    for saved in earlier:
                        self._offer(saved)
            with card("Open a model"):
                hint(f"A MAT-file, or a file that ends in {', '.join(FORMATS)}.")
                self.page.pick_file("model", button("Open a file", icon="folder_open", main=True))
            with card("Start from data"):
                hint("A table in CSV, text, Excel or a MAT-file. fistool makes a system that fits it.")
                self.page.pick_file("training", button("Upload a table", icon="upload", main=True))
            with card("Control a plant"):
                hint("A transfer function and a delay. fistool makes a controller for you to shape, tune and export.")
                button("Type a plant", partial(self.page.show, "Control"), "tune", main=True)
            with card("Build by hand"):
                hint("Two inputs and an output, for you to shape and to write rules for.")
                with ui.list().props("dense"):
                    empty_systems(self.page)
            with card("Try an example", "examples"), ui.list().props("dense"):
                example_list(self.page)

    def _offer(self, saved: SavedWork) -> None:
        def restore() -> None:
            def afterwards() -> None:
                if self.session.state.action == "restore":
                    self.form["tab"] = first_tab(self.session.state)

            self.page.start("Reading", lambda state, _: self.page.autosave.restored(state, saved), then=afterwards)

        async def discard() -> None:
            if await self.page.asks(f"Delete this work for good?\n\n{saved.summary}", "Delete it"):
                self.page.autosave.delete(saved.folder)
                self.page.show()

        with box("line"):
            headline, *details = saved.summary.split("\n")
            with box("grow"):
                name_label(headline)
                hint("; ".join([f"{saved.time:%Y-%m-%d %H:%M:%S}", *details])).classes("name")
            button("Restore", restore).props("dense flat")
            button("Delete", discard).props("dense flat color=grey-7")


_PREVIEW_ROWS, _PREVIEW_COLUMNS = 50, 30
_PURPOSES = {
    "training": "The rows to learn from: CSV, text, Excel or a MAT-file. For an example, see New.",
    "checking": "Optional. These rows take no part in training: they choose which epoch's system is kept.",
}


class DataTab(Tab):
    needs_system = False

    def build(self) -> None:
        self._tables: list[_TableCard] = []
        for role, purpose in _PURPOSES.items():
            data = getattr(self.session.state, role)
            with card(f"{role.capitalize()} data", f"fill {role} has-table" if data else f"fill {role}") as heading:
                if data:
                    self._tables.append(_TableCard(self, role, data, heading))
                    continue
                with box("vacant"):
                    ui.icon("table_chart", size="48px")
                    hint(purpose)
                    self.page.pick_file(role, button(f"Upload {role} data", icon="upload", main=role == "training"))

    def choose(self, role: str, columns: Columns) -> None:
        """The lists stay as they are, since one is open, and the next click may be on its way."""
        with self.session.reporting():
            self.session.apply(lambda state: state.with_columns(role, columns), gesture=(self, role))
        self.page.refresh(tab_is_current=True)
        for table in self._tables:
            table.update()


class _TableCard:
    def __init__(self, tab: DataTab, role: str, data: Data, heading: ui.element) -> None:
        self._tab, self._role, self._columns, page = tab, role, Columns((), ()), tab.page
        with heading:
            hint(f"{data.name}, {counted(len(data.table), 'row')}").classes("grow")
            if isinstance(data.origin, Upload):
                icon_button("tune", "How to read it", partial(page.ask_settings, data.origin))
            page.pick_file(role, icon_button("upload", f"Upload other {role} data"))
            icon_button("delete_outline", f"Remove {role} data", lambda: page.act(lambda s: s.with_data(role, None)))
        self._table, self._names = data.table, distinct(data.table.names)
        options = {at + 1: self._names[at] for at in data.table.used}
        with box("line top"):
            self._lists = [
                tick_list(label, options, partial(self._ticked, side)).classes(f"columns {classes}")
                for side, (label, classes) in enumerate([("Inputs", "grow"), ("Outputs", "third")])
            ]
        ui.checkbox(
            "Leave out rows with a missing value",
            value=data.drop_missing,
            on_change=lambda event: page.act(partial(self._dropping, event.value)),
        ).props("dense")
        self._status = box("status")
        shown = {f"c{at}": data.first_cells(at, _PREVIEW_ROWS) for at in data.table.used[:_PREVIEW_COLUMNS]}
        rows = [
            dict(zip(shown, cells, strict=True), row=number)
            for number, cells in enumerate(zip(*shown.values(), strict=True))
        ]
        self._preview = ui.table(columns=[], rows=rows, row_key="row").props("dense flat bordered")
        self._preview.classes("scrolls preview")
        with box("line"):
            if len(data.table) > _PREVIEW_ROWS:
                hint(f"The first {_PREVIEW_ROWS} rows")
            ui.space()
            if role == "training":
                button("Next: make a system", lambda: page.show("Structure")).props("icon-right=arrow_forward")
        self.update()

    def _dropping(self, drops: bool, state: State) -> State:
        return state.with_data(self._role, replace(state.data(self._role), drop_missing=drops))

    def _ticked(self, side: int, column: int) -> None:
        sides = [tuple(at for at in each if at != column) for each in self._columns]  # a column has one side
        if column not in self._columns[side]:
            sides[side] += (column,)
        if side and not any(self._columns):  # the inputs then start as they do for a command that is given a target
            with suppress(FistoolError), ignoring_warnings():
                sides[0] = Columns.select(self._table, None, [column], None, categories=True, labels=True).inputs
        self._tab.choose(self._role, Columns(*sides))

    def update(self) -> None:
        state, notes = self._tab.session.state, list[object]()
        data = state.data(self._role)
        self._columns = state.chosen(self._role)
        with self._status.clear(), capturing_warnings(notes.append):
            try:
                self._columns = state.columns(self._role)
                count = len(data.rows(self._columns).dataset.X)
                left_out = f", and {len(data.table) - count:,} left out" if count < len(data.table) else ""
                if self._role == "checking" and state.training:
                    state.require_known_categories()
                hint(f"{counted(count, 'row')} in use{left_out}")
            except FistoolError as error:
                self._tab.complain(error)
            for note in dict.fromkeys(map(worded, notes)):
                hint(note).classes("caution")
        for control, chosen in zip(self._lists, self._columns, strict=True):
            control.props["model-value"] = list(chosen)
        roles = dict.fromkeys(self._columns.inputs, "is-input") | dict.fromkeys(self._columns.targets, "is-output")
        columns = []
        for at in data.table.used[:_PREVIEW_COLUMNS]:
            role = roles.get(at + 1, "is-unused")
            looks = {"headerClasses": role, "classes": "" if at + 1 in roles else role}
            columns.append({"name": f"c{at}", "field": f"c{at}", "label": self._names[at], **looks})
        self._preview.columns = columns


#: A grid with more rules than this is generated only after a question.
_LARGE_GRID = 1000


class _Field(NamedTuple):
    option: str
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
    "fit": [_Field("max_rules", "It adds rules while they predict held-out rows better, and trains them")],
    "learn": [
        _Field("max_rules", "Short rules in plain words, for numbers or for classes"),
        _Field("max_conditions"),
        _Field("terms", "Empty: as many as help"),
    ],
    "grid": [_Field("terms", "One number for all, or one each: 5 3", several=True)],
    "subtractive": [
        _Field("radius", "As a part of the range; a smaller one gives more rules", several=True),
        _Field("squash"),
        _Field("accept"),
        _Field("reject"),
    ],
    "fcm": [
        _Field("clusters", "Empty: as many as subtractive clustering finds"),
        _Field("exponent"),
    ],
}
_DEFAULTS: dict[str, dict[str, Any]] = OPTIONS | {
    "fit": {"max_rules": DEFAULT_MAX_RULES},
    "learn": {"max_rules": 12, "max_conditions": 3, "terms": None},
}


class StructureTab(Tab):
    needs_system = False
    _is_fitting = False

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
        for option, note, several in _FIELDS[method]:
            form.entry(f"{method}.{option}", _DEFAULTS[method][option] or "", note, several, self._count_rules)
        if method == "grid":
            shapes = dict.fromkeys([_DEFAULTS[method]["shape"], *GRID_SHAPES])
            form.choice("shape", "Shape", {name: name for name in shapes})
        if method in OPTIONS:
            form.choice("consequent", "Consequents", {"linear": "linear", "constant": "constant"})
        generate, self._size = button("Generate", self._generate, "auto_awesome", main=True), hint()
        try:
            columns = columns_for(state, "generate" if method in OPTIONS else method)
            inputs, targets = state.data("training").names(columns)
        except FistoolError as error:
            generate.disable()
            return self.complain(error)
        self._has_classes = bool(state.data("training").text_columns(columns.targets))
        if self._has_classes:
            form.flag("balanced", label_for("class_weight")).move(target_index=len(_FIELDS[method]) + 2)
        hint(f"It models {listing(targets, 4)} from {listing(inputs, 6)}.")
        if (name := replaced_name(state)) is not None:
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
            return grid_size(self._inputs, self.form.entered("grid.terms") or OPTIONS["grid"]["terms"])
        except FistoolError:  # Generate says what is wrong
            return None

    def _count_rules(self) -> None:
        size = self._grid_size()
        if size is None:
            self._size.text = ""
        else:
            self._size.text = f"That makes {counted(size, 'rule') if size < 10**15 else 'too many rules'}."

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
        if self._has_classes and self.form["balanced"]:
            options["class_weight"] = "balanced"
        if method in OPTIONS:
            if method == "grid":
                options["shape"] = self.form["shape"]
            options = {"method": method, **options, "consequent": self.form["consequent"]}
            return self.page.start("Generating", lambda state, _: make(state, "generate", options))

        def afterwards() -> None:
            if self.session.state is not before and self.form["tab"] == "Structure":
                self.form["tab"] = "Train"

        before = self.session.state
        self._is_fitting = True
        self.page.start(
            "Fitting", lambda state, job: make(state, method, options, job.note), can_stop=True, then=afterwards
        )

    def follow_job(self) -> None:
        """Train takes over at the first epoch, so that a mistake in a field shows on this tab."""
        if self._is_fitting and self.session.job and self.session.job.epochs:
            self._is_fitting = False
            self.page.show("Train")
