"""The page around the tabs: the menus, undo, the notices and the findings.

To add a tab, write a subclass of `Tab` and give it a row in `TABS`.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from importlib.resources import files

from nicegui import events, ui

import fistool
from fistool.designer.autosave import Autosave
from fistool.designer.data import Upload
from fistool.designer.session import Change, Job, Notice, Session, Work, ignoring_warnings
from fistool.designer.state import State
from fistool.designer.web import PageFrame, Tab, Then, first_tab
from fistool.designer.web.control_tab import ControlTab
from fistool.designer.web.data_tabs import DataTab, StartTab, StructureTab, empty_systems, example_list
from fistool.designer.web.dialogs import DownloadMenu, Opener
from fistool.designer.web.output_tabs import InferenceTab, ScriptTab, SurfaceTab
from fistool.designer.web.rules_tab import RulesTab
from fistool.designer.web.train_tab import TrainTab
from fistool.designer.web.variables_tab import VariablesTab
from fistool.designer.web.widgets import AT_ONCE, Form, Live, box, button, hint, icon_button, menu, select
from fistool.errors import FistoolError, excerpt
from fistool.model import System, Tree
from fistool.plot.views import BLUE, RED

#: The tabs by their titles, in the order in which the page shows them.
TABS: dict[str, type[Tab]] = {
    "Start": StartTab,
    "Data": DataTab,
    "Structure": StructureTab,
    "Train": TrainTab,
    "Variables": VariablesTab,
    "Rules": RulesTab,
    "Inference": InferenceTab,
    "Surface": SurfaceTab,
    "Control": ControlTab,
    "Script": ScriptTab,
}

_MOST_FINDINGS = 100
_SMALL = "dense flat"


class Notices:
    def __init__(self, page: PageFrame) -> None:
        self._page, self._area = page, box("notices")
        self._drawn: object = None

    def refresh(self) -> None:
        session, tab = self._page.session, self._page.form["tab"]
        notices, state = session.notices, session.state
        # The rule editor says so itself, where a banner would come and go under the user's typing.
        own = min(self._page.form.get("member", 0), len(state.system.systems) - 1) if state.system else None
        drafts = {at: note for at, note in state.draft_notes().items() if tab != "Rules" or at != own}
        if self._drawn == (shown := (notices, drafts, tab)):
            return
        self._drawn = shown
        with self._area.clear():
            for member, note in drafts.items():
                with box("line notice warning draft").props("role=alert"):
                    ui.label(f"{note}, so the system still has the rules from before.").classes("grow")
                    button("Show them", partial(self._show_draft, member)).props(_SMALL)
                    discard = partial(State.without_draft, member=member)
                    button("Discard", partial(self._page.act, discard)).props(_SMALL)
            for notice in notices:
                self._draw(notice, tab)

    def _show_draft(self, member: int) -> None:
        self._page.form["member"] = member
        self._page.show("Rules")

    def _draw(self, notice: Notice, tab: str) -> None:
        page = self._page
        with box(f"line notice {notice.kind}").props("role=alert"):
            ui.label(notice.text).classes("grow")
            if notice.upload:
                button("How to read it…", partial(page.ask_settings, notice.upload)).props(_SMALL)
            elif notice.tab and notice.tab != tab:
                button(f"Go to {notice.tab}", partial(page.show, notice.tab)).props(_SMALL)
            if notice.kind == "change":
                button("Undo that", partial(page.do, page.session.undo)).props(_SMALL)
            icon_button("close", "Dismiss", partial(page.session.dismiss, notice))


class Findings:
    """What `check` finds, in a drawer below the tab."""

    def __init__(self, page: PageFrame, summary: ui.button) -> None:
        self._page, self._summary, self._drawer = page, summary.on_click(self._toggle), box("findings card")
        self._summary.visible = self._drawer.visible = False
        self._seen: System | None = None
        self._checked: System | None = None
        ui.timer(0.3, self._check)

    def _toggle(self) -> None:
        self._drawer.visible = self._page.form["findings"] = not self._drawer.visible

    async def _check(self) -> None:
        system = self._page.session.state.system
        has_settled, self._seen = system is self._seen, system  # a check would slow a drag down
        if system is self._checked or not has_settled:
            return
        self._checked = system
        findings = await asyncio.to_thread(system.derived, fistool.check) if system else []
        if self._drawer.is_deleted:
            return
        serious = any(finding.severity in ("error", "warning") for finding in findings)
        self._summary.visible, self._drawer.visible = bool(system), bool(system and self._page.form.get("findings"))
        self._summary.text = f"Findings: {len(findings):,}" if findings else "No findings"
        self._summary.props("icon=warning_amber color=deep-orange-9" if serious else "icon=check color=green-8")
        with self._drawer.clear():
            for finding in findings[:_MOST_FINDINGS]:
                with box(f"line notice {finding.severity}"):
                    hint(f"{finding.severity}: {finding.kind}").classes("kind")
                    member = "" if finding.member is None else f"In {excerpt(finding.member)}: "
                    ui.label(member + finding.message).classes("grow")
            if not findings:
                hint("No gaps, dead rules or conflicts were found.")
            elif len(findings) > _MOST_FINDINGS:
                hint(f"These are the first {_MOST_FINDINGS}.")


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


class Page:
    def __init__(self, session: Session, autosave: Autosave) -> None:
        self.session, self.autosave, self.form = session, autosave, Form(session.form)
        self._tab: Tab | None = None
        self._drawn: State | None = None
        #: The job that the page last saw running, and what this page does when its own job is over.
        self._job: Job | None = None
        self._after_job: Then = None
        if self.form.get("tab") is None:
            self.form["tab"] = first_tab(session.state) if session.state.system else "Start"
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
            self._findings = Findings(self, self._summary)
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
                for name in TABS:
                    ui.tab(name)
            self._members = box("members")
            ui.space()
            with box("line job") as self._progress:
                ui.icon("hourglass_top", color="primary", size="20px")
                self._job_label, self._job_text = Live([]), ""
                self._stop = button("Stop", self._ask_to_stop, "stop", main=True)
                self._stop.props("color=negative dense padding='2px 12px'")
            self._summary = ui.button().props("flat no-caps").classes("summary")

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
            ui.label(question).classes("question")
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
            for notice in self.session.notices:
                if notice.kind == "error" and notice.tab != event.value:  # it was about the tab that is left
                    self.session.dismiss(notice)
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
        self._tab = (StartTab if TABS[name].needs_system and state.system is None else TABS[name])(self)
        with self._members.clear():
            if isinstance(state.system, Tree) and self._tab.shows_member:
                names = dict(enumerate(each.name for each in state.system.systems))
                select("Member", names, self._tab.member, self._choose_member)
        # A tab shows its own warnings, in their place.
        with self._content.clear(), self.session.reporting(), ignoring_warnings():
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
