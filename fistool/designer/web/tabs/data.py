"""The Data tab: training and checking tables, and their columns."""

from dataclasses import replace
from functools import partial

from nicegui import ui

from fistool.data.columns import distinct
from fistool.designer.data import Data
from fistool.designer.hearing import hearing
from fistool.designer.state import State
from fistool.designer.uploads import Upload
from fistool.designer.web.frame import Tab
from fistool.designer.web.widgets import box, button, card, hint, icon_button, select
from fistool.designer.wording import worded
from fistool.errors import FistoolError, counted
from fistool.workflow import Columns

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
            with card(f"{role.capitalize()} data", f"fill {role}" + " has-table" * bool(data)) as heading:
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
        self._names = distinct(data.table.names)
        options = {at + 1: self._names[at] for at in data.table.used}
        with box("line top"):
            self._lists = [
                select(label, options, [], partial(self._chosen, side), multiple=True).classes(f"columns {classes}")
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
            hint(f"The first {_PREVIEW_ROWS} rows" * (len(data.table) > _PREVIEW_ROWS)).classes("grow")
            if role == "training":
                button("Next: make a system", lambda: page.show("Structure")).props("icon-right=arrow_forward")
        self.update()

    def _dropping(self, drops: bool, state: State) -> State:
        return state.with_data(self._role, replace(state.data(self._role), drop_missing=drops))

    def _chosen(self, side: int, chosen: list[int]) -> None:
        if tuple(chosen) != self._columns[side]:
            rest = tuple(at for at in self._columns[1 - side] if at not in chosen)  # a column has one side
            self._tab.choose(self._role, Columns(rest, tuple(chosen)) if side else Columns(tuple(chosen), rest))

    def update(self) -> None:
        state, notes = self._tab.session.state, list[object]()
        data = state.data(self._role)
        self._columns = state.chosen(self._role)
        with self._status.clear(), hearing(notes.append):
            try:
                self._columns = state.columns(self._role)
                count = len(data.rows(self._columns).dataset.X)
                left_out = f", and {len(data.table) - count:,} left out" * (count < len(data.table))
                hint(f"{counted(count, 'row')} in use{left_out}")
            except FistoolError as error:
                self._tab.complain(error)
            for note in dict.fromkeys(map(worded, notes)):
                hint(note).classes("caution")
        for control, chosen in zip(self._lists, self._columns, strict=True):
            control.value = list(chosen)
        roles = dict.fromkeys(self._columns.inputs, "is-input") | dict.fromkeys(self._columns.targets, "is-output")
        self._preview.columns = [
            {"name": f"c{at}", "field": f"c{at}", "label": self._names[at], "headerClasses": role}
            | {"classes": role * (role == "is-unused")}
            for at in data.table.used[:_PREVIEW_COLUMNS]
            for role in [roles.get(at + 1, "is-unused")]
        ]
