"""The Download menu, and the dialog for a lookup table."""

import asyncio
from functools import partial
from typing import Any

from nicegui import ui

from fistool.designer import downloads
from fistool.designer.web.frame import Frame
from fistool.designer.web.widgets import box, button, hint, menu
from fistool.errors import FistoolError
from fistool.formats.registry import FORMATS

#: For each kind of table: its suffix, and its precision.
_TABLES = {
    "CSV": (".csv", "double"),
    "C, 16-bit integers": (".c", "int16"),
    "C, float": (".c", "float"),
    "C, double": (".c", "double"),
}


class DownloadMenu:
    def __init__(self, page: Frame) -> None:
        self._page, self._menu = page, menu("Download", "download")
        self._drawn: object = None

    def refresh(self) -> None:
        session = self._page.session
        system, is_training = session.state.system, bool(session.job and session.job.can_stop)
        kinds = downloads.kinds(system) if system else {}
        if is_training and not system:
            kinds = {".fis": f"{FORMATS['.fis'].label} (.fis)"}
        if self._drawn == (kinds, is_training):
            return
        self._drawn, self._menu.props["disable"] = (kinds, is_training), not kinds
        with self._menu.clear():
            if is_training:
                hint("A download stops the training, and gives the best so far.").classes("menu-note")
            for kind, title in kinds.items():
                ui.item(title, on_click=partial(self._download, kind))
            ui.item("Lookup table (.c, .csv)…", on_click=self._ask_for_table)

    async def _download(self, kind: str, **options: Any) -> None:
        """Never an older system than the user takes it for."""
        page, session = self._page, self._page.session
        if job := session.job:
            session.stop()
            await asyncio.to_thread(job.done.wait)
            if job.has_failed:
                return
        if notes := "; ".join(session.state.draft_notes().values()):
            question = f"{notes}. The file will have the rules from before, without what you typed."
            if not await page.agrees(question, "Download without them"):
                return
        state = session.state
        with session.reporting():
            try:
                file = await asyncio.to_thread(downloads.download, state, kind, **options)
            except FistoolError as error:
                if all(option.name != "approximate" for option in error.options):
                    raise
                if not await page.agrees(f"{error.message}.", "Download the nearest that it can hold"):
                    return
                options["approximate"] = True
                file = await asyncio.to_thread(downloads.download, state, kind, **options)
            with page.dialog:  # the menu's item may be gone by now
                ui.download.content(file.content, file.name)
            if file.note:
                session.tell("note", file.note)
            if file.is_whole:
                session.downloaded[state.work] = state.require_system()

    def _ask_for_table(self) -> None:
        page, form = self._page, self._page.form

        async def make() -> None:
            page.dialog.close()
            page.session.dismiss()
            with page.session.reporting():
                suffix, precision = _TABLES[form["lookup.kind"]]
                error = form.entered("lookup.tolerance")
                options = form.options("lookup.table") if error is None else {"tolerance": f"{error}%"}
                options |= form.options("lookup.no_rule")
                await self._download(suffix, precision=precision, **options)

        with page.dialog.clear(), ui.card().classes("card asking"):
            ui.label("Lookup table").classes("title")
            form.choice("lookup.kind", "Kind", {name: name for name in _TABLES})
            form.entry("lookup.table", "Points per input", 17, "One number for all, or one each: 17 9", several=True)
            form.entry("lookup.tolerance", "Worst error", "", "In per cent of the range. It then chooses the points")
            form.entry("lookup.no_rule", "Where no rule fires", "", "Empty: as the system answers")
            with box("line ends"):
                button("Cancel", page.dialog.close)
                button("Download the table", make, main=True)
        page.dialog.open()
