"""The designer's page and its server. This module has the base class of the tabs, and what they may ask of the page."""

from collections.abc import Callable, Hashable
from typing import Protocol

from nicegui import ui

from fistool.designer.autosave import Autosave
from fistool.designer.data import Upload
from fistool.designer.edits import Edit
from fistool.designer.session import Change, Session, Work, tab_for, worded
from fistool.designer.state import NotYet, State
from fistool.designer.web.widgets import Form, box, button, hint, problem
from fistool.errors import FistoolError
from fistool.model import FIS, System

Then = Callable[[], object] | None


def first_tab(state: State) -> str:
    """Where work that has just been opened is shown."""
    return "Control" if state.controller or not state.system else "Inference"


class PageFrame(Protocol):
    """`Page` documents these. It imports the tabs, which therefore cannot import it."""

    session: Session
    autosave: Autosave
    form: Form
    dialog: ui.dialog

    def do(self, action: Callable[[], object]) -> None: ...
    def act(self, change: Change, then: str | None = None) -> None: ...
    def start(
        self, title: str, change: Work, can_stop: bool = False, upload: Upload | None = None, then: Then = None
    ) -> None: ...
    def show(self, tab: str | None = None) -> None: ...
    def refresh(self, tab_is_current: bool = False) -> None: ...
    def is_current(self) -> bool: ...
    def pick_file(self, role: str, control: ui.element) -> None: ...
    def ask_settings(self, upload: Upload) -> None: ...
    async def asks(self, question: str, *answers: str) -> str | None: ...


class Tab:
    """A tab is built anew whenever the state changes, unless it made the change and has shown it by itself."""

    needs_system = True
    #: Whether it shows one member of a tree at a time.
    shows_member = False

    def __init__(self, page: PageFrame) -> None:
        self.page, self.session, self.form = page, page.session, page.form

    def build(self) -> None:
        """Draw the tab. If it raises, the page shows the error in the tab's place."""
        raise NotImplementedError

    def follow_job(self) -> None:
        """Called often, for a tab that shows progress."""

    @property
    def system(self) -> System:
        return self.session.state.require_system()

    @property
    def member(self) -> int:
        return min(self.form.get("member", 0), len(self.system.systems) - 1)

    @property
    def fis(self) -> FIS:
        """The system, or the chosen member of the tree."""
        return self.system.systems[self.member]

    def edit(self, action: str, make: Callable[[FIS], Edit]) -> None:
        """An edit by a click, after which the tab is built anew."""
        self.page.act(self._editing(action, make))

    def edit_in_place(self, action: str, make: Callable[[FIS], Edit], gesture: Hashable = None) -> None:
        """An edit whose effect, or whose error, the tab shows by itself."""
        self.session.apply(self._editing(action, make), gesture)
        self.page.refresh(tab_is_current=True)

    def _editing(self, action: str, make: Callable[[FIS], Edit]) -> Change:
        is_current = self.page.is_current()

        def change(state: State) -> State:
            if not is_current:
                raise FistoolError("The system had just changed, so that edit was not made. Look again, and repeat it.")
            return state.edited(action, self.member, make)

        return change

    def complain(self, error: Exception) -> None:
        """Show why something cannot be done, and the way to the control that would help."""
        text, tab = worded(error), tab_for(error)
        with box("complaint"):
            (hint if isinstance(error, NotYet) else problem)(text)
            if tab and tab != self.form["tab"]:
                button(f"Go to {tab}", lambda: self.page.show(tab)).props("dense flat")
