"""Every request here goes to the designer that this module starts on loopback."""

import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from fistool.cli import designer as command
from fistool.limits import MAX_UPLOAD_BYTES
from tests.designer.driver import designer

SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def port():
    pytest.importorskip("nicegui")
    with designer() as address:
        yield urlsplit(address).port


def ask(port, path="/", headers=None, method="GET"):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, headers=headers or {})
        return connection.getresponse()
    finally:
        connection.close()


def test_its_own_page_is_served_and_kept_off_the_network(port):
    answer = ask(port, headers={"Host": f"localhost:{port}"})
    assert answer.status == 200
    assert answer.headers["content-security-policy"].startswith("default-src 'self'")
    assert ask(port, SOCKET, UPGRADE | {"Origin": f"http://127.0.0.1:{port}"}).status == 101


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
def test_other_hosts_and_origins_are_refused(port, headers):
    assert ask(port, headers=headers).status == 403
    assert ask(port, SOCKET.replace("websocket", "polling"), headers).status == 403
    assert ask(port, SOCKET, UPGRADE | headers).status == 403


def test_a_large_upload_is_refused_before_it_is_sent(port):
    path = "/_nicegui/client/any/upload/1"
    assert ask(port, path, {"Content-Length": str(2 * MAX_UPLOAD_BYTES)}, "POST").status == 413
    assert ask(port, path, {"Transfer-Encoding": "chunked"}, "POST").status == 411


def test_the_working_folder_is_not_served(port):
    assert ask(port, "/pyproject.toml").status == 404


def test_it_listens_on_loopback_and_explains_a_port_in_use(cli):
    pytest.importorskip("nicegui")
    with command._listen(0) as taken:
        assert (taken.family, taken.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")
        result = cli("designer", "--port", taken.getsockname()[1])
    assert (result.exit_code, "try --port 0" in result.stderr) == (1, True)


def test_without_the_extra_it_says_how_to_install(cli, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    result = cli("designer")
    assert (result.exit_code, 'pip install ".[designer]"' in result.stderr) == (1, True)
