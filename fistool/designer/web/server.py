"""The server, and who may talk to it: a browser on this machine that has the token, from the designer's own page."""

import re
import secrets
import socket
import sys
import threading
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from nicegui import app, ui
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from fistool.designer.autosave import Autosave
from fistool.designer.session import Session, routing_warnings
from fistool.designer.web.page import Page
from fistool.limits import MAX_UPLOAD_BYTES

_FORM_BYTES = 2**16  # what a browser wraps around a file

# Any port, so that an SSH tunnel works. A page that rebinds its own name to 127.0.0.1 still sends that name.
_is_loopback = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE).fullmatch

# NiceGUI needs inline scripts and eval. This still keeps the page off the network and out of other pages' frames.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'; form-action 'none'"


def _refusal(headers: Headers) -> tuple[int, str] | None:
    host, length = headers.get("host", ""), headers.get("content-length", "0")
    if not _is_loopback(host):
        return 403, "The designer answers only as localhost or 127.0.0.1."
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_link = headers.get("sec-fetch-dest") == "document"
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (is_foreign and not is_link):
        return 403, "The designer answers only its own page."
    if "transfer-encoding" in headers or not length.isdecimal():
        return 411, "A request must state its length."
    if int(length) > MAX_UPLOAD_BYTES + _FORM_BYTES:
        return 413, f"The limit for a file is {MAX_UPLOAD_BYTES // 2**20} MB."
    return None


class Tokens:
    """Any account on the machine can reach the port, and only the one that started the designer has these."""

    def __init__(self) -> None:
        self.lasting = secrets.token_hex(24)
        self._single: list[str] = []

    def for_one_visit(self) -> str:
        """A token that works once, for the command that starts a browser, whose arguments other accounts can see."""
        self._single.append(token := secrets.token_hex(24))
        return token

    def admits(self, given: str) -> bool:
        for token in self._single:
            if secrets.compare_digest(token.encode(), given.encode()):
                self._single.remove(token)
                return True
        return secrets.compare_digest(self.lasting.encode(), given.encode())


def guarded(app: ASGIApp, tokens: Tokens) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        request = HTTPConnection(scope)
        cookie = f"fistool-{scope['server'][1]}"  # a browser shares its cookies among the ports of a host
        refusal = _refusal(request.headers)
        is_new = not refusal and tokens.admits(request.query_params.get("token", ""))
        if not (refusal or is_new or tokens.admits(request.cookies.get(cookie, ""))):
            refusal = 403, "Open the address that `fistool designer` printed, with its token."

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({"content-security-policy": _POLICY, "referrer-policy": "same-origin"})
                if is_new:
                    headers.append("set-cookie", f"{cookie}={tokens.lasting}; HttpOnly; Path=/; SameSite=Strict")
            await send(message)

        if refusal:
            status, reason = refusal
            answer = PlainTextResponse(reason, status) if scope["type"] == "http" else WebSocketClose()
            await answer(scope, receive, send)
        else:
            await app(scope, receive, send_with_policy)

    return serve


#: Seconds between two autosaves, and that Ctrl-C waits for a training to give its best system.
_KEEP_EVERY, _LAST_EPOCH = 1, 20
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="none" stroke-width="3.5">'
    '<path d="M1 28 11 5 21 28" stroke="#2563b0"/><path d="M11 28 21 5 31 28" stroke="#e07b1a"/></svg>'
)


def serve(session: Session, listening: socket.socket, tokens: Tokens, folder: Path) -> None:
    """Runs until Ctrl-C. The autosave writes to the folder."""
    autosave, closing = Autosave(folder, session), threading.Event()

    @ui.page("/", response_timeout=60)
    def index() -> None:
        Page(session, autosave)

    def keep() -> None:
        while not closing.wait(_KEEP_EVERY):
            autosave.save()

    def close() -> None:
        closing.set()
        autosave.save()
        if (job := session.job) and job.can_stop:
            session.stop()
            job.done.wait(_LAST_EPOCH)
        if not autosave.save():
            print(f"Some work could not be kept in {folder}.", file=sys.stderr)
        elif session.edited_work:
            print("Your work is kept. The next `fistool designer` lists it under Start.", file=sys.stderr)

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
