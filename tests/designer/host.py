"""A designer that starts afresh for each line on its input, so that the browser tests can share one process.

A line holds the path of a model, or nothing.
"""

import os
import socket
import sys
import threading
from pathlib import Path

import fistool
from fistool.designer.session import Session
from fistool.designer.state import State
from fistool.designer.web.guard import Tokens


def start_afresh(session):
    for line in sys.stdin:
        if job := session.job:
            session.stop()
            job.done.wait()
        path = Path(line.strip())
        Session.__init__(session, State().opened(fistool.read(path), path.name) if line.strip() else None)
        session.form["view"] = "contour"  # without a graphics card, a surface takes seconds to draw
        print(flush=True)


if __name__ == "__main__":
    folder = Path(os.environ["FISTOOL_WORK_FOLDER"])
    os.environ["NICEGUI_STORAGE_PATH"] = str(folder.parent)
    from fistool.designer.web.server import serve

    session, tokens, listening = Session(), Tokens(), socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listening.getsockname()[1]}/?token={tokens.lasting}", flush=True)
    threading.Thread(target=start_afresh, args=[session], daemon=True).start()
    serve(session, listening, tokens, folder)
