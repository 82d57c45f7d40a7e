"""Plants, responses and margins, against python-control and calculations by hand."""

import math
import pickle

import numpy as np
import pytest
from scipy import signal

from fistool import FistoolError, FistoolWarning, Plant, fuzzy_pid, margins, plot, simulate

PID = fuzzy_pid(2, 1, 0.5, dt=0.02, error_range=20)
LAGS = Plant([1], [1, 3, 3, 1])


def open_loop(plant, dt=0.1, count=50):
    """The times, and the answer to a unit step at the plant's input."""
    response = simulate(fuzzy_pid(1, dt=dt).with_gains(output=0), plant, load=np.ones(count))
    return response.time, response.output


@pytest.mark.parametrize("delay", [0, 0.3, 0.234])
def test_any_dead_time_is_exact(delay):
    time, output = open_loop(Plant([3], [2, 1], delay=delay))
    np.testing.assert_allclose(output, 3 * (1 - np.exp(-np.maximum(time - delay, 0) / 2)), 0, 1e-12)


@pytest.mark.parametrize(("seconds", "gain"), [(1e-6, 1e-9), (1, -1), (1e6, 1e9)])
def test_units_do_not_matter(seconds, gain):
    time, output = open_loop(f"{gain} ({2 * seconds}s + 1) / ({seconds}s + 1)^4", dt=seconds / 10)
    t = time / seconds
    np.testing.assert_allclose(output / gain, 1 - np.exp(-t) * (1 + t + t**2 / 2 - t**3 / 6), 0, 1e-11)


def test_a_plant_that_answers_at_once_is_measured_before_the_new_input():
    time, output = open_loop("(s+2)/(s+1)")
    np.testing.assert_allclose(output, np.where(time > 0, 2 - np.exp(-time), 0), 0, 1e-12)


@pytest.mark.parametrize(
    ("text", "numerator", "denominator", "delay"),
    [
        ("1/(s+1)^3", [1], [1, 3, 3, 1], 0),
        ("(1-0.5s)/(s + 1)**2", [-0.5, 1], [1, 2, 1], 0),
        ("2 exp(-0.5s) / (3*s+1)", [2], [3, 1], 0.5),
        ("-4e^(-s/2)/s(s+2)", [-4], [1, 2, 0], 0.5),
        ("1/(s+1) + 1/(s+2)", [2, 3], [1, 3, 2], 0),
        ("1e-3/(2.5e1s^2+s)", [0.001], [25, 1, 0], 0),
        ("G(s) = 2·(1−S) e^{−3s} / [s(s+1)²]", [-2, 2], [1, 2, 1, 0], 3),
        ("2e^-0.5s/(s+1)", [2], [1, 1], 0.5),
        ("G = tf([2 1], [1, 3 -2]);", [2, 1], [1, 3, -2], 0),
        ("[1] / [1 -2]", [1], [1, -2], 0),
        ("1/(0,5s+1)", [1], [0.5, 1], 0),
        ("2,5 e^-0,125s / [1,5e1s + 1]", [2.5], [15, 1], 0.125),
        ("Gp(s) = 0,5 EXP(-s) [1,5] / [1,2,1]", [0.5, 2.5], [1, 2, 1], 1),
        ("tf(1,2s+1)", [1], [2, 1], 0),
    ],
)
def test_a_plant_as_text(text, numerator, denominator, delay):
    assert Plant(text) == Plant(numerator, denominator, delay=delay) == pickle.loads(pickle.dumps(Plant(text)))


def test_a_slow_lag_beside_a_fast_one_is_no_integrator():
    stiff = Plant("1/((100s+1)(1e-6s+1))")
    assert (stiff.time_scale, stiff.has_time_scale) == (pytest.approx(100), True)
    # In other coordinates, rounding moves the poles of s² (s + 2) off 0 by about 1e-8.
    turn = np.random.default_rng(0).normal(size=(3, 3))
    a = turn @ [[0, 1, 0], [0, 0, 1], [0, 0, -2]] @ np.linalg.inv(turn)
    mass = Plant(a, [0, 0, 1], [1, 0, 0], 0)
    assert (mass.time_scale, mass.has_time_scale) == (pytest.approx(0.5), False)


def test_a_loop_starts_at_the_operating_point():
    """An oven is at 120 degrees with 40 % of its power. In changes from there, the limits are -40 and 60."""
    controller, oven = fuzzy_pid(9, 0.5, 2, dt=0.1, error_range=50, limits=(0, 100)), "2.5 exp(-s) / (30s + 1)"
    changes = simulate(controller.replace(limits=(-40, 60)), oven, reference=10, load=-5)
    found = simulate(controller, Plant(oven, operating_point=(40, 120)), reference=130, load=-5)
    assert found.control.max() == 100
    np.testing.assert_allclose([found.output - 120, found.control - 40], [changes.output, changes.control], 0, 1e-9)
    assert (found.overshoot, found.effort) == pytest.approx((changes.overshoot, changes.effort))


def test_other_libraries_plants():
    control = pytest.importorskip("control")
    transfer, expected = control.tf([1], [1, 3, 3, 1]), open_loop(LAGS)[1]
    scipys = signal.lti([1], [1, 3, 3, 1])
    for plant in (transfer, control.ss(transfer), scipys, scipys.to_ss(), scipys.to_zpk(), ([1], [1, 3, 3, 1])):
        np.testing.assert_allclose(open_loop(plant)[1], expected, 0, 1e-12)
    with pytest.raises(FistoolError, match="found a discrete one"):
        Plant(transfer.sample(0.1))
    with pytest.raises(FistoolError, match="one input and one output"):
        Plant(control.rss(2, 2, 2))


def test_a_nonlinear_plant_by_hand():
    # x' = u - 3 - x² rests at 0 while u is 3. With 1 more it is tanh(t), and the output is twice that.
    given = {"initial": [0], "output": lambda x: 2 * x[0], "delay": 0.25, "operating_point": 3}
    time, output = open_loop(Plant(lambda x, u: u - 3 - x[0] ** 2, **given))
    np.testing.assert_allclose(output, 2 * np.tanh(np.maximum(time - 0.25, 0)), 0, 1e-5)


def test_a_function_that_numba_cannot_compile_runs_in_python():
    settings = {"rate": 2.0}
    with pytest.warns(FistoolWarning, match="runs in Python"):
        time, output = open_loop(Plant(lambda x, u: [settings["rate"] * (u - x[0])], initial=[0.5]))
    np.testing.assert_allclose(output, 1 - 0.5 * np.exp(-2 * time), 0, 1e-5)


def test_the_loop_is_python_controls_through_saturation():
    control = pytest.importorskip("control")
    controller, times = PID.replace(limits=(0, 1.5)), 0.02 * np.arange(300)
    plant = control.ss(control.tf([1], [1, 3, 3, 1]).sample(0.02), inputs="control", outputs="measurement")
    loop = control.interconnect(
        [controller.to_control(), plant], inputs="reference", outputs=["measurement", "control"]
    )
    reference = np.where(times < 4, 1.0, 0.1)
    response = simulate(controller, LAGS, reference=reference)
    assert {0, 1.5} <= set(response.control)
    expected = control.input_output_response(loop, times, reference).outputs
    np.testing.assert_allclose([response.output, response.control], expected, 0, 1e-8)


def test_the_figures_of_a_second_order_loop():
    # The loop is 1 / (s² + s + 1), whose figures are in any textbook.
    response = simulate(fuzzy_pid(1, dt=0.001, error_range=5), "1/(s(s+1))", duration=60, reference=-2, load=0.5)
    assert response.overshoot == pytest.approx(100 * math.exp(-math.pi / math.sqrt(3)), abs=0.1)
    assert (response.rise_time, response.settling_time) == pytest.approx((1.64, 8.08), abs=0.02)
    assert response.final_error == pytest.approx(-0.5)
    assert "overshoot        16.3 %" in str(response)
    assert "<td" in response._repr_html_()
    assert plot.response(response).axes[1].lines[0].get_ydata().tolist() == response.control.tolist()


def test_the_integrated_error_by_hand():
    # The error is exp(-2t).
    response = simulate(fuzzy_pid(2, dt=0.001), "1/s", duration=10)
    assert (response.iae, response.itae, response.effort) == pytest.approx((1 / 2, 1 / 4, 4), rel=0.01)


def test_noise_is_seeded_and_reaches_only_the_measurement():
    first, again, other = (simulate(PID, LAGS, noise=0.01, seed=seed) for seed in (0, 0, 1))
    assert first.control.tolist() == again.control.tolist() != other.control.tolist()
    assert first.noise.std() == pytest.approx(0.01, rel=0.1)
    assert abs(np.diff(first.output, 2)).max() < 0.001
    assert first.stable


@pytest.mark.parametrize("limits", [None, (-3, 3)])
@pytest.mark.parametrize("plant", [LAGS.replace(gain=20), LAGS.replace(delay=3), "-1/(s-5)"])
def test_an_unstable_loop_is_reported(plant, limits):
    controller = PID.replace(limits=limits)
    response = simulate(controller, plant, duration=200)
    assert not response.stable
    assert response.settling_time == math.inf
    assert "unstable" in str(response)
    assert not margins(controller, plant).stable


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("denominator", [[1, 3, 3, 1], [0.2, 1.2, 1, 0], [0.1, 0.9, -1]])
def test_margins_are_python_controls(denominator, sign):
    control = pytest.importorskip("control")
    s, dt = control.tf("s"), 0.01
    # The hold and the backward difference each delay by half a sample.
    pid = 2 + 1 / s + 0.5 * s / ((0.025 + dt / 2) * s + 1)
    loop = pid * control.tf([1], denominator) * control.tf(*control.pade(0.1 + dt / 2, 4))
    gains, phase, _, _, crossover, _ = control.stability_margins(loop, returnall=True)
    found = margins(
        fuzzy_pid(2 * sign, sign, 0.5 * sign, dt=dt, error_range=1e6), Plant([sign], denominator, delay=0.1)
    )
    assert found.gain == pytest.approx(gains[gains > 1].min(), rel=0.05)
    assert found.delay == pytest.approx((np.radians(phase) / crossover).min(), rel=0.06)
    if denominator[-1] < 0:
        assert found.least_gain == pytest.approx(gains[gains < 1].max(), rel=0.05)


def test_margins_see_a_resonance_that_grows_behind_a_slow_response():
    # At 10 rad/s the plant's gain is 50 and the PI's is about 0.01, with a lag of half a turn in all.
    assert margins(fuzzy_pid(0.005, 0.1, dt=0.01, error_range=1e6), "100/(s^2+0.2s+100)").gain == pytest.approx(2, 0.1)


def test_margins_see_a_steep_part_near_rest():
    # The slope near 0 becomes ten times as steep, though only for a hundredth of the range.
    steep = PID.fis.with_term("error", "ZE", params=(-0.005, 0, 0.005))
    steep = steep.with_term("error", "NS", params=(-1, -0.005, 0)).with_term("error", "PS", params=(0, 0.005, 1))
    assert not margins(PID.replace(fis=steep), LAGS).stable


def test_an_actuator_at_its_limit_is_no_margin():
    # The least signal is 0.4, so with 2.5 times the gain the output passes the reference for good.
    controller = fuzzy_pid(0.2, 0.1, dt=0.02, limits=(0.4, 2))
    assert margins(controller, LAGS, reference=1).gain == pytest.approx(2.5, rel=0.03)
    assert "saturated" in str(margins(controller, LAGS, reference=50))


def test_a_slow_loop_is_stable():
    assert margins(fuzzy_pid(0.01, 0.001, dt=0.02), LAGS).gain > 100


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Plant("s+1"), "improper"),
        (lambda: Plant("1/(s+1"), r"the plant '1/\(s\+1': expected .*'\)'"),
        (lambda: Plant("1/(Ts+1)"), "'Ts' is not known: write s for the variable, a number for each constant"),
        (lambda: Plant("1/(sqrt(2)s+1)"), "'sqrt' is not known"),
        (lambda: Plant("1/(s+)"), r"expected '\(', a number, a sign or s, found '\)'"),
        (lambda: Plant("s⁻¹"), "expected a power that is a whole number from 0 to 999, found '-1'"),
        (lambda: Plant("e^-2/(s+1)"), "a dead time such as -0.5s, found '-2/"),
        (lambda: Plant("1/(1,500s+1)"), "1,500 has two readings: write 1500 or 1.500"),
        (lambda: Plant("tf([1], [0,5 1])"), r"\[0,5 1\] has two readings"),
        (lambda: Plant("tf(0,5,[1 1])"), r"found ',\[1 1\]\)'; write a decimal as 0.5"),
        (lambda: Plant("1/(1/2s+1)"), r"write \(1/2\)s or 1/\(2s\)"),
        (lambda: Plant("1/s", operating_point=40), "expected the input and the output"),
        (lambda: simulate(PID.replace(limits=(0, 1)), Plant("1/s", operating_point=(40, 0))), "outside the"),
        (lambda: Plant("1/0"), "denominator is 0"),
        (lambda: Plant("exp(2s)/s"), "delay is negative"),
        (lambda: Plant("1/((s+1)^999)^999"), "past the limit of 200"),
        (lambda: Plant([1], [1, math.nan]), "denominator: expected finite numbers"),
        (lambda: Plant(lambda x, u: [u]), "initial="),
        (lambda: Plant(lambda x, u: [u], initial=[0, 0]), "gives 1 numbers, and `initial` has 2"),
        (lambda: simulate(PID, "1/(0.001s+1)"), "sample time of 0.02 is too long"),
        (lambda: simulate(PID, "1/((s-100)(10s+1))"), "too long"),
        (lambda: simulate(PID, Plant(lambda x, u: 1e6 * (u - x), initial=[0])), "too long"),
        (lambda: simulate(PID, LAGS, duration=1e9), "past the limit"),
        (lambda: simulate(PID, LAGS, duration=1, load=[0, 1]), "load: expected a value for each of 50 samples"),
        (lambda: simulate(PID, LAGS, reference=math.nan), "reference: expected a finite number"),
        (lambda: simulate(PID.fis, LAGS), "expected a controller"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(FistoolError, match=message):
        make()


def test_the_default_range_of_errors_is_the_proportional_band():
    controller = fuzzy_pid(0.01, 0.04, dt=0.01, limits=(0, 12))
    assert controller.error_range == pytest.approx(1200)
    assert controller.start()(1000, 0) == pytest.approx(0.01 * 1000 + 0.04 * 1000 * 0.01)


def test_the_summary_says_when_a_step_is_past_the_range_of_errors():
    controller = fuzzy_pid(2, 1, dt=0.02)
    assert "clipped" not in simulate(controller, "1/(s+1)").facts()
    assert "step of 50 is past" in simulate(controller, "1/(s+1)", reference=50).facts()["clipped"]
