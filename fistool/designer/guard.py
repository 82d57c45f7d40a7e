"""Who may talk to the designer: a browser on this machine, from the designer's own page."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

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


def guarded(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["content-security-policy"] = _POLICY
            await send(message)

        if refusal := scope["type"] != "lifespan" and _refusal(Headers(scope=scope)):
            status, reason = refusal
            answer = PlainTextResponse(reason, status) if scope["type"] == "http" else WebSocketClose()
            await answer(scope, receive, send)
        else:
            await app(scope, receive, send_with_policy)

    return serve
