import json
import os
import pkgutil
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import fistool
from fistool.cli import main
from fistool.formats import isolation
from tests import systems

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=HealthCheck
)
settings.register_profile("thorough", deadline=None, max_examples=2000, suppress_health_check=HealthCheck)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

# The workers, which start after this, already fill the cores. More threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Dozens of tests start Python, and each would compile fistool's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session")
def shared():
    """The folder of real files and MATLAB's numbers, which is not part of the project."""
    if not systems.SHARED.is_dir():
        pytest.skip("the reference data in ../shared are absent")
    return systems.SHARED


@pytest.fixture
def tipper():
    return systems.tipper()


@pytest.fixture
def tipper_file(tmp_path, tipper) -> Path:
    fistool.write(tipper, tmp_path / "tipper.fis")
    return tmp_path / "tipper.fis"


@pytest.fixture
def cli():
    """Run the command line in this process. A traceback fails the test."""

    def run(*arguments, stdin=None):
        return CliRunner().invoke(main, [str(each) for each in arguments], input=stdin, catch_exceptions=False)

    return run


def _ask_here(path, function, data, arguments):
    path.write_bytes(data)
    with warnings.catch_warnings(action="ignore"):
        return json.loads(isolation.answer_of(pkgutil.resolve_name(function), str(path), *arguments))


@pytest.fixture
def in_this_process(monkeypatch):
    """Parse files here, as a child takes a second to start. mat/test_isolation.py covers the child itself."""
    monkeypatch.setattr(isolation, "_ask", _ask_here)
