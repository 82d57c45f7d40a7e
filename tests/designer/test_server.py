"""Every request here goes to the designer that these tests start on loopback."""

import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from fistool.cli import designer as command
from fistool.limits import MAX_UPLOAD_BYTES

SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture
def address(server):
    return urlsplit(server.address)


def ask(address, path="/", headers=None, method="GET"):
    """With the token in a cookie, unless the headers have another."""
    connection = HTTPConnection("127.0.0.1", address.port, timeout=60)
    cookie = {"Cookie": address.query.replace("token", f"fistool-{address.port}")}
    try:
        connection.request(method, path, headers=cookie | (headers or {}))
        return connection.getresponse()
    finally:
        connection.close()


def test_only_the_token_opens_it(address):
    for cookie in "", f"fistool-{address.port}=wrong":
        for path in "/", "/?token=", "/?token=%C3%A9", SOCKET.replace("websocket", "polling"):
            assert ask(address, path, {"Cookie": cookie}).status == 403
        assert ask(address, SOCKET, UPGRADE | {"Cookie": cookie}).status == 403
    answer = ask(address, f"/?{address.query}", {"Cookie": ""})
    assert (answer.status, "HttpOnly" in answer.headers["set-cookie"]) == (200, True)


def test_the_token_for_starting_a_browser_works_once():
    tokens = pytest.importorskip("fistool.designer.web.server").Tokens()
    single = tokens.for_one_visit()
    assert [tokens.admits(each) for each in (single, single, tokens.lasting, tokens.lasting)] == [
        True,
        False,
        True,
        True,
    ]


def test_its_own_page_is_served_and_kept_off_the_network(address):
    answer = ask(address, headers={"Host": f"localhost:{address.port}"})
    assert answer.status == 200
    assert answer.headers["content-security-policy"].startswith("default-src 'self'")
    assert ask(address, SOCKET, UPGRADE | {"Origin": f"http://127.0.0.1:{address.port}"}).status == 101


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid", "Origin": "http://localhost.other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_other_hosts_and_origins_are_refused(address, headers):
    assert ask(address, headers=headers).status == 403
    assert ask(address, SOCKET.replace("websocket", "polling"), headers).status == 403
    assert ask(address, SOCKET, UPGRADE | headers).status == 403


def test_a_large_upload_is_refused_before_it_is_sent(address):
    path = "/_nicegui/client/any/upload/1"
    assert ask(address, path, {"Content-Length": str(2 * MAX_UPLOAD_BYTES)}, "POST").status == 413
    assert ask(address, path, {"Transfer-Encoding": "chunked"}, "POST").status == 411


def test_the_working_folder_is_not_served(address):
    assert ask(address, "/pyproject.toml").status == 404


def test_it_listens_on_loopback_and_explains_a_port_in_use(cli):
    pytest.importorskip("nicegui")
    with command._listen(0) as taken:
        assert (taken.family, taken.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")
        result = cli("designer", "--port", taken.getsockname()[1])
    assert (result.exit_code, "another program is using it: try --port 0" in result.stderr) == (1, True)


def test_without_the_extra_it_says_how_to_install(cli, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    result = cli("designer")
    assert (result.exit_code, 'pip install ".[designer]"' in result.stderr) == (1, True)
