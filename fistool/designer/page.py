"""The frame around the tabs: menus, undo, notices and findings."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.resources import files
from typing import Any

from nicegui import events, ui

import fistool
from fistool.designer import downloads, examples
from fistool.designer.data import Upload
from fistool.designer.session import Session, State
from fistool.designer.tab_data import DataTab
from fistool.designer.tab_output import InferenceTab, SurfaceTab
from fistool.designer.tab_rules import RulesTab
from fistool.designer.tab_training import StructureTab, TrainTab
from fistool.designer.tab_variables import VariablesTab
from fistool.designer.widgets import FIELD, Tab, box, button, card, hint, icon_button
from fistool.limits import MAX_UPLOAD_BYTES
from fistool.model import FIS
from fistool.model.display import headline
from fistool.plot.drawing import BLUE, RED

_MOST_FINDINGS = 100
# A text field keeps Ctrl-Z for its own undo.
_SHORTCUTS = """<script>addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && /^[zy]$/i.test(event.key) && !event.target.closest("input, .cm-editor"))
    document.querySelector(`[aria-label=${event.shiftKey || event.key == "y" ? "Redo" : "Undo"}]`).click();
});</script>"""
_MODEL_SETTINGS = {"variable": "Which system of a MAT-file", "encoding": "Such as cp1251"}
_TABLE_SETTINGS = {
    "sheet": "Of a workbook, by name or number",
    "variable": "The matrix in a MAT-file; X,y joins several",
    "header": "The line with the names; 0 for none",
    "separator": "A sign, tab or space",
    "decimal": ". or ,",
    "encoding": "Such as cp1251",
    "transpose": "yes, if each column is a sample",
}


class ScriptTab(Tab):
    def build(self) -> None:
        with card("The steps so far, in Python", "fill"):
            ui.label(downloads.script(self.session)).classes("script scrolls")


_TABS: dict[str, type[Tab]] = {
    "Data": DataTab,
    "Structure": StructureTab,
    "Train": TrainTab,
    "Variables": VariablesTab,
    "Rules": RulesTab,
    "Inference": InferenceTab,
    "Surface": SurfaceTab,
    "Script": ScriptTab,
}


class Page:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._tab: Tab | None = None
        self._drawn: State | None = None
        self._status: object = None
        self._checked: FIS | None = None
        ui.add_css(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
        ui.colors(primary=BLUE, negative=RED)
        self._uploads = {role: self._uploader(role) for role in ("model", "training", "checking")}
        self._dialog = ui.dialog()
        with box("app"):
            self._build_header()
            self._build_tab_bar()
            self._notices = box("notices")
            with box("body"):
                self._content = box("content")
                self._findings = box("findings card")
                self._findings.visible = session.form.get("findings", False)
        self.refresh()
        ui.add_body_html(_SHORTCUTS)
        # A page that was closed or reloaded lingers, in case it comes back, and need not be drawn meanwhile.
        ui.timer(0.1, lambda: self.refresh() if self._content.client.has_socket_connection else None)
        ui.timer(0.4, self._check)

    def _build_header(self) -> None:
        session = self.session
        with box("line bar"):
            ui.label("fistool").classes("brand")
            with self._menu("New", "add"):
                self._starts()
            self.pick_file("model", ui.button("Open", icon="folder_open", color=None).props("flat no-caps"))
            with self._menu("Download", "download") as self._download_menu:
                for kind, title in downloads.KINDS.items():
                    ui.item(title, on_click=partial(self._download, kind))
            self._undo = icon_button("undo", "Undo", lambda: self.act(session.undo))
            self._redo = icon_button("redo", "Redo", lambda: self.act(session.redo))
            self._headline = ui.label().classes("headline")

    def _build_tab_bar(self) -> None:
        form = self.session.form
        form.setdefault("tab", "Inference" if self.session.state.fis else "Data")
        with box("line tabs"):
            with ui.tabs(value=form["tab"], on_change=self._switched).props("no-caps dense align=left") as self._tabs:
                for name in _TABS:
                    ui.tab(name)
            ui.space()
            with box("line job") as self._progress:
                ui.spinner()
                self._job = ui.label()
                self._stop = button("Stop", self.session.stop, "stop", main=True)
                self._stop.props("color=negative dense padding='2px 12px'")
            self._verdict = ui.button(on_click=self._toggle_findings).props("flat no-caps").classes("verdict")

    @staticmethod
    def _menu(text: str, icon: str) -> ui.element:
        # NiceGUI's own echoes "open" from the server, which on a busy machine opens a closed menu again.
        return ui.element("q-btn-dropdown").props(f"label={text} icon={icon} auto-close flat no-caps")

    def _starts(self) -> None:
        for kind in ("mamdani", "sugeno"):
            ui.item(f"Empty {kind.capitalize()} system", on_click=partial(self._begin, self.session.new, kind))
        ui.separator()
        for name, title in examples.TITLES.items():
            ui.item(title, on_click=partial(self._begin, self.session.example, name))

    def _begin(self, action: Callable[[str], None], name: str) -> None:
        before = self.session.state
        self.act(partial(action, name))
        if (state := self.session.state) is not before:
            self.show("Data" if state.fis is before.fis else "Inference" if self.session.fis.rules else "Variables")

    def _uploader(self, role: str) -> ui.upload:
        async def received(event: events.UploadEventArguments) -> None:
            upload = Upload(role, event.file.name, await event.file.read())
            control.reset()
            self._read(upload)

        def refused() -> None:
            self.session.tell("error", f"That file is past the limit of {MAX_UPLOAD_BYTES // 2**20} MB.")

        control = ui.upload(on_upload=received, on_rejected=refused, auto_upload=True, max_file_size=MAX_UPLOAD_BYTES)
        return control.classes(f"hidden upload-{role}")

    def _read(self, upload: Upload) -> None:
        def read() -> None:
            before = self.session.state
            self.session.receive(upload)
            if upload.role == "model" and before.fis is None and self.session.state.fis and not before.training:
                self.session.form["tab"] = "Inference"

        self.start("Reading", read)

    def pick_file(self, role: str, control: ui.element) -> None:
        # A browser opens its file chooser only from the click itself, not after a trip to the server.
        control.on("click", js_handler=f"() => runMethod({self._uploads[role].id}, 'pickFiles', [])")

    def ask_settings(self, upload: Upload) -> None:
        """Read a file again, with what settles an ambiguous one."""

        def retry() -> None:
            texts = {name: field.value.strip() for name, field in fields.items() if field.value.strip()}
            settings: dict[str, Any] = {
                name: int(text) if name == "header" and text.isdecimal() else text for name, text in texts.items()
            }
            if "transpose" in settings:
                settings["transpose"] = texts["transpose"].lower() not in ("no", "n", "false", "0")
            self._dialog.close()
            self._read(replace(upload, settings=settings))

        with self._dialog.clear(), ui.card().classes("card side"):
            ui.label(f"How to read {upload.name}").classes("title")
            fields = {
                name: ui.input(name, value=str(upload.settings.get(name, ""))).props(f'{FIELD} hint="{note}"')
                for name, note in (_MODEL_SETTINGS if upload.role == "model" else _TABLE_SETTINGS).items()
            }
            button("Read again", retry, main=True)
        self._dialog.open()

    def _download(self, kind: str) -> None:
        with self.session.reporting():
            name, content = downloads.download(self.session, kind)
            ui.download.content(content, name)

    def act(self, action: Callable[[], object]) -> None:
        """Do something quick."""
        with self.session.reporting():
            self.session.require_idle()
            action()
        self.refresh()

    def start(self, title: str, action: Callable[[], object], can_stop: bool = False) -> None:
        """Do something slow, while the page stays alive."""
        with self.session.reporting():
            self.session.start(title, action, can_stop)
        self.refresh()

    def show(self, tab: str) -> None:
        """Open a tab, or draw the open one again."""
        self.session.form["tab"], self._drawn = tab, None
        self.refresh()

    def _switched(self, event: events.ValueChangeEventArguments) -> None:
        if event.value != self.session.form["tab"]:
            self.show(event.value)

    def refresh(self, tab_is_current: bool = False) -> None:
        """Catch up with the session, which a job or another page may have changed."""
        session = self.session
        job, state, notices = session.job, session.state, session.notices
        if tab_is_current:
            self._drawn = state
        if self._drawn is not state or self._tabs.value != session.form["tab"]:
            self._drawn = state
            self._draw_tab(state)
        if self._status != (state, job, notices):
            self._status = state, job, notices
            self._draw_status(state)
        if job:
            self._job.text = job.title + (f": epoch {len(job.epochs):,}" if job.epochs else "…")
        if self._tab:
            self._tab.follow_job()

    def _draw_tab(self, state: State) -> None:
        self._tabs.value = name = self.session.form["tab"]
        self._content.props.update({"role": "tabpanel", "aria-label": name})
        self._tab = None if _TABS[name].needs_system and state.fis is None else _TABS[name](self)
        with self._content.clear():
            if self._tab:
                return self._tab.build()
            with card("There is no system yet", "welcome"):
                hint(
                    "Open a .fis or MAT-file, generate a system from data under Structure, or start from one of these."
                )
                self.pick_file("model", button("Open a file", icon="folder_open", main=True))
                with ui.list():
                    self._starts()

    def _draw_status(self, state: State) -> None:
        session = self.session
        self._headline.text = headline(state.fis) if state.fis else ""
        self._download_menu.props["disable"], self._verdict.visible = state.fis is None, state.fis is not None
        self._undo.enabled, self._redo.enabled = bool(session.past), bool(session.future)
        self._undo.props["title"] = f"Undo: {state.action}" if session.past else "Undo"
        self._progress.visible, self._stop.visible = bool(job := session.job), bool(job and job.can_stop)
        with self._notices.clear():
            for notice in session.notices:
                with box(f"line notice {notice.kind}").props("role=alert"):
                    ui.label(notice.text).classes("grow")
                    if notice.upload:
                        button("How to read it…", partial(self.ask_settings, notice.upload)).props("dense flat")
                    icon_button("close", "Dismiss", lambda: setattr(session, "notices", ()))

    def _toggle_findings(self) -> None:
        self._findings.visible = self.session.form["findings"] = not self._findings.visible

    async def _check(self) -> None:
        fis = self.session.state.fis
        if fis is self._checked:
            return
        self._checked = fis
        findings: Any = await asyncio.to_thread(fis.derived, fistool.check) if fis else []
        if self._findings.is_deleted:
            return
        serious = [finding for finding in findings if finding.severity in ("error", "warning")]
        self._verdict.text = f"Findings: {len(findings):,}" if findings else "No findings"
        self._verdict.props(
            f"icon={'warning_amber' if serious else 'check'} color={'deep-orange-9' if serious else 'green-8'}"
        )
        with self._findings.clear():
            ui.label("Findings").classes("title")
            for finding in findings[:_MOST_FINDINGS]:
                with box(f"notice {finding.severity}"):
                    hint(f"{finding.severity}: {finding.kind}")
                    ui.label(finding.message)
            if not 0 < len(findings) <= _MOST_FINDINGS:
                hint("`fistool check` lists the rest." if findings else "No gaps, dead rules or conflicts were found.")
