"""A designer that starts afresh for each line on its input, so that the browser tests share one process and one page.

A line holds a mark and the path of a model, which may be empty. An open page puts the mark in `window.started` once it
shows the fresh work.
"""

import os
import socket
import sys
import threading
from pathlib import Path

import fistool
from fistool.designer.session import Session
from fistool.designer.state import State, tune

FOLDER = Path(os.environ["FISTOOL_WORK_FOLDER"])
os.environ["NICEGUI_STORAGE_PATH"] = str(FOLDER.parent)

from fistool.designer.web import control_tab, server  # noqa: E402 (NiceGUI reads the variable when it is imported)


class PageThatStartsAfresh(server.Page):
    def refresh(self, tab_is_current=False):
        mark = self.session.form.get("mark")
        if is_stale := mark != self.form.get("mark"):
            self.form.__init__(self.session.form)
            self.form["tab"] = "Inference" if self.session.state.system else "Start"
            self._drawn = self._after_job = None
            self._findings._drawer.visible = False  # or it would close a moment later, and move what a test points at
        super().refresh(tab_is_current)
        if is_stale:
            self.dialog.client.run_javascript(f"window.started = {mark}")


def tune_until_stopped(state, freeze, note):
    """Waits for Stop once there is a curve, however slow the browser is."""
    return tune(state, freeze, lambda each: note(each) or (each.evaluations > 500 and session.job.stop.wait()))


def start_afresh(session):
    for line in sys.stdin:
        if job := session.job:
            session.stop()
            job.done.wait()
        mark, _, name = line.strip().partition(" ")
        fresh = Session(State().opened(fistool.read(name), Path(name).name) if name else None)
        fresh.form |= {"mark": mark, "view": "contour"}  # without a graphics card, a surface takes seconds to draw
        vars(session).update(vars(fresh))
        print(flush=True)


if __name__ == "__main__":
    server.Page, control_tab.tune = PageThatStartsAfresh, tune_until_stopped
    session, tokens, listening = Session(), server.Tokens(), socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listening.getsockname()[1]}/?token={tokens.lasting}", flush=True)
    threading.Thread(target=start_afresh, args=[session], daemon=True).start()
    server.serve(session, listening, tokens, FOLDER)
