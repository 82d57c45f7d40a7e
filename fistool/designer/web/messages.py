"""What every tab shows above and below it: notices, typed rules that are waiting, and findings."""

import asyncio
from functools import partial

from nicegui import ui

import fistool
from fistool.designer.session import Notice
from fistool.designer.state import State
from fistool.designer.web.frame import PageFrame
from fistool.designer.web.widgets import box, button, hint, icon_button
from fistool.errors import excerpt
from fistool.model import System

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

    def __init__(self, page: PageFrame, verdict: ui.button) -> None:
        self._page, self._verdict, self._drawer = page, verdict.on_click(self._toggle), box("findings card")
        self._verdict.visible = self._drawer.visible = False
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
        self._verdict.visible, self._drawer.visible = bool(system), bool(system and self._page.form.get("findings"))
        self._verdict.text = f"Findings: {len(findings):,}" if findings else "No findings"
        self._verdict.props("icon=warning_amber color=deep-orange-9" if serious else "icon=check color=green-8")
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
