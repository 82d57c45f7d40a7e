"""Uploading a file, and the dialog that settles how to read it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nicegui import background_tasks, events, ui

from fistool.designer.uploads import Upload
from fistool.designer.web.frame import PageFrame
from fistool.designer.web.widgets import FIELD, box, button, hint, problem, select
from fistool.designer.wording import READING
from fistool.errors import FistoolError
from fistool.limits import MAX_UPLOAD_BYTES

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
