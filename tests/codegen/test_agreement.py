"""Every target computes what `evaluate` does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fistool
from fistool import Rule, Variable
from tests import strategies, systems
from tests.codegen import samples
from tests.codegen.targets import (
    assert_agrees,
    c_functions,
    compiled_functions,
    exported_files,
    needs,
    probes,
    python_functions,
)

EXPORTED = [python_functions, pytest.param(c_functions, marks=needs("gcc"))]
EVERY_TARGET = [*EXPORTED, compiled_functions]


def assert_all_agree(target, batch, **options):
    for fis, function in zip(batch, target(batch, **options), strict=True):
        assert_agrees(fis, function, **options)


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_matlabs_published_tips(target, tipper):
    (tip,) = target([tipper])
    found = [tip(row)[0][0] for row in ([2, 1], [4, 5], [7, 8])]
    assert found == pytest.approx([7.0169, 14.4585, 20.3414], abs=5e-5)


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_every_shape_operator_and_method_at_random_inputs_and_corners(target):
    batch = samples.every_feature()
    if target is compiled_functions:
        # Compiling takes seconds, so Numba gets every shape once, and each way through the kernel once.
        ways = {(fis.type, fis.is_type2, fis.defuzz_method): fis for fis in reversed(samples.every_feature(slice(3)))}
        batch = [fis for fis in ways.values() if fis.defuzz_method not in ("lom", "leftmost", "rightmost", "wtsum")]
    for fis, function in zip(batch, target(batch), strict=True):
        assert_agrees(fis, function, probes(fis, 60))


@given(strategies.systems(), st.sampled_from(["warn", "clip"]), st.sampled_from(["midpoint", "nan", -7]))
@settings(max_examples=2 * settings().max_examples)
def test_any_system_in_python(fis, out_of_range, no_rule):
    assert_all_agree(python_functions, [fis], out_of_range=out_of_range, no_rule=no_rule)


@needs("gcc")
@given(st.lists(strategies.systems(), min_size=5, max_size=5), st.sampled_from([101, 2, 300]))
@settings(max_examples=settings().max_examples // 3)
def test_any_system_in_c(batch, count):
    assert_all_agree(c_functions, batch, samples=count)


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_the_features_that_matlab_lacks(target):
    assert_all_agree(target, samples.foreign_features())


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_a_mamdani_output_of_point_lists(target):
    x = Variable("x", (0, 1), [("on", "trimf", (0, 1, 1))])
    y = Variable("y", (0, 4), [("bent", "discretemf", (0, 0, 1, 1, 2, 0.25, 4, 0.75))])
    (function,) = target([fistool.mamdani([x], [y], [Rule(1, 1)])], samples=5)
    # The degrees at 0, 1, 2, 3 and 4 are 0, 1, 0.25, 0.5 and 0.75, and the rule cuts them off at x.
    assert [function([at])[0][0] for at in (1.0, 0.5)] == pytest.approx([6 / 2.5, 4.5 / 1.75])


@given(strategies.foreign_systems(), st.sampled_from(["midpoint", -7]))
def test_any_system_with_such_features_in_python(fis, no_rule):
    assert_all_agree(python_functions, [fis], no_rule=no_rule)


@needs("gcc")
def test_such_features_in_single_precision():
    batch = samples.foreign_features()
    for fis, function in zip(batch, c_functions(batch, precision="float"), strict=True):
        assert_agrees(fis, function, systems.random_rows(fis, 50), tolerance=1e-4)


def _kind(fis):
    """Systems of one kind differ only in their numbers and in how many terms and rules they have."""
    shapes = frozenset(term.shape for variable in fis.inputs + fis.outputs for term in variable.terms)
    methods = fis.and_method, fis.or_method, fis.imp_method, fis.agg_method, fis.defuzz_method, fis.type_reduction
    return shapes, methods, len(fis.inputs), len(fis.outputs)


@needs("gcc")
def test_every_kind_of_real_system_in_c_and_a_third_of_them_in_python(shared):
    paths = systems.corpus("evaluates", "type2")
    assert len(paths) > 200
    batch = list({_kind(fis): fis for fis in (systems.quietly(fistool.read, path) for path in paths)}.values())
    for target, some in ((c_functions, batch), (python_functions, batch[::3])):
        for fis, function in zip(some, target(some), strict=True):
            assert_agrees(fis, function, probes(fis, 10))


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_terms_too_many_for_a_line_each(target):
    assert_all_agree(target, [samples.grid(2, 30, lower=(0.9, 0.2))], samples=5001)


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_a_product_of_gaussians_takes_one_exp_for_each_rule(target):
    inputs = [Variable(name, (-2, 2), [("p", "gaussmf", (1, 0)), ("q", "gaussmf", (0.5, 1))]) for name in "ab"]
    output = Variable("y", (0, 9), [("one", "constant", 1), ("five", "constant", 5)])
    fis = fistool.sugeno(inputs, [output], [Rule((1, 1), 1), Rule((2, 2), 2, 0.5)])
    assert "def log_gaussmf" in exported_files(fis, "a.py")["a.py"]
    (function,) = target([fis])
    first, second = np.exp(-2), 0.5 * np.exp(-4)  # at a = 0, b = 2
    assert function([0, 2])[0][0] == pytest.approx((first + 5 * second) / (first + second))
    assert_agrees(fis, function, [*probes(fis), [100, 0], [np.inf, 0], [0, 1e300]])


@pytest.mark.parametrize("target", EXPORTED)
def test_rules_that_say_nothing(target):
    bare = [Variable("x", (0, 1))]
    missed = [Variable("y", (0, 1), [("spike", "trimf", (0.505, 0.505, 0.505))])]
    batch = [
        fistool.mamdani(bare, bare, [Rule(0, 0)]),
        fistool.sugeno(bare, bare, [Rule(0, 0), Rule(0, 0, 1, "or")]),
        fistool.mamdani(bare, missed, [Rule(0, 1)]),
    ]
    assert_all_agree(target, batch)


@pytest.mark.parametrize("target", EXPORTED)
def test_inputs_at_which_exp_and_pow_overflow(target):
    terms = [("s", "sigmf", (900, 0)), ("b", "gbellmf", (1e-3, 200, 0)), ("u", "gbellmf", (1, -2, 0))]
    levels = [(f"k{k}", "constant", k) for k in (1, 2, 3)]
    rules = [Rule(k, k) for k in (1, 2, 3)]
    fis = fistool.sugeno([Variable("x", (-1, 1), terms)], [Variable("y", (0, 3), levels)], rules)
    assert_agrees(fis, *target([fis]), [[-1], [0], [1], [1e300], [-np.inf], [np.inf]])


@needs("gcc")
def test_optimised_c_in_single_precision():
    batch = [fis for fis in samples.every_feature() if fis.defuzz_method in ("centroid", "wtaver", "wtsum")]
    batch = [fis for fis in batch if "drastic" not in fis.or_method]  # which jumps where a degree rounds to 0
    for fis, function in zip(batch, c_functions(batch, "-O2", precision="float"), strict=True):
        assert_agrees(fis, function, systems.random_rows(fis, 50), tolerance=1e-5)
