"""The Data tab: training and checking tables, and their columns."""

from dataclasses import replace
from typing import Any

from nicegui import ui

from fistool.data.rows import distinct
from fistool.designer.data import Data, worded
from fistool.designer.widgets import Tab, box, button, card, hint, icon_button, problem, select
from fistool.errors import FistoolError, counted

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 50, 30
_PURPOSES = {
    "training": "The rows to learn from: CSV, text, Excel or a MAT-file. For an example, see New.",
    "checking": "Optional. These rows take no part in training: they choose which epoch's system is kept.",
}


class DataTab(Tab):
    needs_system = False

    def build(self) -> None:
        for role, purpose in _PURPOSES.items():
            data = getattr(self.session.state, role)
            with card(f"{role.capitalize()} data", f"fill {role}") as heading:
                if data:
                    self._build_table(role, data, heading)
                    continue
                with box("vacant"):
                    ui.icon("table_chart", size="48px")
                    hint(purpose)
                    self.page.pick_file(role, button(f"Upload {role} data", icon="upload", main=role == "training"))

    def _build_table(self, role: str, data: Data, heading: ui.element) -> None:
        def change(**fields: Any) -> None:
            self.page.act(lambda: self.session.set_data(role, replace(data, **fields)))

        def columns(label: str, side: str, other: str) -> ui.select:
            def choose() -> None:
                chosen = tuple(made.value)
                if chosen != getattr(data, side) or not data.is_settled:
                    rest = tuple(at for at in getattr(data, other) if at not in chosen)  # a column has one side
                    change(**{side: chosen, other: rest}, is_settled=True)

            options = {at + 1: names[at] for at in table.numeric}
            made = select(label, options, list(getattr(data, side)), multiple=True)
            return made.on("popup-hide", choose)

        table = data.table
        with heading:
            hint(f"{data.name}, {counted(len(table), 'row')}").classes("grow")
            if upload := data.upload:
                icon_button("tune", "How to read it", lambda: self.page.ask_settings(upload))
            self.page.pick_file(role, icon_button("upload", f"Upload other {role} data"))
            icon_button(
                "delete_outline",
                f"Remove {role} data",
                lambda: self.page.act(lambda: self.session.set_data(role, None)),
            )
        names = distinct(table.names)
        with box("line"):
            columns("Inputs", "inputs", "targets").classes("grow")
            columns("Outputs", "targets", "inputs").classes("third")
        ui.checkbox(
            "Leave out rows with a missing value",
            value=data.drop_missing,
            on_change=lambda event: change(drop_missing=event.value),
        ).props("dense")
        try:
            hint(f"{counted(len(data.dataset.X), 'row')} in use")
        except FistoolError as error:
            problem(worded(error))
        self._build_preview(data, names)
        if role == "training":
            button("Next: generate a system", lambda: self.page.show("Structure")).props("icon-right=arrow_forward")

    @staticmethod
    def _build_preview(data: Data, names: list[str]) -> None:
        shown = data.table.used[:_PREVIEW_COLUMNS]
        roles = {at - 1: "is-input" for at in data.inputs} | {at - 1: "is-output" for at in data.targets}
        columns = [
            {"name": f"c{at}", "field": f"c{at}", "label": names[at], "headerClasses": roles.get(at, "is-unused")}
            | {"classes": "" if at in roles else "is-unused"}
            for at in shown
        ]
        rows = [
            {"row": number} | {f"c{at}": row[at] for at in shown}
            for number, row in enumerate(data.table.cells[:_PREVIEW_ROWS].rows())
        ]
        ui.table(columns=columns, rows=rows, row_key="row").props("dense flat bordered").classes("scrolls preview")
        if len(data.table) > _PREVIEW_ROWS:
            hint(f"The first {_PREVIEW_ROWS} rows")
