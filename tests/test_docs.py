"""The manual's code and the examples run as they stand, and print what the manual shows."""

import re
import runpy
import shutil
import socket
import sys

import numpy as np
import pytest

import fistool
from fistool import limits
from tests.manual import BLOCK, PAGES, run_page
from tests.systems import ROOT, tipper

pytestmark = pytest.mark.filterwarnings("ignore::fistool.FistoolWarning")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, scratch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", BLOCK.sub("", text)):
        assert (page.parent / target).exists(), target
    for example in re.findall(r"examples/\w+\.\w+", text):
        assert (ROOT / example).exists(), example
    for block, printed in run_page(text):
        assert printed, block["code"]
        if not block["varies"]:
            assert printed == block["shown"], f"to renew it: python -m tests.manual {page.relative_to(ROOT)}"


@pytest.mark.parametrize(
    "name", sorted(path.name for path in (ROOT / "examples").glob("*.py") if path.name != "dask_raster.py")
)
def test_example_runs(name, scratch, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    monkeypatch.syspath_prepend(scratch / "examples")
    runpy.run_path(f"examples/{name}", run_name="__main__")
    assert capsys.readouterr().out


def test_notebook_runs_and_shows_tables_figures_and_a_bar(scratch, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.delenv("MPLBACKEND")
    monkeypatch.setenv("IPYTHONDIR", str(scratch))
    monkeypatch.chdir("examples")
    notebook = nbformat.read("tour.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    long_work = nbformat.v4.new_code_cell(
        "import time; fistool.display._BAR_DELAY = 0\n"
        "fistool.train(fitted.fis, X, y, epochs=1, callback=lambda _: time.sleep(0.5));"
    )
    notebook.cells.append(long_work)
    nbclient.execute(notebook)  # the kernel listens on the loopback address only
    for cell in cells:
        (answer,) = (each for each in cell.outputs if each.get("name") != "stdout")  # a warning would be a second
        assert {"text/html", "image/png"} & set(answer.data), cell.source
    assert "RMSE" in "".join(each.text for each in long_work.outputs)


def test_dask_example_gives_matlabs_numbers_on_loopback():
    da, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")
    from examples import dask_raster

    service, food = (da.from_array(np.tile(row, (6, 2)), chunks=4) for row in ([2, 4, np.nan], [1, 5, 8]))
    with dask_raster.local_cluster() as cluster, distributed.Client(cluster):
        tips = dask_raster.tip_raster(tipper(), service, food).compute()
        listening = [each for each in cluster.scheduler.http_server._sockets.values() if each.family == socket.AF_INET]
        assert cluster.scheduler_address.startswith("tcp://127.0.0.1:")
        assert {each.getsockname()[0] for each in listening} == {"127.0.0.1"}
    np.testing.assert_allclose(tips, np.tile([7.016879143127, 14.458472464309, np.nan], (6, 2)))


def test_every_limit_public_name_and_page_is_listed():
    stated, reference = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("limits.md", "api.md"))
    assert [name for name in vars(limits) if name.isupper() and name not in stated] == []
    assert [name for name in fistool.__all__ if not re.search(rf"`(fistool\.)?{name}\b", reference)] == []
    assert [
        page.name for page in PAGES[1:] if page.name not in (ROOT / "zensical.toml").read_text(encoding="utf-8")
    ] == []
    assert all(getattr(fistool, name) for name in fistool.__all__)
