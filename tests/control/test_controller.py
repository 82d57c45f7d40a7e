"""A controller's step, by hand and against python-control's PID; its file; and its C."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fistool
from fistool import FistoolError, FormatError, FuzzyPID, Rule, Variable, fuzzy_pid
from tests.codegen.targets import needs, run
from tests.control import cases
from tests.control.exported import in_python, on_avr, on_host
from tests.systems import ROOT

PID = fuzzy_pid(2, 1, 0.5, dt=0.02, error_range=2, limits=(-3, 3))
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")


def scheduler(names=("dKp", "dKi", "dKd")):
    """Its first output is the first input, its second is 1, and its third is -1."""
    inputs = [Variable.partition(name, (-1, 1), 2) for name in ("error", "rate")]
    outputs = [Variable.partition(name, (-1, 1), 2, "constant") for name in names]
    return fistool.sugeno(inputs, outputs, [Rule((at, 0), (at, 2, 1)[: len(names)]) for at in (1, 2)])


def with_a_gap():
    """Its output is 5 for positive errors, and no rule fires for the others."""
    error = Variable("error", (-1, 1), [("positive", "trimf", (0, 1, 2))])
    return fistool.sugeno([error], [Variable("push", (4, 8), [("some", "constant", 5)])], [Rule(1, 1)])


def rough_samples(count=400):
    """References and measurements that saturate the actuator both ways, with some that are unusable."""
    rng = np.random.default_rng(0)
    samples = np.column_stack([np.repeat(rng.normal(0, 3, count // 40), 40), rng.normal(0, 0.05, count).cumsum()])
    samples[[0, 50, 51], 1], samples[90, 1], samples[130, 0] = np.nan, np.inf, np.nan
    return samples


@settings(max_examples=15)
@given(st.floats(0.1, 50), st.floats(0, 20), st.floats(0, 1), st.floats(0, 0.2), st.sampled_from([1, -1]))
def test_fuzzy_pid_equals_python_controls_pid(kp, ki, derivative_time, filter, sign):
    control = pytest.importorskip("control")
    kp, ki, kd, dt = sign * kp, sign * ki, sign * kp * derivative_time, 0.05
    times = dt * np.arange(200)
    reference, measurement = np.where(times < 5, 1.0, -0.5), np.sin(times) * np.sin(0.3 * times)
    s = control.tf([1, -1], [dt, 0], dt)  # the backward difference
    expected = control.forced_response(kp + ki / s, times, reference - measurement).outputs
    expected -= kd * control.forced_response(s / (filter * s + 1), times, measurement).outputs
    controller = fuzzy_pid(kp, ki, kd, dt=dt, error_range=2.5, filter=filter)
    np.testing.assert_allclose(in_python(controller, zip(reference, measurement, strict=True)), expected, 0, 1e-9)


@pytest.mark.parametrize("structure", ["pid", "pi"])
def test_a_pi_by_hand(structure):
    controller = fuzzy_pid(2, 10, dt=0.5, error_range=4, structure=structure)
    # Twice the error, plus five times the sum of the errors so far.
    assert in_python(controller, [(1, 0), (1, 0.5), (0, 0.5)]) == pytest.approx([7, 8.5, 4])
    assert controller.linearised()[:3] == pytest.approx((2, 10, 0))


def test_the_rule_table_is_the_usual_one():
    assert [term.name for term in PID.fis.inputs[0].terms] == ["NB", "NS", "ZE", "PS", "PB"]
    assert "error is PS and rate is NS then control is ZE" in "\n".join(PID.fis.rule_texts())
    assert len(fuzzy_pid(1, dt=1, terms=7).fis.rules) == 49


@pytest.mark.parametrize("structure", ["pid", "pi"])
def test_the_integral_does_not_wind_up(structure):
    controller = fuzzy_pid(1, 1, dt=1, error_range=4, limits=(0, 2), structure=structure)
    controls = in_python(controller, [(1, 0)] * 100 + [(0.5, 0)])
    # The integral stopped at 1, where the signal met its limit.
    assert controls[-2:] == pytest.approx([2, 0.5 + 1 + 0.5])
    assert in_python(controller, [(1, 0)] * 100 + [(0, 0)])[-1] == pytest.approx(1)


def test_an_unusable_measurement_holds_the_signal_and_leaves_no_trace():
    controller = fuzzy_pid(1, 0, 1, dt=1, error_range=10, filter=0, limits=(-5, 5))
    samples = [(0, math.nan), (0, 1), (0, math.nan), (0, math.inf), (0, 4)]
    # The last rate is 3 in three samples.
    assert in_python(controller, samples) == pytest.approx([0, -1, -1, -1, -4 - 1])
    assert controller.replace(limits=(4, 20)).start()(0, math.nan) == 4


def test_errors_are_clipped_and_a_gap_gives_no_push():
    controller = FuzzyPID(with_a_gap(), "pd", dt=1)
    assert in_python(controller, [(50, 0), (-0.5, 0)]).tolist() == [5, 0]
    assert in_python(controller.replace(structure="pi"), [(1, 0), (-1, 0), (1, 0)]).tolist() == [5, 5, 10]
    with_default = controller.replace(fis=with_a_gap().with_variable("push", default=7))
    assert with_default.start()(-0.5, 0) == 7


def test_a_start_takes_over_without_a_bump():
    assert PID.start(control=1.25)(3, 3) == 1.25


def test_scheduled_outputs_are_matched_by_name():
    gains = {"kp": 2, "ki": 3, "kd": 4, "kp_change": 1, "ki_change": 2, "kd_change": 3, "filter": 0}
    samples = [(0.5, 0), (0.5, 0.25)]
    # Kp is 2 plus the error, Ki is 5, and Kd is 1.
    expected = [2.5 * 0.5 + 5 * 0.5, 2.25 * 0.25 + 5 * 0.75 - 0.25]
    assert in_python(FuzzyPID(scheduler(), "scheduled", dt=1, gains=gains), samples) == pytest.approx(expected)
    assert in_python(FuzzyPID(scheduler("abc"), "scheduled", dt=1, gains=gains), samples) == pytest.approx(expected)
    # Now Ki is 3 plus twice the error, and Kp is 3.
    swapped = FuzzyPID(scheduler(("K_i", "P", "delta_Kd")), "scheduled", dt=1, gains=gains)
    assert swapped.start()(0.5, 0) == pytest.approx(3 * 0.5 + 4 * 0.5)


def test_starting_gains_follow_from_the_ranges():
    controller = FuzzyPID(PID.fis, dt=0.1, limits=(0, 12), error_range=50)
    assert controller.gains == pytest.approx((1 / 50, 1 / 50, 12 / 2, 12 / 50, 0.1))
    assert FuzzyPID(with_a_gap(), "pd", dt=1).gain_names == ("error", "output")


def test_a_controller_is_a_value():
    PID.start()
    assert pickle.loads(pickle.dumps(PID)) == PID != PID.with_gains(integral=3)
    assert PID.replace(dt=0.01).gains == PID.gains
    with pytest.raises(AttributeError):
        PID.dt = 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FuzzyPID(scheduler(), dt=1), 'has 3 outputs.*structure="scheduled"'),
        (lambda: FuzzyPID(scheduler(("Kp", "Kd", "alpha")), "scheduled", dt=1), "adjusts which gain"),
        (lambda: FuzzyPID(PID.fis, "pdi", dt=1), "did you mean"),
        (lambda: FuzzyPID(PID.fis, dt=0), "dt: expected a number above 0"),
        (lambda: FuzzyPID(PID.fis, dt=1, limits=(3, -3)), "limits: expected the least and the greatest"),
        (lambda: FuzzyPID(PID.fis, "pd", dt=1, gains={"integral": 1}), "a gain of this 'pd' controller"),
        (lambda: PID.with_gains(filter=-1), "filter: expected a number from 0"),
        (lambda: PID.with_gains(rate=math.nan), "rate: expected finite"),
        (lambda: fuzzy_pid(1, dt=1, terms=4), "an odd number"),
        (lambda: fuzzy_pid(0, 1, dt=1), 'structure="pi"'),
        (lambda: fistool.evaluate(PID, [0, 0]), r"use its \.fis"),
        (lambda: fistool.write(PID, "a.fis"), r"written to a \.fispid file"),
        (lambda: fistool.write(PID.fis, "a.fispid"), r"written to a \.fispid file"),
        (lambda: fistool.export(PID, "a.py"), "exported as C"),
        (lambda: fistool.export(PID, "a.c", no_rule=1), "no options of evaluation"),
    ],
)
def test_mistakes_are_named(make, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FistoolError, match=message):
        make()


CONTROLLERS = {
    "pid": PID,
    "pi": fuzzy_pid(2, 8, dt=0.02, limits=(0, 3), structure="pi", filter=0.05),
    "pd without limits": fuzzy_pid(-2, 0, -0.1, dt=0.02),
    "scheduled": FuzzyPID(scheduler(), "scheduled", dt=0.02, limits=(-math.inf, 3)),
    "one input": FuzzyPID(with_a_gap().with_variable("push", default=-1), dt=0.02, limits=(-3, 3)),
}


@pytest.mark.parametrize("controller", CONTROLLERS.values(), ids=CONTROLLERS)
def test_a_file_holds_the_whole_controller(controller, tmp_path):
    fistool.write(controller, tmp_path / "speed")
    assert fistool.read(tmp_path / "speed.fispid") == fistool.loads(fistool.dumps(controller)) == controller


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("RateGain=0.125\n", "", "line 1: .FuzzyPID. has no line for 'RateGain'"),
        ("RateGain", "RateGian", "line 7: .*did you mean 'RateGain'"),
        ("SampleTime=0.02", "SampleTime=-1", "dt: expected a number above 0"),
        ("Limits=[-3 3]", "Limits=3", "line 5: Limits: expected numbers in brackets"),
        ("FormatVersion=2", "FormatVersion=9", "upgrade fistool"),
    ],
)
def test_a_damaged_file_is_refused(old, new, message):
    with pytest.raises(FormatError, match=message):
        fistool.loads(fistool.dumps(PID).replace(old, new))


@needs("gcc")
@pytest.mark.parametrize("controller", CONTROLLERS.values(), ids=CONTROLLERS)
def test_c_follows_python_through_saturation(controller, tmp_path):
    samples = rough_samples()
    expected = in_python(controller, samples)
    assert all(limit in expected for limit in controller.limits if math.isfinite(limit))
    np.testing.assert_allclose(on_host(controller, samples, tmp_path), expected, 0, 1e-9)


@needs("gcc")
def test_c_in_floats_and_over_a_table(tmp_path):
    samples = rough_samples()
    np.testing.assert_allclose(on_host(PID, samples, tmp_path, "float"), in_python(PID, samples), 0, 1e-4)
    # The surface is a plane, which a table holds exactly.
    np.testing.assert_allclose(on_host(PID, samples, tmp_path, table=5), in_python(PID, samples), 0, 1e-9)


def test_the_export_of_a_controller_with_a_gap_says_so(tmp_path):
    _, header = fistool.export(FuzzyPID(with_a_gap(), dt=1), tmp_path / "a.c")
    assert "no rule fires" in header.read_text()


@needs("avr-gcc", "simavr")
@pytest.mark.filterwarnings("ignore::fistool.FistoolWarning")
@pytest.mark.parametrize("path", [path for path, structure in cases.REAL.items() if structure in ("pi", "scheduled")])
def test_real_controllers_run_on_an_avr(path, shared, tmp_path):
    """The benchmark `control` also tunes them, and has every structure."""
    controller = FuzzyPID(fistool.read(shared / "fis-corpus" / path), cases.REAL[path], dt=0.02, limits=(-3, 3))
    samples = np.nan_to_num(rough_samples()[::10], posinf=0)
    np.testing.assert_allclose(on_avr(controller, samples, tmp_path)[0], in_python(controller, samples), 0, 1e-3)


@needs("avr-g++")
@pytest.mark.skipif(not ARDUINO.is_dir(), reason="needs Debian's arduino-core-avr")
def test_the_guides_sketch_compiles_with_arduinos_own_core(tmp_path):
    sketch = (ROOT / "examples" / "speed" / "speed.ino").read_text(encoding="utf-8")
    assert sketch in (ROOT / "docs" / "guides" / "controller.md").read_text(encoding="utf-8")
    fistool.export(PID, tmp_path / "speed.c", precision="float")
    (tmp_path / "sketch.cpp").write_text(f"#include <Arduino.h>\n{sketch}")
    core = ARDUINO / "cores" / "arduino"
    board = ["-mmcu=atmega328p", "-DF_CPU=16000000L", "-Os", f"-I{core}", f"-I{ARDUINO}/variants/standard"]
    sources = [core / name for name in ("main.cpp", "wiring.c", "wiring_analog.c", "wiring_digital.c", "hooks.c")]
    run("avr-gcc", *board, "sketch.cpp", "speed.c", *sources, "-o", "sketch.elf", "-lm", cwd=tmp_path)
    assert "speed_step" in run("avr-nm", "sketch.elf", cwd=tmp_path).stdout
