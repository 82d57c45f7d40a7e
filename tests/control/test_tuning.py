"""Tuning a controller, in Python and from the shell."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import differential_evolution

import fistool
from fistool import FistoolError, FistoolWarning, FuzzyPID, Plant, fuzzy_pid
from fistool.control.cost import RobustCost
from tests.control import cases
from tests.control.test_controller import scheduler

CASE = cases.FIRST["1/(2s+1), delay 0.5"]._replace(dt=0.1, duration=25)
START = fuzzy_pid(1, 0.3, 0.2, dt=CASE.dt, error_range=1, limits=CASE.limits)


@pytest.fixture(scope="module")
def result():
    return CASE.tuned(evaluations=1500)


def test_the_result_beats_the_best_pid_and_is_robust(result):
    assert result.cost < 0.98 * result.linear_cost < result.start_cost
    assert CASE.settles_on_a_worse_plant(result.controller)
    assert CASE.settles_on_a_worse_plant(result.linear)
    assert result.history.cost[[0, -1]].tolist() == [result.start_cost, result.cost]
    assert result.evaluations == 1500


def test_the_best_pid_is_near_the_textbooks(result):
    # Skogestad's rule gives Kp = 2 and Ti = 2 for this plant.
    kp, ki, _, _ = result.linear.linearised()
    assert (kp, kp / ki) == pytest.approx((2, 2), rel=0.35)


def test_the_best_pid_is_not_merely_the_nearest():
    """The heater saturates, which gives the cost several valleys. SciPy's global search finds the deepest."""
    plant, limits = Plant("2 exp(-10s) / ((300s + 1)(20s + 1))"), (0, 100)
    best = fistool.best_pid(plant, dt=1, limits=limits, reference=130, duration=1000)
    cost = RobustCost(best, plant, reference=130, duration=1000)

    def cost_of(logarithms):
        gains = np.exp(logarithms) * best.gains[1:]
        return cost(best.with_gains(**dict(zip(best.gains._fields[1:], gains, strict=True))))

    assert cost(best) < 1.01 * differential_evolution(cost_of, [(-3, 3)] * 4, maxiter=20, seed=0, polish=False).fun


def test_a_long_dead_time_settles_within_the_default_duration():
    plant = Plant("2 exp(-50s) / (s + 1)")
    assert fistool.simulate(fistool.best_pid(plant, dt=0.5), plant, load=-0.1).settling_time < 500


@pytest.mark.parametrize(("plant", "actions"), [("1/(s(s+1))", "pid"), ("1/s", "p"), ("1/(s+1)^3", "pi")])
def test_watching_for_longer_changes_no_gain(plant, actions):
    usual, long = (fistool.best_pid(plant, dt=0.05, actions=actions, duration=each) for each in (None, 1000))
    assert long == usual


def test_a_loop_that_needs_a_longer_duration_gets_as_much_as_it_needs():
    """At its limit, the actuator takes 100 for the step, which is all of the usual duration."""
    pid = fistool.best_pid("1/s", dt=0.1, limits=(-0.01, 0.01), duration=3000)
    assert fistool.simulate(pid, "1/s", duration=3000).settling_time == pytest.approx(98, abs=5)
    # Its output first goes the wrong way, and no PID settles it in the usual duration.
    slow = "(1 - 5s) / (s(s + 1))"
    assert fistool.simulate(fistool.best_pid(slow, dt=0.1, duration=1000), slow, duration=1000).settling_time < 100


def test_the_result_is_shown_for_the_whole_duration():
    long = CASE._replace(duration=500).tuned(evaluations=100)
    assert len(long.responses["tuned"].time) == 5000
    assert long.controller == CASE._replace(duration=None).tuned(evaluations=100).controller


def test_a_symmetric_controller_stays_so(result):
    up, down = (fistool.simulate(result.controller, CASE.plant, reference=step).output for step in (0.7, -0.7))
    np.testing.assert_allclose(up, -down, 0, 1e-9)


def test_the_summary_and_the_plots(result):
    header, *lines = str(result).splitlines()
    assert header.split() == ["start", "best", "PID", "tuned"]
    assert {"gain margin", "delay margin", "steepest slope by error"} <= {line.split("  ")[0] for line in lines}
    assert "<th>best PID</th>" in result._repr_html_()
    assert [len(axes.lines) for axes in fistool.plot.response(result).axes] == [4, 3]
    assert len(fistool.plot.tuning(result).axes) == 3


@pytest.mark.parametrize("name", [name for name in cases.LATER if "nonlinear" not in name])
def test_awkward_plants_and_units(name):
    case = cases.LATER[name]
    assert case.settles_on_a_worse_plant(case.tuned(evaluations=700).controller)


def test_it_says_when_fuzzy_gains_nothing():
    frozen = CASE.tuned(evaluations=600, freeze=["premises", "consequents"])
    assert frozen.fis == START.fis
    assert "Fuzzy control gains nothing here" in str(frozen)


def test_a_gain_only_at_the_tuned_steps_is_no_gain(result):
    """Clipping the error at 0.1 spoils every large step, whatever the cost at the tuned steps is said to be."""
    clipped = result.linear.with_gains(error=10, output=result.linear.linearised().kp / 10, rate=0)
    flattered = replace(result, controller=clipped, cost=result.linear_cost / 2)
    assert flattered.other_costs["tuned"] > flattered.other_costs["best PID"]
    assert "gains nothing here: it costs 0.50 times as much as the best plain PID, and " in flattered.verdict


def test_a_short_search_gives_no_worse_pid_than_ones_own(result):
    assert CASE.tuned(result.linear, evaluations=40).linear_cost == pytest.approx(result.linear_cost)


def test_best_pid_names_a_misspelt_keyword():
    with pytest.raises(FistoolError, match="refrence"):
        fistool.best_pid(CASE.plant, dt=0.1, refrence=2)


def test_frozen_gains_stay():
    assert CASE.tuned(evaluations=100, freeze="gains").controller.gains == START.gains
    gains = CASE.tuned(evaluations=300, freeze="gains.filter").controller.gains
    assert gains.filter == START.gains.filter
    assert gains.integral != START.gains.integral


@pytest.mark.parametrize("structure", ["pi", "scheduled"])
def test_a_wrapped_system_is_tuned_whatever_its_start(structure):
    fis = scheduler() if structure == "scheduled" else START.fis
    start = FuzzyPID(fis, structure, dt=CASE.dt, limits=CASE.limits)
    case = CASE._replace(plant=Plant("-40/(2s+1)", delay=0.5), reference=30)
    tuned = case.tuned(start, evaluations=1000)
    assert not tuned.margins["start"].stable or tuned.responses["start"].settling_time == np.inf
    assert case.settles_on_a_worse_plant(tuned.controller)


def test_a_plant_that_cannot_be_held_is_told_of():
    with pytest.warns(FistoolWarning, match="does not settle"):
        assert "take care" in str(CASE._replace(reference=10).tuned(evaluations=200))
    with pytest.warns(FistoolWarning, match="unstable"):
        CASE._replace(plant=Plant("1/(s-1)", delay=3)).tuned(evaluations=200)


def test_a_cost_of_ones_own_tunes_the_gains_too():
    tried = []

    def cost(controller):
        tried.append(controller.gains)
        return fistool.simulate(controller, CASE.plant, duration=20).iae

    own = fistool.tune(START, cost, evaluations=200)
    assert len(tried) == own.evaluations == 200
    assert own.controller.gains != START.gains
    assert (cost(own.controller), cost(own.linear)) == pytest.approx((own.cost, own.linear_cost))
    assert "steepest slope by error" in str(own)


@pytest.mark.parametrize("failing_call", [2, 20, 32, 60])
def test_a_failure_at_any_stage_ends_the_calls_and_keeps_the_best(failing_call):
    calls = []

    def cost(controller):
        calls.append(controller)
        assert len(calls) != failing_call
        return (controller.start()(1, 0) - 2) ** 2

    with pytest.warns(FistoolWarning, match="tuning stopped"):
        stopped = fistool.tune(START, cost, evaluations=200)
    assert (len(calls), stopped.stop_reason) == (failing_call, "error")
    assert stopped.cost <= stopped.start_cost


def test_a_callback_follows_all_stages_and_stops_them():
    seen = []
    stopped = CASE.tuned(callback=lambda generation: seen.append(generation) or generation.evaluations > 700)
    assert stopped.stop_reason == "callback"
    assert sorted(seen) == seen
    assert stopped.evaluations == seen[-1].evaluations < 800


def test_workers_change_nothing():
    with ThreadPoolExecutor(2) as pool:
        assert CASE.tuned(evaluations=200, workers=pool).controller == CASE.tuned(evaluations=200).controller


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((START,), {}, "tune needs a plant"),
        ((START.fis, "1/s"), {}, "a plant needs a fistool.FuzzyPID"),
        ((START, lambda x, u: u), {"duration": 3}, "duration needs a plant"),
        ((START, "1/s"), {"reference": 0}, "expected a step away"),
        ((START, "1/s"), {"freeze": "gains.kp"}, "freeze: a gain"),
        ((START, "1/s"), {"no_rule": 1}, "no options of evaluation"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(FistoolError, match=message):
        fistool.tune(*arguments, **options)


def test_from_a_plant_to_c_in_the_shell(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant = ["--plant", "-2/(3s+1)", "--delay", 1]
    done = cli(
        "tune", *plant, "--limits", -5, 5, "--dt", 0.1, "--evaluations", 300, "-o", "a.fispid", "--plot", "a.svg"
    )
    assert done.exit_code == 0, done.output
    assert fistool.read("a.fispid").limits == (-5, 5)
    figures = json.loads(cli("simulate", "a.fispid", *plant, "--json", "-o", "a.csv").stdout)
    assert figures["stable"]
    assert figures["gain_margin"] > 2
    assert np.loadtxt("a.csv", delimiter=",", skiprows=1)[-1, 1:4] == pytest.approx([1, 1, -0.5], abs=1e-3)
    assert "unstable" in cli("simulate", "a.fispid", "--plant", "-50/(3s+1)", "--delay", 1).stdout
    warm = cli("simulate", "a.fispid", *plant, "--operating-point", 2, 20, "--reference", 22, "-o", "a.csv")
    assert "about [2 20]" in warm.stdout
    assert np.loadtxt("a.csv", delimiter=",", skiprows=1)[[0, -1], 2] == pytest.approx([20, 22], abs=1e-3)
    assert "dt=0.1" in cli("info", "a.fispid").stdout
    assert "a_step(a_state *state" in cli("convert", "a.fispid", "-", "--to", "c").stdout
    assert "system alone" in cli("convert", "a.fispid", "a.fis").stderr
    wrapped = cli("tune", "a.fis", *plant, "--structure", "pi", "--evaluations", 300)
    assert fistool.loads(wrapped.stdout).structure == "pi"
    assert ".fispid" in cli("tune", "a.fispid", *plant, "-o", "b.fis").stderr


@pytest.mark.parametrize(
    ("plant", "dt", "limit", "reference"),
    [(Plant("7/(s^2(0.05s+1))", delay=0.02), 0.01, 0.3, 0.2), (Plant("20/s^2", delay=0.01), 0.005, 1, 0.5)],
)
def test_the_best_pid_of_a_double_integrator_is_no_relay(plant, dt, limit, reference):
    best = fistool.best_pid(plant, dt=dt, limits=(-limit, limit), reference=reference)
    response = fistool.simulate(best, plant, reference=reference)
    assert abs(response.control[-100:]).max() < 0.01 * limit
    assert fistool.margins(best, plant, reference=reference).gain > 1.5


def test_a_best_pid_that_is_unstable_comes_with_a_warning():
    with pytest.warns(FistoolWarning, match="no PI that was tried gives a stable loop"):
        fistool.best_pid("1/s^2", dt=0.05, actions="pi")  # a double integrator needs derivative action
