"""The dialogs through which files come and go: the Download menu, and uploading with its settings."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from nicegui import background_tasks, events, ui

from fistool.designer import downloads
from fistool.designer.data import Upload
from fistool.designer.session import READING, worded
from fistool.designer.state import State
from fistool.designer.web import PageFrame
from fistool.designer.web.widgets import FIELD, box, button, hint, menu, problem, select
from fistool.errors import FistoolError
from fistool.formats.files import FORMATS
from fistool.limits import MAX_UPLOAD_BYTES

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

    @property
    def _is_in_sight(self) -> bool:
        """A page that was closed or reloaded lingers on the server for a while."""
        return not self._menu.is_deleted and self._menu.client.has_socket_connection

    def refresh(self) -> None:
        session = self._page.session
        if session.waiting_download and self._is_in_sight:
            (kind, options), session.waiting_download = session.waiting_download, None
            background_tasks.create(self._save(session.state, kind, options))
        system, job = session.state.system, session.job
        kinds = downloads.kinds(system, bool(session.state.controller)) if system else {}
        if job and job.can_stop and not system:  # the first system is on its way
            kinds = {".fis": f"{FORMATS['.fis'].label} (.fis)"}
        if self._drawn == kinds:
            return
        self._drawn, self._menu.props["disable"] = kinds, not kinds
        with self._menu.clear():
            for kind, title in kinds.items():
                ui.item(title, on_click=partial(self._download, kind))
            ui.item("Lookup table (.c, .csv)…", on_click=self._ask_for_table)

    async def _download(self, kind: str, **options: Any) -> None:
        """While a job runs, the user chooses the system, so that the file never holds an older one than expected."""
        page, session = self._page, self._page.session
        job, before = session.job, session.state
        if job and job.can_stop and not job.stop.is_set():
            answers = [_BEFORE, _RESULT, _BEST] if before.system else [_RESULT, _BEST]
            answer = await page.asks(f"{job.title} is still running. Which system do you want?", *answers)
            if answer is None:
                return
            if answer == _BEFORE:
                return await self._save(before, kind, options)
            if answer == _BEST:
                job.stop.set()
            else:
                session.tell("busy", "The download starts when it ends. Stop ends it now, with the best system so far.")
        if job:
            await asyncio.to_thread(job.done.wait)
            if job.has_failed:
                return
        if self._is_in_sight:
            await self._save(session.state, kind, options)
        else:
            session.waiting_download = kind, options

    async def _save(self, state: State, kind: str, options: dict[str, Any]) -> None:
        """Hand the file to the browser, once the user has read whatever sets it apart from the system on the page."""
        page, session = self._page, self._page.session
        if not session.job:
            session.dismiss()
        with session.reporting():
            file = await asyncio.to_thread(downloads.download, state, kind, **options)
            drafts = [f"{note}, so the file has the rules from before." for note in state.draft_notes().values()]
            notes = [note[0].upper() + note[1:].removesuffix(".") + "." for note in (*drafts, *file.notes)]
            if notes and not await page.asks("\n\n".join(notes), f"Download {file.name}"):
                return
            with page.dialog:  # the menu's item may be gone by now
                ui.download.content(file.content, file.name)

    def _ask_for_table(self) -> None:
        page, form = self._page, self._page.form

        async def make() -> None:
            try:
                tolerance = form.entered("lookup.tolerance")
                size = form.options("lookup.table") if tolerance is None else {"tolerance": f"{tolerance}%"}
                if not size:
                    raise FistoolError("Give the points per input, or the worst error.")
                options = size | form.options("lookup.no_rule")
            except FistoolError as error:
                fault.text = worded(error)
                return
            page.dialog.close()
            suffix, precision = _TABLES[form["lookup.kind"]]
            await self._download(suffix, precision=precision, **options)

        with page.dialog.clear(), ui.card().classes("card asking"):
            ui.label("Lookup table").classes("title")
            form.choice("lookup.kind", "Kind", {name: name for name in _TABLES})
            form.entry("lookup.table", 17, "One number for all, or one each: 17 9", several=True)
            form.entry("lookup.tolerance", "", "In per cent of the range. It then chooses the points")
            form.entry("lookup.no_rule", "", "Empty: as the system answers")
            fault = problem()
            with box("line ends"):
                button("Cancel", page.dialog.close)
                button("Make the table", make, main=True)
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
            elif page.session.state.controller:
                page.form["tab"] = "Control"
            elif page.form["tab"] == "Start":
                page.form["tab"] = "Inference"

        page.start("Reading", lambda state, _: state.received(upload), upload=upload, then=afterwards)

    def ask_settings(self, upload: Upload) -> None:
        background_tasks.create(self._ask(upload))

    async def _ask(self, upload: Upload) -> None:
        def retry() -> None:
            settings = _settings(fields)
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


def _settings(fields: dict[str, Any]) -> dict[str, Any]:
    """The reader's keywords for the fields that are filled in."""
    settings = {}
    for name, field in fields.items():
        value = field.value.strip() if isinstance(field, ui.input) else field.value
        if not value:
            continue
        if name == "values":
            value = [line.rstrip("; ") for line in value.splitlines() if line.strip()]
        elif name == "header" and value.isdecimal():
            value = int(value)
        elif isinstance(value, list):
            value = ",".join(value)
        settings[name] = value
    return settings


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
    if upload.is_script:
        fields["values"] = ui.textarea(READING["values"], value="\n".join(settings.get("values", ())))
        fields["values"].props(f"{FIELD} rows=3").props["hint"] = "One a line, as in MATLAB: gains = [1 0.5]"
    if is_table and upload.part is None:
        fields["separator"] = select(READING["separator"], _SEPARATORS, settings.get("separator"))
    if is_table and upload.part != "variable":
        fields["decimal"] = select(READING["decimal"], _DECIMALS, settings.get("decimal"))
        fields["header"] = text("header", "The number of the line with the names; 0 for none")
    if is_table:
        fields["transpose"] = ui.checkbox(READING["transpose"], value=settings.get("transpose", False)).props("dense")
    return fields
