"""The Start tab: the ways in, and the work that earlier runs left."""

from functools import partial

from nicegui import ui

from fistool.designer import examples
from fistool.designer.shelf import Saved
from fistool.designer.state import State
from fistool.designer.web.frame import PageFrame, Tab
from fistool.designer.web.widgets import box, button, card, hint, name_label
from fistool.formats.files import FORMATS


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
        with box("welcome scrolls"):
            if earlier := self.page.shelf.earlier():
                with card("Work that was not downloaded", "earlier"), box("scrolls"):
                    for saved in earlier:
                        self._offer(saved)
            with card("Open a model"):
                hint(f"A {', '.join(FORMATS)} or MAT-file.")
                self.page.pick_file("model", button("Open a file", icon="folder_open", main=True))
            with card("Start from data"):
                hint("A table in CSV, text, Excel or a MAT-file. fistool makes a system that fits it.")
                self.page.pick_file("training", button("Upload a table", icon="upload", main=True))
            with card("Build by hand"):
                hint("Two inputs and an output, for you to shape and to write rules for.")
                with ui.list().props("dense"):
                    empty_systems(self.page)
            with card("Try an example"), ui.list().props("dense"):
                example_list(self.page)

    def _offer(self, saved: Saved) -> None:
        def restore() -> None:
            def afterwards() -> None:
                if self.session.state.action == "restore":
                    self.form["tab"] = "Inference"

            self.page.start("Reading", lambda state, _: self.page.shelf.restored(state, saved), then=afterwards)

        async def discard() -> None:
            if await self.page.asks(f"Delete this work for good? {saved.summary}", "Delete it"):
                self.page.shelf.discard(saved.folder)
                self.page.show()

        with box("line"):
            hint(f"{saved.time:%Y-%m-%d %H:%M}")
            name_label(saved.summary)
            button("Restore", restore).props("dense flat")
            button("Delete", discard).props("dense flat color=grey-7")
