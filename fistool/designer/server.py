"""Serving a session on a socket."""

import socket
import sys
import warnings
from typing import Any

import uvicorn
from fastapi import FastAPI
from nicegui import ui

from fistool.designer.guard import guarded
from fistool.designer.page import Page
from fistool.designer.session import Session, listener
from fistool.errors import FistoolWarning

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="none" stroke-width="3.5">'
    '<path d="M1 28 11 5 21 28" stroke="#2563b0"/><path d="M11 28 21 5 31 28" stroke="#e07b1a"/></svg>'
)


def _hear(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    if (session := listener.get()) and issubclass(category, FistoolWarning):
        session.tell("warning", message)


def serve(session: Session, listening: socket.socket) -> None:
    """Runs until Ctrl-C."""

    @ui.page("/", response_timeout=60)
    def index() -> None:
        Page(session)

    app = FastAPI(openapi_url=None)
    # Tailwind would scan the page after every change, which slows the rule viewer.
    ui.run_with(
        app, title="fistool designer", favicon=_ICON, tailwind=False, reconnect_timeout=30, gzip_middleware_factory=None
    )
    config = uvicorn.Config(
        guarded(app), log_level="warning", ws="wsproto", ws_per_message_deflate=False, timeout_graceful_shutdown=1
    )
    sys.setswitchinterval(0.0005)  # or each read and write of the page waits 5 ms for a thread that trains
    with warnings.catch_warnings():
        warnings.simplefilter("always", FistoolWarning)
        warnings.showwarning = _hear
        uvicorn.Server(config).run([listening])
