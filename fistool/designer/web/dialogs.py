"""Uploading a file, and the dialog that settles how to read it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from nicegui import background_tasks, events, ui

from fistool.designer import downloads
from fistool.designer.data import Upload
from fistool.designer.session import READING, Job
from fistool.designer.state import State
from fistool.designer.web import PageFrame
from fistool.designer.web.widgets import FIELD, box, button, hint, menu, problem, select
from fistool.errors import FistoolError
from fistool.formats.files import FORMATS
from fistool.limits import MAX_UPLOAD_BYTES

# The Download menu, and the dialog for a lookup table.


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


_FOUND = {None: "As the file shows"}
_SEPARATORS = _FOUND | {",": "Comma", ";": "Semicolon", "tab": "Tab", "space": "Space", "|": "Bar"}
_DECIMALS = _FOUND | {".": "Point: 7.5", ",": "Comma: 7,5"}


class Opener:
    def __init__(self, page: PageFrame) -> None:
        self._page = page
        self._controls = {role: self._control(role) for role in ("model", "training", "checking")}

    def _control(self, role: str) -> ui.upload:
        async def received(event: events.UploadEventArguments) -> None:
            upload = Upload(role, event.file.name, await event.file.read())
            control.reset()
            old = getattr(self._page.session.state, role, None)
            is_again = old and isinstance(old.origin, Upload) and old.name == upload.name
            self._read(replace(upload, settings=old.origin.settings) if old and is_again else upload)

        def refused() -> None:
            self._page.session.tell("error", f"That file is past the limit of {MAX_UPLOAD_BYTES // 2**20} MB.")

        control = ui.upload(on_upload=received, on_rejected=refused, auto_upload=True, max_file_size=MAX_UPLOAD_BYTES)
        return control.classes(f"hidden upload-{role}")

    def attach(self, role: str, control: ui.element) -> None:
        # A browser opens its file chooser only from the click itself, not after a trip to the server.
        control.on("click", js_handler=f"() => runMethod({self._controls[role].id}, 'pickFiles', [])")

    def _read(self, upload: Upload) -> None:
        page, before = self._page, self._page.session.state

        def afterwards() -> None:
            if page.session.state is before:
                unsettled = [each for each in page.session.notices if each.upload is upload and each.needs_setting]
                if unsettled and upload.part:
                    self.ask_settings(upload)
            elif upload.role != "model":
                page.form["tab"] = "Data"
            elif page.form["tab"] == "Start":
                page.form["tab"] = "Inference"

        page.start("Reading", lambda state, _: state.received(upload), upload=upload, then=afterwards)

    def ask_settings(self, upload: Upload) -> None:
        background_tasks.create(self._ask(upload))

    async def _ask(self, upload: Upload) -> None:
        def retry() -> None:
            given = {
                name: field.value.strip() if isinstance(field, ui.input) else field.value
                for name, field in fields.items()
            }
            settings = {
                name: ",".join(each) if isinstance(each, list) else each for name, each in given.items() if each
            }
            if settings.get("header", "").isdecimal():
                settings["header"] = int(settings["header"])
            dialog.close()
            self._read(replace(upload, settings=settings))

        parts, dialog = [], self._page.dialog
        with suppress(FistoolError):  # reading it says what is wrong
            parts = await asyncio.to_thread(upload.parts)
        with dialog.clear(), ui.card().classes("card asking"):
            ui.label(f"How to read {upload.name}").classes("title")
            for notice in self._page.session.notices:
                if notice.upload is upload:
                    problem(notice.text)
            fields = _fields(upload, parts)
            with box("line ends"):
                button("Cancel", dialog.close)
                button("Read", retry, main=True)
        dialog.open()


def _fields(upload: Upload, parts: list[str]) -> dict[str, Any]:
    """The controls that apply to a file of this kind, by the reader's keyword."""
    settings, is_table = upload.settings, upload.role != "model"

    def text(name: str, note: str) -> ui.input:
        return ui.input(READING[name], value=str(settings.get(name, ""))).props(f'{FIELD} hint="{note}"')

    fields: dict[str, Any] = {}
    if upload.part == "variable" and is_table:
        chosen = [name for name in settings.get("variable", "").split(",") if name in parts]
        fields["variable"] = select(READING["matrix"], parts, chosen, multiple=True)
        hint("Several stand side by side, in the order that you pick them.")
    elif upload.part:
        value = settings.get(upload.part)
        fields[upload.part] = select(READING[upload.part], parts, value if value in parts else None)
    else:
        fields["encoding"] = text("encoding", "Such as cp1251")
    if is_table and upload.part is None:
        fields["separator"] = select(READING["separator"], _SEPARATORS, settings.get("separator"))
    if is_table and upload.part != "variable":
        fields["decimal"] = select(READING["decimal"], _DECIMALS, settings.get("decimal"))
        fields["header"] = text("header", "The number of the line with the names; 0 for none")
    if is_table:
        fields["transpose"] = ui.checkbox(READING["transpose"], value=settings.get("transpose", False)).props("dense")
    return fields
