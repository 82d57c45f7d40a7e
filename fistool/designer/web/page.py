"""The frame around the tabs: the menus, undo, and keeping up with the session."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files

from nicegui import events, ui

from fistool.designer.hearing import unheard
from fistool.designer.session import Change, Job, Session, Work
from fistool.designer.shelf import Shelf
from fistool.designer.state import State
from fistool.designer.uploads import Upload
from fistool.designer.web.download_menu import DownloadMenu
from fistool.designer.web.frame import Tab, Then
from fistool.designer.web.messages import Findings, Notices
from fistool.designer.web.opening import Opener
from fistool.designer.web.tabs.data import DataTab
from fistool.designer.web.tabs.inference import InferenceTab
from fistool.designer.web.tabs.rules import RulesTab
from fistool.designer.web.tabs.script import ScriptTab
from fistool.designer.web.tabs.start import StartTab, empty_systems, example_list
from fistool.designer.web.tabs.structure import StructureTab
from fistool.designer.web.tabs.surface import SurfaceTab
from fistool.designer.web.tabs.train import TrainTab
from fistool.designer.web.tabs.variables import VariablesTab
from fistool.designer.web.widgets import AT_ONCE, Form, Live, box, button, icon_button, menu, select
from fistool.errors import FistoolError
from fistool.model import Tree
from fistool.plot.views import BLUE, RED

_TABS: dict[str, type[Tab]] = {
    "Start": StartTab,
    "Data": DataTab,
    "Structure": StructureTab,
    "Train": TrainTab,
    "Variables": VariablesTab,
    "Rules": RulesTab,
    "Inference": InferenceTab,
    "Surface": SurfaceTab,
    "Script": ScriptTab,
}


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


class Page:
    def __init__(self, session: Session, shelf: Shelf) -> None:
        self.session, self.shelf, self.form = session, shelf, Form(session.form)
        self._tab: Tab | None = None
        self._drawn: State | None = None
        #: The job that the page last saw running, and what this page does when its own job is over.
        self._job: Job | None = None
        self._after_job: Then = None
        if self.form.get("tab") is None:
            self.form["tab"] = "Inference" if session.state.system else "Start"
            if session.state.system and shelf.earlier():
                session.tell("note", "An earlier run left work that was not downloaded.", tab="Start")
        ui.add_css(_asset("style.css"))
        ui.add_body_html(f"<script>{_asset('page.js')}</script>")
        ui.colors(primary=BLUE, negative=RED)
        self.dialog, self._opener = ui.dialog().props(AT_ONCE), Opener(self)
        with box("app"):
            self._build_header()
            self._build_tab_bar()
            self._notices = Notices(self)
            with box("body"):
                self._content = box("content main")
            self._findings = Findings(self, self._verdict)
        self.refresh()
        # A page that was closed or reloaded lingers, in case it comes back, and need not be drawn meanwhile.
        ui.timer(0.1, lambda: self.refresh() if self._content.client.has_socket_connection else None)

    def _build_header(self) -> None:
        with box("line bar"):
            ui.label("fistool").classes("brand")
            with menu("New", "add"):
                empty_systems(self)
                ui.separator()
                example_list(self)
            self.pick_file("model", ui.button("Open", icon="folder_open", color=None).props("flat no-caps"))
            self._downloads = DownloadMenu(self)
            self._undo = icon_button("undo", "Undo", partial(self.do, self.session.undo)).classes("repeats")
            self._redo = icon_button("redo", "Redo", partial(self.do, self.session.redo)).classes("repeats")
            self._headline = ui.label().classes("headline")

    def _build_tab_bar(self) -> None:
        with box("line tabs"):
            self._tabs = ui.tabs(value=self.form["tab"], on_change=self._switched).props("no-caps dense align=left")
            with self._tabs:
                for name in _TABS:
                    ui.tab(name)
            self._members = box("members")
            ui.space()
            with box("line job") as self._progress:
                ui.icon("hourglass_top", color="primary", size="20px")
                self._job_label, self._job_text = Live([]), ""
                self._stop = button("Stop", self._ask_to_stop, "stop", main=True)
                self._stop.props("color=negative dense padding='2px 12px'")
            self._verdict = ui.button().props("flat no-caps").classes("verdict")

    def _ask_to_stop(self) -> None:
        self.session.stop()
        self.refresh()

    def pick_file(self, role: str, control: ui.element) -> None:
        """Let a click on the control upload a model, training data or checking data."""
        self._opener.attach(role, control)

    def ask_settings(self, upload: Upload) -> None:
        self._opener.ask_settings(upload)

    async def asks(self, question: str, *answers: str) -> str | None:
        """The answer that the user clicks, or None for Cancel. The last one is the usual one."""
        with self.dialog.clear(), ui.card().classes("card asking"):
            ui.label(question)
            with box("line ends"):
                button("Cancel", self.dialog.close)
                for answer in answers:
                    button(answer, partial(self.dialog.submit, answer), main=answer == answers[-1])
        return await self.dialog

    def do(self, action: Callable[[], object]) -> None:
        """Do something quick, whose failure becomes a notice."""
        if not self.session.job:
            self.session.dismiss()
        with self.session.reporting():
            action()
        self.refresh()

    def act(self, change: Change, then: str | None = None) -> None:
        """Change the state, and if that works go to a tab."""

        def action() -> None:
            self._drawn = None  # a control may show a choice that is refused
            self.session.apply(change)
            self.form["tab"] = then or self.form["tab"]

        self.do(action)

    def start(
        self, title: str, change: Work, can_stop: bool = False, upload: Upload | None = None, then: Then = None
    ) -> None:
        """Change the state slowly, while the page stays alive. `then` runs at the end, whatever came of it."""
        with self.session.reporting():
            self._job, self._after_job = self.session.start(title, change, can_stop, upload), then
        self.refresh()

    def show(self, tab: str | None = None) -> None:
        """Open a tab, or draw the open one again."""
        self.form["tab"], self._drawn = tab or self.form["tab"], None
        self.refresh()

    def _switched(self, event: events.ValueChangeEventArguments) -> None:
        if event.value != self.form["tab"]:
            self.show(event.value)

    def is_current(self) -> bool:
        """Whether the tab shows the session's present state."""
        return self._drawn is self.session.state

    def refresh(self, tab_is_current: bool = False) -> None:
        """Catch up with the session, which a job or another page may have changed."""
        job = self.session.job
        ended, self._job = self._job not in (None, job), job
        if ended:
            then, self._after_job, self._drawn = self._after_job, None, None
            if then:
                then()
        state = self.session.state
        if self._drawn is not state:
            self._drawn = state
            if ended or not tab_is_current:
                self._draw_tab(state)
        self._draw_status(state, job)
        self._notices.refresh()
        self._downloads.refresh()
        if self._tab:
            self._tab.follow_job()

    def _draw_tab(self, state: State) -> None:
        self._tabs.value = name = self.form["tab"]
        self._content.props.update({"role": "tabpanel", "aria-label": name})
        self._tab = (StartTab if _TABS[name].needs_system and state.system is None else _TABS[name])(self)
        with self._members.clear():
            if isinstance(state.system, Tree) and self._tab.shows_member:
                names = dict(enumerate(each.name for each in state.system.systems))
                select("Member", names, self._tab.member, self._choose_member)
        # A tab shows its own warnings, in their place.
        with self._content.clear(), self.session.reporting(), unheard():
            try:
                self._tab.build()
            except FistoolError as error:
                with box("card fill"), box("vacant"):
                    self._tab.complain(error)

    def _choose_member(self, member: int) -> None:
        self.form["member"] = member
        self.show()

    def _draw_status(self, state: State, job: Job | None) -> None:
        """Sends only what has changed, as each update makes the browser go over the whole page."""
        session = self.session
        self._headline.text = state.headline
        if job and self._job_text != (text := str(job)):
            self._job_text = text
            self._job_label.show([text])
        self._progress.visible, self._stop.visible = bool(job), bool(job and job.can_stop and not job.stop.is_set())
        self._undo.enabled, self._redo.enabled = bool(session.past), bool(session.future)
        if (title := f"Undo: {state.action}" if session.past else "Undo") != self._undo.props["title"]:
            self._undo.props["title"] = title
