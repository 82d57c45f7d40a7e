"""The Download menu, and the dialog for a lookup table."""

import asyncio
from functools import partial
from typing import Any

from nicegui import ui

from fistool.designer import downloads
from fistool.designer.session import Job
from fistool.designer.state import State
from fistool.designer.web.frame import PageFrame
from fistool.designer.web.widgets import box, button, menu
from fistool.errors import FistoolError
from fistool.formats.files import FORMATS

_BEFORE, _RESULT, _BEST = "The one from before", "The result, when it ends", "Stop, and take the best so far"
#: For each kind of table: its suffix, and its precision.
_TABLES = {
    "CSV": (".csv", "double"),
    "C, 16-bit integers": (".c", "int16"),
    "C, float": (".c", "float"),
    "C, double": (".c", "double"),
}


class DownloadMenu:
    def __init__(self, page: PageFrame) -> None:
        self._page, self._menu = page, menu("Download", "download")
        self._drawn: object = None

    def refresh(self) -> None:
        session = self._page.session
        system, job = session.state.system, session.job
        kinds = downloads.kinds(system) if system else {}
        if job and job.can_stop and not system:  # the first system is on its way
            kinds = {".fis": f"{FORMATS['.fis'].label} (.fis)"}
        if self._drawn == kinds:
            return
        self._drawn, self._menu.props["disable"] = kinds, not kinds
        with self._menu.clear():
            for kind, title in kinds.items():
                ui.item(title, on_click=partial(self._download, kind))
            ui.item("Lookup table (.c, .csv)…", on_click=self._ask_for_table)

    async def _state_after(self, job: Job) -> State | None:
        """The state that the user wants a file of, or None for no file."""
        page, session = self._page, self._page.session
        before = session.state
        if job.can_stop and not job.stop.is_set():
            answers = [_BEFORE, _RESULT, _BEST] if before.system else [_RESULT, _BEST]
            answer = await page.asks(f"{job.title} is still running. Which system do you want?", *answers)
            if answer in (None, _BEFORE):
                return before if answer else None
            if answer == _BEST:
                job.stop.set()
            else:
                session.tell("busy", "The download starts when it ends. Stop ends it now, with the best system so far.")
        await asyncio.to_thread(job.done.wait)
        return None if job.has_failed or page.dialog.is_deleted else session.state

    async def _download(self, kind: str, **options: Any) -> None:
        """The file never holds an older system than the user takes it for."""
        page, session = self._page, self._page.session
        state = await self._state_after(session.job) if session.job else session.state
        if state is None:
            return
        if notes := "; ".join(state.draft_notes().values()):
            question = f"{notes}. The file will have the rules from before, without what you typed."
            if not await page.asks(question, "Download without them"):
                return
        with session.reporting():
            try:
                file = await asyncio.to_thread(downloads.download, state, kind, **options)
            except FistoolError as error:
                if all(option.name != "approximate" for option in error.options):
                    raise
                if not await page.asks(f"{error.message}.", "Download the nearest that it can hold"):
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
