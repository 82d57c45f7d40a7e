"""Exported C where a number has 32 bits, and where memory is short."""

import re
import subprocess

import numpy as np
import pytest

import fistool
from fistool import FistoolWarning, Rule, Variable
from tests import systems
from tests.codegen import samples
from tests.codegen.targets import assert_agrees, c_functions, exported_files, needs

#: A narrow term of each shape with tails, about the centre c.
TAILED = {
    "gaussmf": lambda c: (0.03, c),
    "gauss2mf": lambda c: (0.03, c, 0.04, c + 0.01),
    "gbellmf": lambda c: (0.02, 20, c),
    "psigmf": lambda c: (300, c - 0.02, -300, c + 0.02),
}


def far_apart(shape, kind="sugeno", lower=(), **methods):
    """Two rules in opposite corners, so that most rows fire both below 1e-45."""
    terms = [("p", shape, TAILED[shape](0), *lower), ("q", shape, TAILED[shape](1), *lower)]
    results = [("one", "constant", 1), ("five", "linear", (1, -1, 5))]
    if kind == "mamdani":
        results = [("one", "trimf", (0, 1, 3)), ("five", "trimf", (2, 5, 6))]
    inputs, rules = [Variable(name, (0, 1), terms) for name in "ab"], [Rule((1, 1), 1, 0.5), Rule((2, 2), 2)]
    return getattr(fistool, kind)(inputs, [Variable("y", (0, 6), results)], rules, **methods)


@needs("gcc")
def test_a_float_answers_wherever_evaluate_does():
    batch = [far_apart(shape, and_method=method) for shape in TAILED for method in ("prod", "min")]
    batch += [far_apart("gaussmf", "mamdani"), far_apart("gaussmf", "mamdani", imp_method="prod", agg_method="sum")]
    either = [Rule((1, 1), 1, 1, "or"), Rule((2, 0), 2), Rule((2.2, -1), 2)]
    batch += [far_apart("gaussmf", or_method=method).with_rules(either) for method in ("probor", "max", "sum")]
    for fis, function in zip(batch, c_functions(batch, precision="float"), strict=True):
        rows = systems.random_rows(fis, 200).astype(np.float32)
        assert_agrees(fis, function, rows[fistool.strengths(fis, rows).max(axis=1) > 1e-300], tolerance=1e-3)


@needs("gcc")
def test_faint_strengths_by_hand():
    (function,) = c_functions([far_apart("gaussmf")], precision="float")
    # Both rules fire at exp(-278), and the first has half the weight.
    assert function([0.5, 0.5]) == ([pytest.approx((0.5 * 1 + 5) / 1.5, abs=1e-3)], 0)
    assert function([9, -9]) == ([3], 3)


@needs("gcc")
def test_a_faint_rule_still_sets_an_end_of_a_type2_interval():
    terms = [("far", "gaussmf", (0.05, 0), 1, 0.2), ("near", "trimf", (0.9, 2, 3), 1, 0.5)]
    output = Variable("y", (0, 6), [("one", "constant", 1), ("five", "constant", 5)])
    fis = fistool.sugeno([Variable("x", (0, 3), terms)], [output], [Rule(1, 1), Rule(2, 2)])
    # At 1, the first rule's strength lies in [0, exp(-200)], and the second's in [0, 0.09].
    assert c_functions([fis], precision="float")[0]([1]) == ([pytest.approx(3)], 0)


@needs("gcc")
def test_a_clustered_model_of_concrete_in_floats(shared):
    data = np.loadtxt(shared / "regression" / "concrete.txt")
    X, y = data[:, :-1], data[:, -1]
    fis = fistool.train(fistool.generate(X, y, method="fcm", clusters=5), X, y, method="hybrid").fis
    rows = np.vstack([X, systems.random_rows(fis, 500)])
    rows = rows[fistool.strengths(fis, rows).max(axis=1) > 1e-300]
    assert_agrees(fis, *c_functions([fis], precision="float"), rows, tolerance=1e-3, out_of_range="clip")


def test_coefficients_that_a_float_cannot_carry_are_told_of():
    x = Variable("x", (1e6, 1e6 + 1), [("any", "trapmf", (0, 0, 2e6, 2e6))])
    fis = fistool.sugeno([x], [Variable("y", (0, 1), [("rise", "linear", (1, -1e6))])], [Rule(1, 1)])
    with pytest.warns(FistoolWarning, match=r"'y' is off by up to 0\.031"):  # half of a float's step of 1/16
        exported_files(fis, "a.c", precision="float")


@pytest.mark.parametrize("no_rule", ["nan", "error", np.inf])
def test_tables_hold_finite_numbers_as_microsofts_compiler_needs(no_rule):
    source = exported_files(far_apart("gaussmf"), "a.c", no_rule=no_rule, precision="float")["a.c"]
    tables = re.findall(r"static const [^;]*;", source)
    assert tables
    assert not re.search("NAN|INFINITY", "".join(tables))


@pytest.mark.parametrize(
    ("fis", "samples", "reason"),
    [
        (samples.grid(4, 10), 101, "one array would take 40000 bytes, of at most 32767"),
        (samples.grid(1, 2), 9000, "one array would take 71992 bytes"),
        (samples.grid(3, 21, lower=(1, 0.1)), 2500, r"its tables would take \d+ bytes, of at most 65536"),
    ],
    ids=["rules", "samples", "reach"],
)
def test_what_is_too_large_for_an_avr_says_so(fis, samples, reason):
    source, header = exported_files(fis, "a.c", samples=samples).values()
    assert re.search(f"too large for an AVR: {reason}", header)
    assert re.search(f"#ifdef __AVR__\n#error .*{reason}", source)


@needs("avr-gcc")
def test_an_avrs_compiler_stops_at_such_a_system(tmp_path):
    source, _ = fistool.export(samples.grid(3, 21, lower=(1, 0.1)), tmp_path / "a.c", samples=2500)
    done = subprocess.run(["avr-gcc", "-mmcu=atmega2560", "-fsyntax-only", source], capture_output=True, text=True)
    assert "error: #error This system is too large for an AVR" in done.stderr
