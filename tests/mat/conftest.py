import json
import pkgutil
import warnings

import pytest

from fistool.formats import isolation


def _ask_here(path, function, data, arguments):
    path.write_bytes(data)
    with warnings.catch_warnings(action="ignore"):
        return json.loads(isolation.answer_of(pkgutil.resolve_name(function), str(path), *arguments))


@pytest.fixture
def in_this_process(monkeypatch):
    """Parse files here, as a child takes a second to start. test_isolation.py covers the child itself."""
    monkeypatch.setattr(isolation, "_ask", _ask_here)
