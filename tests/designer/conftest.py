import pytest

from fistool.designer.state import State
from tests.designer.driver import CHROMIUM, PATIENCE, Designer, Screen, chromium


@pytest.fixture
def state(tipper):
    return State().opened(tipper, "tipper.fis")


@pytest.fixture(scope="package")
def browser():
    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=PATIENCE)
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    pytest.importorskip("nicegui")
    with Designer.shared(tmp_path_factory.mktemp("designer")) as started:
        yield started


@pytest.fixture(scope="package")
def shared_screen(browser, server):
    """One page serves every test, as loading it and its charts' library takes longer than most of them."""
    return Screen(browser, server.address)


@pytest.fixture
def visit(shared_screen, server):
    """Gives the page, started afresh with a model or none. It may not fail, or ask for anything elsewhere."""
    logged = len(server.log.read_text())
    shared_screen.errors.clear()

    def started(model=""):
        shared_screen.page.keyboard.press("Escape")  # closes a dialog that a failed test left open
        server.start_afresh(shared_screen, model)
        return shared_screen

    yield started
    assert server.log.read_text()[logged:] == ""  # neither a failure, nor a warning that the page does not show
    # Plotly complains when a tab closes while its chart is being resized.
    assert [error for error in shared_screen.errors if not error.startswith("Resize must")] == []
    site = server.address.partition("?")[0]
    assert [url for url in shared_screen.requests if not url.startswith((site, "data:", "blob:"))] == []


@pytest.fixture
def screen(visit, tipper_file):
    return visit(tipper_file)
