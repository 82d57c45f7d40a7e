import json
import math
import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import loky
import matplotlib.pyplot as plt
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fistool
from fistool import FistoolError, FistoolWarning
from fistool.engine.options import Options
from fistool.training.tuner import with_options
from tests.training.meaning import assert_same_meaning, controller

FIS = controller(count=3)
CLIP = {"out_of_range": "clip"}


def itae(control):
    """A motor with a load."""
    y = speed = total = 0.0
    for step in range(200):
        speed += 0.05 * (4.0 * (control(1.0 - y, -0.2 * speed) - 0.1) - speed)
        y += 0.05 * speed
        total += step * abs(1.0 - y)
    return total


def cost_of(fis):
    return itae(fistool.compile(fis))


@pytest.mark.parametrize("method", ["pso", "ga", "cmaes"])
def test_each_method_cuts_the_cost_and_reports_it_truly(method):
    result = fistool.tune(FIS, itae, method=method, evaluations=400, **CLIP)
    assert (result.start_cost, result.cost) == (cost_of(result.start), pytest.approx(cost_of(result.fis)))
    assert result.cost < 0.4 * result.start_cost
    assert (result.evaluations, result.stop_reason, result.history[-1].cost) == (400, "evaluations", result.cost)
    assert (np.diff(result.history.cost) <= 0).all()
    assert_same_meaning(FIS, result.fis)
    assert "the start was symmetric and the result is not" in str(result)
    assert '<th>evaluations</th><td style="text-align:left">400</td>' in result._repr_html_()
    assert result.history.to_frame()["evaluations"].iloc[[0, -1]].tolist() == [1, 400]


def test_a_numba_cost_is_compiled_once_and_symmetry_holds():
    cost = numba.njit(itae)
    result = fistool.tune(FIS, cost, evaluations=200, symmetric=True, rules=True, **CLIP)
    assert len(cost.signatures) == 1
    assert result.cost == pytest.approx(cost_of(result.fis))
    assert fistool.predict(result.fis, [[0, 0]]) == pytest.approx(0, abs=1e-12)
    assert "symmetr" not in str(result)


def test_the_result_answers_as_it_did_while_it_was_tuned():
    start = FIS.with_rules(FIS.rules[1:])
    X = np.array([[0.3, 0.1], [2.5, 0.4], [-1, -1]])  # within the ranges, outside them, and where no rule fires
    options, answers = {"out_of_range": "clip", "no_rule": 0.25, "samples": 11}, {}

    def cost(control):
        found = [control(*row) for row in X]
        answers[total := sum(found)] = found
        return total

    result = fistool.tune(start, cost, evaluations=30, **options)
    assert result.cost < result.start_cost
    assert_allclose(answers[result.start_cost], fistool.predict(start, X, **options))
    assert_allclose(fistool.predict(result.start, X), answers[result.start_cost])
    assert_allclose(fistool.predict(result.fis, X), answers[result.cost])
    assert np.isnan(fistool.predict(with_options(start, Options(no_rule="nan")), X[2:])).all()


def test_rules_are_found_and_the_controller_knows_its_system():
    X = np.array([(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)], dtype=float)
    wanted, start = fistool.predict(FIS, X), FIS.with_rules([rule.replace(consequent=2) for rule in FIS.rules])

    tried = []

    def cost(control):
        tried.append(control)
        return np.abs([control(*row) for row in X.tolist()] - wanted).sum()

    frozen = ["premises", "consequents", "weights"]
    assert fistool.tune(start, cost, rules=True, freeze=frozen, method="ga", evaluations=700).fis == FIS
    for control in tried[::50]:
        assert [control(*row) for row in X] == pytest.approx(fistool.predict(control.fis, X))


def test_the_best_start_is_returned_and_costs_may_be_negative():
    start = fistool.compile(FIS)(0.3, 0.1)
    result = fistool.tune(FIS, lambda control: abs(control(0.3, 0.1) - start) - 5, evaluations=100)
    assert (result.fis, result.cost, result.evaluations) == (FIS, -5, 100)


@pytest.mark.parametrize("method", ["pso", "ga", "cmaes"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, np.ma.masked, np.ma.array([-9.0], mask=True)])
def test_what_is_not_finite_is_worst(method, bad):
    start = fistool.compile(FIS)(0.3, 0.1)
    options = {"method": method, "evaluations": 100}
    result = fistool.tune(FIS, lambda control: u if (u := control(0.3, 0.1)) > start else bad, **options)
    assert result.start_cost == np.inf
    assert start < result.cost < start + 0.05
    with pytest.warns(FistoolWarning, match="every cost was NaN or infinite"):
        assert fistool.tune(FIS, lambda _: bad, **options).fis == FIS


def test_a_plant_that_overflows_is_worst():
    start = fistool.compile(FIS)(0.3, 0.1)
    result = fistool.tune(FIS, lambda control: (1e200 if control(0.3, 0.1) <= start else 2.0) ** 2, evaluations=50)
    assert (result.start_cost, result.cost, result.stop_reason) == (np.inf, 4, "evaluations")


def failing_after(count, error, seen):
    def cost(control):
        if len(seen) == count:
            raise error
        seen.append(itae(control))
        return seen[-1]

    return cost


def test_an_exception_or_ctrl_c_keeps_the_best_so_far():
    with pytest.warns(FistoolWarning, match=r"(?s)Traceback.*in cost.*ZeroDivisionError: the plant"):
        failed = fistool.tune(FIS, failing_after(45, ZeroDivisionError("the plant"), seen := []), **CLIP)
    stopped = fistool.tune(FIS, failing_after(45, KeyboardInterrupt(), []), **CLIP)
    assert (failed.stop_reason, stopped.stop_reason) == ("error", "interrupted")
    assert failed.cost == stopped.cost == min(seen) < seen[0]
    assert (failed.fis, failed.evaluations) == (stopped.fis, 45)
    with ThreadPoolExecutor(1) as pool, pytest.warns(FistoolWarning, match="(?s)in cost.*KeyError"):
        assert fistool.tune(FIS, failing_after(45, KeyError(), []), workers=pool, **CLIP).history == failed.history
    with pytest.warns(FistoolWarning, match="SystemExit: no licence"):
        assert fistool.tune(FIS, failing_after(45, SystemExit("no licence"), []), **CLIP).fis == failed.fis
    with pytest.raises(ZeroDivisionError):
        fistool.tune(FIS, failing_after(0, ZeroDivisionError(), []))
    assert fistool.tune(FIS, itae, callback=lambda each: each.evaluations > 40, **CLIP).evaluations == 61


def test_stop_iteration_in_a_cost_is_an_error_like_any_other():
    with ThreadPoolExecutor(1) as pool:
        for workers in (1, pool):
            with pytest.warns(FistoolWarning, match="(?s)Traceback.*in cost.*StopIteration"):
                result = fistool.tune(FIS, failing_after(5, StopIteration(), []), workers=workers, **CLIP)
            assert (result.stop_reason, result.evaluations) == ("error", 5)
    with pytest.raises(StopIteration):
        fistool.tune(FIS, itae, callback=lambda _: next(iter(())), **CLIP)


def test_a_tree_is_tuned_but_for_a_frozen_member():
    second = FIS.replace(name="second").with_variable("push", name="out").with_variable("error", name="push")
    tree = fistool.tree([FIS, second])
    result = fistool.tune(tree, itae, freeze="second", evaluations=100, **CLIP)
    assert result.fis.member("second") == result.start.member("second")
    assert result.cost == pytest.approx(cost_of(result.fis))
    assert result.cost < result.start_cost
    figure = fistool.plot.tuning(result)
    assert [axes.get_xlabel() for axes in figure.axes] == [
        "evaluations",
        "fis/error",
        "fis/change",
        "fis/push (output)",
    ]
    assert figure.axes[0].lines[0].get_ydata().tolist() == result.history.cost.tolist()
    plt.close(figure)


def test_the_cost_runs_here_by_default_and_an_executor_changes_nothing():
    lock, places = threading.Lock(), set()  # a lock cannot be pickled

    def cost(control):
        with lock:
            places.add((os.getpid(), threading.get_ident()))
        return itae(control)

    alone = fistool.tune(FIS, cost, evaluations=100, **CLIP)
    assert places == {(os.getpid(), threading.get_ident())}
    with ThreadPoolExecutor(3) as pool:
        assert fistool.tune(FIS, cost, evaluations=100, workers=pool, **CLIP).history == alone.history
    assert len(places) > 1
    with pytest.raises(FistoolError, match="cannot be sent to other processes"):
        fistool.tune(FIS, cost, workers=2)


def test_a_dask_client_changes_nothing():
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None, protocol="inproc") as client:
        shared = fistool.tune(FIS, lambda control: itae(control), evaluations=40, workers=client, **CLIP)
    assert shared.fis == fistool.tune(FIS, itae, evaluations=40, **CLIP).fis


def test_processes_need_no_main_guard_and_change_nothing(tmp_path):
    (tmp_path / "script.py").write_text("""
import multiprocessing, os, pathlib, fistool
multiprocessing.set_start_method("spawn")
print("ran")
x, y = (fistool.Variable.partition(name, (0, 1), 2, shape) for name, shape in (("x", "trimf"), ("y", "constant")))
fis = fistool.sugeno([x], [y], [fistool.Rule((1,), 1), fistool.Rule((2,), 2)])
cost = lambda control: pathlib.Path(f"{os.getpid()}.pid").touch() or abs(control(0.3) - 0.5)
one, two = (fistool.tune(fis, cost, evaluations=100, workers=count) for count in (1, -1))
print(one.fis == two.fis != fis, one.history == two.history, two.stop_reason)
""")
    # Compiling would take most of each process's time, and is no different there.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "LOKY_MAX_CPU_COUNT": "2"}
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["ran", "True", "True", "evaluations"], "")
    assert len(list(tmp_path.glob("*.pid"))) > 1 or loky.cpu_count() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": 3}, "cost: expected a function"),
        ({"cost": lambda control: None}, "expected it to return one number, found None"),
        ({"cost": lambda control: [1, 2]}, "expected it to return one number"),
        ({"method": "lm"}, "method: expected one of"),
        ({"evaluations": 0}, "evaluations: expected a whole number"),
        ({"workers": "all"}, "workers"),
        ({"population": 2}, "population"),
        ({"freeze": "eror"}, "did you mean 'error'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(FistoolError, match=message):
        fistool.tune(FIS, **{"cost": itae} | options)


PLANT = """
from rig_settings import WANTED
calls = []
def miss(control):
    print("noise")
    return abs(control(0.3, 0.1) - WANTED)
def fragile(control):
    calls.append(1)
    return miss(control) / (len(calls) < 50)
def broken(control):
    return control(1)
"""


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    fistool.write(FIS, "pd.fis")
    (tmp_path / "rig_settings.py").write_text("WANTED = 0.3")
    (tmp_path / "my plant.py").write_text(PLANT)
    return tmp_path


def test_the_command_tunes_and_writes(cli, rig):
    words = "tune", "pd.fis", "--cost", "my plant.py:miss", "--evaluations", 200, "--symmetric"
    report = json.loads(cli(*words, "-o", "out.fis", "--history", "h.csv", "--plot", "p.png", "--json").stdout)
    assert abs(fistool.compile(fistool.read("out.fis"))(0.3, 0.1) - 0.3) == report["cost"] < 0.01
    assert (rig / "h.csv").read_text().splitlines()[-1] == f"200,{report['cost']}"
    assert (rig / "p.png").read_bytes().startswith(b"\x89PNG")
    assert fistool.loads(cli(*words).stdout) == fistool.read("out.fis")


def test_the_command_writes_no_file_that_drops_the_clipping(cli, rig):
    words = "tune", "pd.fis", "--cost", "my plant.py:miss", "--evaluations", 40, "--out-of-range", "clip"
    refusal = cli(*words, "-o", "out.fis")
    assert (refusal.exit_code, "--approximate" in refusal.stderr, "noise" in refusal.stderr) == (1, True, False)
    assert cli(*words, "-o", "out.fll").exit_code == cli(*words, "-o", "out.fis", "--approximate").exit_code == 0
    whole, nearest = fistool.read("out.fll"), fistool.read("out.fis")
    assert fistool.predict(whole, [[3, 0.1]]) == fistool.predict(whole, [[1, 0.1]])
    assert fistool.predict(nearest, [[0.3, 0.1]]) == pytest.approx(fistool.predict(whole, [[0.3, 0.1]]), abs=1e-6)


def test_the_command_offers_a_fistree_file_for_type_2_terms(cli, rig):
    fistool.write(fistool.to_type2(FIS), "pd.fis")
    refusal = cli("tune", "pd.fis", "--cost", "my plant.py:miss", "--out-of-range", "clip", "-o", "out.fis").stderr
    assert ("--approximate" in refusal, ".fistree" in refusal) == (True, True)


def test_the_summary_says_how_to_save_what_a_fis_file_lacks():
    def summary(system, **options):
        return str(fistool.tune(system, lambda control: control(0.3, 0.1), evaluations=1, **options))

    assert "to save it" not in summary(FIS, no_rule=0)  # that is the midpoint, as in MATLAB
    assert summary(FIS, **CLIP).endswith(
        "to save it       a .fis file has no clipping: write a .fistree file, or write the .fis with approximate=True"
        " and limit the inputs in MATLAB"
    )
    assert "no value for no_rule: write a .fistree file" in summary(fistool.to_type2(FIS), no_rule=0.5)


def test_the_help_of_the_commands_needs_no_scipy():
    calls = "; ".join(f"main(['{name}', '--help'], standalone_mode=False)" for name in ("train", "learn", "tune"))
    code = f"import sys; from fistool.cli import main; {calls}; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0


def test_the_command_writes_the_best_system_after_an_exception(cli, rig):
    result = cli("tune", "pd.fis", "--cost", "my plant.py:fragile", "-o", "out.fis")
    assert result.exit_code == 1
    assert 'my plant.py", line 9, in fragile' in result.stderr
    assert fistool.read("out.fis") != FIS


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--cost", "absent.py:miss"], "found no such absent.py"),
        (["--cost", "my plant.py:mis"], "did you mean 'miss'"),
        (["--cost", "my plant.py:broken"], "line 11, in broken"),
        (["--cost", "my plant.py:miss", "-o", "my plant.py"], "my plant.py"),
        (["--cost", "my plant.py:miss", "-o", "nowhere/out.fis"], "nowhere"),
        (["--cost", "my plant.py:miss", "--history", "pd.fis"], "pd.fis"),
    ],
)
def test_the_command_names_mistakes_before_it_tunes(cli, rig, words, message):
    result = cli("tune", "pd.fis", *words)
    assert result.exit_code
    assert message in result.stderr
    assert "noise" not in result.stderr
    assert (fistool.read("pd.fis"), (rig / "my plant.py").read_text()) == (FIS, PLANT)


def test_the_default_search_does_not_stall_on_a_sparse_table(shared):
    """Almost any change to all the terms at once leads this loop into a gap, where it stays."""

    @numba.njit
    def cost(controller):
        output = push = last = total = 0.0
        for step in range(600):
            push += controller(1 - output, 1 - output - last)
            last, output = 1 - output, output + (1 - math.exp(-0.1 / 30)) * (3 * push - output)
            total += step * 0.01 * abs(1 - output)
        return total

    fis = fistool.read(shared / "faults" / "sparse-pi.fis")
    with warnings.catch_warnings(action="ignore"):
        assert max(fistool.tune(fis, cost, seed=seed).cost for seed in (2, 3)) < 0.5
