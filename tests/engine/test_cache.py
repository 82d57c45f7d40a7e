"""Machine code that is kept on disk."""

import importlib
import os
import sys

import numba
import pytest

from fistool.engine.kernel import cache
from tests.codegen.targets import run
from tests.systems import ROOT


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "fistool"


def product(factor):
    """7 times the factor, from a new function as another process would make it, and whether its code was kept."""
    function = cache.cached_njit(lambda x: factor * x, factor)
    return function(7), bool(function.stats.cache_hits)


def test_each_function_finds_its_own_code(folder):
    assert [product(factor) for factor in (2, 3, 2, 3)] == [(14, False), (21, False), (14, True), (21, True)]


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:500] + bytes(9) + data[509:]])
def test_a_damaged_file_is_replaced(folder, damage):
    product(2)
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [product(2), product(2)] == [(14, False), (14, True)]


def test_a_folder_that_cannot_be_made_only_costs_time(folder):
    folder.parent.write_text("a file")
    assert [product(2), product(2)] == [(14, False)] * 2


def test_the_oldest_files_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_FILES", 1)
    product(2)
    os.utime(*folder.iterdir(), (0, 0))
    assert [product(3), product(3), product(2)] == [(21, False), (21, True), (14, False)]


def test_a_change_to_a_file_beside_the_function_is_noticed(folder, tmp_path, monkeypatch):
    (tmp_path / "kept_caller.py").write_text("from kept_factor import FACTOR\ndef times(x): return FACTOR * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    for factor in 2, 30:
        (tmp_path / "kept_factor.py").write_text(f"FACTOR = {factor}")
        importlib.invalidate_caches()
        cache._source_digest.cache_clear()
        assert cache.cached_njit(importlib.import_module("kept_caller").times)(7) == 7 * factor
        del sys.modules["kept_caller"], sys.modules["kept_factor"]


def test_a_second_run_compiles_nothing_and_still_warns():
    script = """
import fistool, numba.core.event, numpy as np
with numba.core.event.install_recorder("numba:compile") as compiling:
    pid = fistool.fuzzy_pid(1, 0.3, 0.5, dt=0.05, limits=(-5, 5), error_range=1)
    print(fistool.simulate(pid, fistool.Plant("1/(s+1)"), duration=5).iae)
    surface = fistool.compile(pid.fis)
    print(surface(0.1, 9), surface([0.1], 0), surface(np.linspace(-1, 1, 20_001), 0.3).sum())
print(len(compiling.buffer))
"""
    first, second = (run(sys.executable, "-c", script, cwd=ROOT) for _ in range(2))
    assert second.stdout.split() == [*first.stdout.split()[:-1], "0"]
    assert "outside its range" in second.stderr
