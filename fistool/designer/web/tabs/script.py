"""The Script tab."""

from nicegui import ui

from fistool.designer import downloads
from fistool.designer.web.frame import Tab
from fistool.designer.web.widgets import card, hint

_MOST_CHARACTERS = 100_000


class ScriptTab(Tab):
    def build(self) -> None:
        text = downloads.script(self.session.state)
        with card("The steps so far, in Python", "fill"):
            ui.label(text[:_MOST_CHARACTERS]).classes("script scrolls")
            if len(text) > _MOST_CHARACTERS:
                hint("This is the start. Download has all of it.")
