import pytest

from fistool.designer.state import State
from tests.designer.driver import CHROMIUM, PATIENCE, Designer, Screen, chromium


@pytest.fixture
def state(tipper):
    return State().opened(tipper, "tipper.fis")


@pytest.fixture(scope="package")
def browser():
    pytest.importorskip("nicegui")
    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=PATIENCE)
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with Designer.shared(tmp_path_factory.mktemp("designer")) as started:
        yield started


@pytest.fixture
def visit(browser, server):
    """Opens a page: on a fresh designer if a model or "" is given. No page may fail, or ask for anything elsewhere."""
    screens, logged = [], len(server.log.read_text())

    def opened(model=None):
        if model is not None:
            server.start_afresh(model)
        screens.append(Screen(browser, server.address))
        return screens[-1]

    yield opened
    for screen in screens:
        screen.page.close()
    assert "Traceback" not in server.log.read_text()[logged:]
    site = server.address.partition("?")[0]
    for screen in screens:
        # Plotly complains when a tab closes while its chart is being resized.
        assert [error for error in screen.errors if not error.startswith("Resize must")] == []
        assert [url for url in screen.requests if not url.startswith((site, "data:", "blob:"))] == []


@pytest.fixture
def screen(visit, tipper_file):
    return visit(tipper_file)
