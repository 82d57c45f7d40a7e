import pytest


@pytest.fixture(autouse=True)
def workbooks_are_read_here(in_this_process):
    """It is quicker. A test that needs the reader's own process calls `monkeypatch.undo()`."""
