import gc
import inspect
import os
import pickle
import subprocess
import sys
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import fistool
from fistool import DataError, FistoolError, FistoolWarning, Rule, Variable
from fistool.engine.kernel import machine
from fistool.engine.kernel.compiled import Compiler
from fistool.engine.options import Options
from fistool.engine.plan import plan_for
from fistool.model.categories import category_input
from tests import systems
from tests.codegen import samples
from tests.codegen.targets import assert_agrees, compiled_functions, run


@pytest.fixture(scope="module")
def tip():
    return fistool.compile(systems.tipper())


@pytest.fixture(scope="module")
def strict():
    return fistool.compile(samples.gap(), out_of_range="error", no_rule="error")


def test_any_kind_of_number_is_taken(tip):
    answers = {tip(2.0, 1.0), tip(2, 1), tip(np.float32(2), np.uint8(1)), tip(food=True, service=2)}
    assert [type(answer) for answer in answers] == [float]
    assert answers.pop() == pytest.approx(7.0169, abs=5e-5)


@pytest.mark.parametrize("arguments", [(2, "two"), (2, None), (2, 1j), (2, [1, "two"])])
def test_what_is_no_number_is_refused_with_the_inputs_names(tip, arguments):
    with pytest.raises(DataError, match="'food': expected"):
        tip(*arguments)


def test_a_call_that_does_not_fit_the_inputs_is_a_type_error(tip):
    assert tip(2, food=1) == tip(2, 1)
    for row, named in ((2,), {}), ((2, 1, 0), {}), ((2,), {"service": 1}), ((2,), {"fod": 1}), ((2, 1), {"food": 1}):
        with pytest.raises(TypeError, match="argument"):
            tip(*row, **named)


def test_several_outputs_come_as_a_tuple_whatever_the_names():
    fis = samples.awkwardly_named()
    row = [0.5] * len(fis.inputs)
    answer = fistool.compile(fis)(*row)
    assert isinstance(answer, tuple)
    assert answer == pytest.approx(fistool.evaluate(fis, row))


def test_inside_a_numba_loop(tip):
    @numba.njit(nogil=True)
    def total(count):
        tips = 0.0
        for _ in range(count):
            tips += tip(2, 1.0)
        return tips

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(total, [10**5] * 2)) == pytest.approx([701_687.9] * 2)


def test_as_the_right_hand_side_of_an_ode(strict):
    # Above 6 the system gives x - 2, so x' = 2 - x from 10.
    solution = solve_ivp(lambda _, x: -strict(*x), (0, 0.5), [10], rtol=1e-9)
    assert solution.y[0, -1] == pytest.approx(2 + 8 * np.exp(-0.5))


def test_each_warning_is_given_once_even_from_numba():
    level = fistool.compile(samples.gap())
    with pytest.warns(FistoolWarning, match=r"inputs \[5\], no rule fires") as caught:
        assert (level(5), level(5)) == (10, 10)
    assert [each.filename for each in caught] == [__file__]
    outer = numba.njit(lambda x: level(x), nogil=True)
    with pytest.raises(FistoolWarning, match="outside its range"):  # the tests turn warnings into errors
        outer(11.0)
    with pytest.warns(FistoolWarning, match="outside its range"):
        assert outer(11.0) == 9
    assert level(12) == 10


def test_a_warning_for_one_row_does_not_wait_for_the_code_for_arrays(monkeypatch):
    monkeypatch.delattr(machine, "run_rows")
    with pytest.warns(FistoolWarning, match="outside its range"):
        assert fistool.compile(samples.gap())(12) == 10


def test_a_row_out_of_range_and_without_a_rule_is_warned_of_for_each():
    with pytest.warns(FistoolWarning) as caught:
        assert fistool.compile(samples.gap())(20) == 10
    assert [str(each.message).split()[4] for each in caught] == ["an", "no"]


def test_errors_name_the_variable(strict):
    with pytest.raises(DataError, match=r"^'x' is 11, outside its range \[0 10\]"):
        strict(11)
    with pytest.raises(DataError, match=r"no rule gives 'y' a value at the inputs \[5\]"):
        numba.njit(lambda x: strict(x))(5.0)
    assert strict(1) == 2
    assert np.isnan(strict(np.nan))


def test_clipping_and_a_fallback_are_silent():
    level = fistool.compile(samples.gap(), out_of_range="clip", no_rule=-1)
    assert [level(x) for x in (-50, 5, 50)] == [2, -1, 8]


def test_a_users_function_outlives_the_compiled_one():
    scope = {"level": fistool.compile(samples.gap().replace(defuzz_method="wtsum"))}
    outer = numba.njit("float64(float64)")(eval("lambda x: level(x)", scope))
    scope.clear()
    machine._cached_machine.cache_clear()
    gc.collect()
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert outer(5) == 10
    assert len(caught) == 1


def test_two_globals_of_one_structure_keep_their_own_numbers():
    first, second = (fistool.compile(samples.gap(), no_rule=value) for value in (-1, -2))
    assert numba.njit(lambda x: (first(x), second(x)))(5.0) == (-1, -2)


def test_a_generator_keeps_its_argument_alive_and_then_lets_it_go():
    @numba.njit
    def levels(level):
        yield level(1.0)

    level = fistool.compile(samples.gap())
    block, running = weakref.ref(level.runner), levels(level)
    del level
    gc.collect()
    assert block() is not None
    assert list(running) == [2]
    del running
    gc.collect()
    assert block() is None


def test_numbas_cache_on_disk_holds_no_systems_numbers(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, numba, fistool\n"
        "from tests.codegen import samples\n"
        "level = fistool.compile(samples.gap(), no_rule=float(sys.argv[1]))\n"
        "@numba.njit(cache=True)\n"
        "def as_global(): return level(5.0)\n"
        "@numba.njit(cache=True)\n"
        "def as_argument(f): return f(5.0)\n"
        "print(as_global(), as_argument(level), len(as_argument.stats.cache_hits))\n"
    )
    environment = os.environ | {"PYTHONPATH": str(systems.ROOT)}
    printed = [run(sys.executable, script, value, env=environment).stdout.strip() for value in (1, 2)]
    assert printed == ["1.0 1.0 0", "2.0 2.0 1"]


def test_as_a_class_attribute_it_is_no_method(tip):
    assert type("Plant", (), {"controller": tip})().controller(2, 1) == tip(2, 1)
    assert list(inspect.signature(tip).parameters) == ["service", "food"]


def test_it_can_be_sent_to_another_process():
    script = "import pickle, sys; level = pickle.load(sys.stdin.buffer); print(level(1), level(5))"
    sent = pickle.dumps(fistool.compile(samples.gap()))
    done = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, check=True)
    assert done.stdout.split() == [b"2.0", b"10.0"]
    assert b"no rule fires" in done.stderr


def test_fifteen_thousand_rules():
    fis = samples.grid(6, 5)
    assert_agrees(fis, *compiled_functions([fis]))


@pytest.mark.parametrize("options", [{"out_of_range": "clamp"}, {"no_rule": "zero"}, {"samples": 1}])
def test_bad_options(tipper, options):
    with pytest.raises(FistoolError, match=next(iter(options))):
        fistool.compile(tipper, **options)


def test_arrays_broadcast(tip):
    assert tip([2, 4], np.array([1, 5])) == pytest.approx([7.016879143127, 14.458472464309])
    assert tip(food=np.ones((2, 1)), service=np.full(3, 2)) == pytest.approx(np.full((2, 3), 7.016879143127))
    assert tip([], 1).shape == (0,)
    rows = systems.random_rows(systems.tipper(), 50_001)
    np.testing.assert_allclose(tip(*rows.T), fistool.predict(systems.tipper(), rows), rtol=1e-12)


def test_arrays_warn_and_raise_as_single_rows_do(strict):
    level = fistool.compile(samples.gap())
    with pytest.warns(FistoolWarning) as caught:
        np.testing.assert_equal(level([1, 5, 11, np.nan, 5]), [2, 10, 9, np.nan, 10])
    assert [str(each.message)[:18] for each in caught] == ["at the inputs [5],", "at the inputs [11]"]
    with pytest.raises(DataError, match="'x' is 11"):
        strict([1, 11])


def test_other_numbers_need_no_compiling_even_in_a_users_function():
    twice = numba.njit(lambda level, x: 2 * level(x=x))
    edited = samples.gap().with_term("y", "little", params=[3]).with_term("x", "low", params=(-4, 0, 6))
    summed = samples.gap().replace(defuzz_method="wtsum")  # another structure, whose one rule fires 0.75 at 1
    assert [twice(fistool.compile(fis), 1) for fis in (samples.gap(), edited, summed)] == [4, 6, 3]
    assert len(twice.signatures) == 1


def test_a_plan_with_other_numbers_reaches_the_compiled_function(tipper):
    edited = tipper.with_term("tip", 1, params=(0, 2, 20)).with_term("service", 1, params=(3, 1))
    plan = plan_for(tipper)._replace(numbers=plan_for(edited).numbers)
    function = Compiler(plan_for(tipper), Options()).for_plan(plan)
    assert function.fis == edited
    assert_agrees(edited, lambda row: ([function(*row)], None), systems.random_rows(edited, 20))


def test_nothing_keeps_a_compiled_system_alive():
    fis = samples.gap()
    alive = weakref.ref(fis)
    assert fistool.compile(fis)(1) == 2
    del fis
    gc.collect()
    assert alive() is None


def test_without_numba_what_needs_it_says_so_and_a_loop_of_evaluate_runs():
    script = """
import sys
sys.modules["numba"] = None
import fistool.neurons
fis = fistool.read("examples/tipper.fis")
print(len({fistool.evaluate(fis, [2, 1])[0] for _ in range(400)}))
jobs = lambda: fistool.compile(fis), lambda: fistool.tune(fis, lambda tip: tip(2, 1)), lambda: fistool.neurons.Adaline
for job in jobs:
    try:
        job()
    except fistool.FistoolError as error:
        print(error)
"""
    answers, *errors = run(sys.executable, "-c", script, cwd=systems.ROOT).stdout.splitlines()
    assert answers == "1"
    assert ["need Numba" in error for error in errors] == [True] * 3


def test_without_the_jit_the_kernel_runs_as_python():
    script = "import fistool, tests.systems as s; f = fistool.compile(s.tipper()); print(f(2, 1), *f([4], 5))"
    done = run(sys.executable, "-c", script, cwd=systems.ROOT, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert list(map(float, done.stdout.split())) == pytest.approx([7.016879143127, 14.458472464309])


@pytest.mark.parametrize("copies", [1, 10_000])
def test_a_category_named_like_the_code_of_another_is_translated_once(copies):
    gear = category_input("gear", {"a": 1.0, "b": 2.0, "c": 3.0})
    gear = replace(gear, terms=[replace(term, name=str(at)) for at, term in enumerate(gear.terms)])
    speed = Variable("speed", (0, 50), [(str(value), "constant", [value]) for value in (10, 20, 30)])
    function = fistool.compile(fistool.sugeno([gear], [speed], [Rule((at,), at) for at in (1, 2, 3)]))
    assert [function(0), function(1), function("2")] == [10, 20, 30]
    assert function([0, 1, 2] * copies).tolist() == function(["0", "1", "2"] * copies).tolist() == [10, 20, 30] * copies


def test_an_array_of_one_number_gives_an_array(tip):
    """float() takes a masked one, and also a plain one before NumPy 2.4 and a Series before pandas 3."""
    for one in np.array([2.0]), np.ma.array([2.0]), pd.Series([2.0]):
        assert tip(one, 1).tolist() == pytest.approx([7.016879143127])
    assert tip(np.ma.array([2.0], mask=True), 1).mask.tolist() == [True]
    assert tip(np.array(2.0), 1) == tip(2, 1)


def test_a_structure_that_comes_back_after_many_others_is_not_loaded_again():
    """Numba never frees machine code, so a service that takes turns among many systems would grow without end."""

    def code_address():
        machine._cached_machine.cache_clear()
        return fistool.compile(samples.gap()).runner._header[machine.CODE]

    assert code_address() == code_address()
