"""Serving a session on a socket."""

import socket
import sys
import threading
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from nicegui import app, ui

from fistool.designer.hearing import routing_warnings
from fistool.designer.session import Session
from fistool.designer.shelf import Shelf
from fistool.designer.web.guard import Tokens, guarded
from fistool.designer.web.page import Page

#: Seconds between two looks for unsaved work, and that Ctrl-C waits for a training to give its best system.
_KEEP_EVERY, _LAST_EPOCH = 1, 20
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="none" stroke-width="3.5">'
    '<path d="M1 28 11 5 21 28" stroke="#2563b0"/><path d="M11 28 21 5 31 28" stroke="#e07b1a"/></svg>'
)


def serve(session: Session, listening: socket.socket, tokens: Tokens, folder: Path) -> None:
    """Runs until Ctrl-C. Unsaved work is kept in the folder."""
    shelf, closing = Shelf(folder, session), threading.Event()

    @ui.page("/", response_timeout=60)
    def index() -> None:
        Page(session, shelf)

    def keep() -> None:
        while not closing.wait(_KEEP_EVERY):
            shelf.keep()

    def close() -> None:
        closing.set()
        shelf.keep()
        if (job := session.job) and job.can_stop:
            session.stop()
            job.done.wait(_LAST_EPOCH)
        if not shelf.keep():
            print(f"Some work was not downloaded, and could not be kept in {folder}.", file=sys.stderr)
        elif session.is_unsaved(session.state):
            print("Some work was not downloaded. The next `fistool designer` offers it.", file=sys.stderr)

    app.on_shutdown(close)
    site = FastAPI(openapi_url=None)
    # Tailwind would scan the page after every change, which slows the rule viewer.
    ui.run_with(
        site,
        title="fistool designer",
        favicon=_ICON,
        tailwind=False,
        reconnect_timeout=30,
        gzip_middleware_factory=None,
    )
    config = uvicorn.Config(
        guarded(site, tokens),
        log_level="warning",
        ws="wsproto",
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=1,
    )
    sys.setswitchinterval(0.0005)  # or each read and write of the page waits 5 ms for a thread that trains
    with routing_warnings():
        threading.Thread(target=keep, daemon=True).start()
        uvicorn.Server(config).run([listening])
