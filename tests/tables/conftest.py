import pytest

from tests.mat.conftest import in_this_process  # noqa: F401


@pytest.fixture(autouse=True)
def workbooks_are_read_here(request):
    """It is quicker. A test that needs the reader's own process calls `monkeypatch.undo()`."""
    request.getfixturevalue("in_this_process")
