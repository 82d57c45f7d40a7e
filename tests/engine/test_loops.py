"""Small calls of `evaluate`, once they have gone over to the kernel."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fistool
from fistool import DataError, FistoolError, FistoolWarning
from fistool.engine import batch
from fistool.engine.kernel import loops
from fistool.model.categories import category_input
from tests import systems
from tests.codegen import samples


@pytest.fixture(params=["plain Python", "machine code"])
def warmed(monkeypatch, request):
    """Runs a loop that is long enough, and then counts the blocks that the array engine still gets."""
    monkeypatch.setattr(loops, "_EFFORT_TO_SPECIALISE", 3)
    monkeypatch.setattr(loops, "_EFFORT_TO_COMPILE", 6 if request.param == "machine code" else np.inf)

    def warm(fis, row, **options):
        for _ in range(15):
            fistool.evaluate(fis, row, **options)
        calls, original = [], batch.evaluate_block
        monkeypatch.setattr(batch, "evaluate_block", lambda *arguments: calls.append(1) or original(*arguments))
        return calls

    return warm


def test_every_plain_form_of_a_row_gets_matlabs_number_in_its_own_form(warmed, tipper):
    calls, tip = warmed(tipper, [2, 1]), pytest.approx(7.016879143127)
    for row in ([2, 1], (2.0, 1.0), np.array([2, 1]), [np.float32(2), True]):
        assert fistool.evaluate(tipper, row).tolist() == [tip]
    for row in ([[2, 1]], np.array([[2.0, 1.0]])):
        assert fistool.evaluate(tipper, row).tolist() == [[tip]]
    assert fistool.evaluate(tipper, {"food": 1, "service": 2}) == {"tip": tip}
    assert np.isnan(fistool.evaluate(tipper, [2, np.nan])).all()
    assert not calls
    assert fistool.evaluate(tipper, [[2, 1], [2, 1]]).tolist() == [[tip], [tip]]
    assert fistool.evaluate(tipper, np.ma.array([2, 1], mask=[0, 1])).mask.all()


def test_warnings_and_errors_stay_the_same(warmed):
    fis = samples.gap()
    warmed(fis, 1.0)
    for _ in range(2):
        with pytest.warns(FistoolWarning, match="of 1 row, 1 had no rule fire"):
            assert fistool.evaluate(fis, [5]) == [10]
        with pytest.warns(FistoolWarning, match="outside its range"):
            assert fistool.evaluate(fis, [11]) == [9]
    assert fistool.evaluate(fis, [5], no_rule=-1) == [-1]
    assert fistool.evaluate(fis, [11], out_of_range="clip") == [8]
    for row in ([1, 2], ["one"], [], {"z": 1}, [1j], np.array([[[1.0]]]), np.array([1], "datetime64[ns]")):
        with pytest.raises(DataError):
            fistool.evaluate(fis, row)
    for options in ({"no_rule": "zero"}, {"no_rule": True}, {"out_of_range": "clamp"}, {"samples": 101.0}):
        with pytest.raises(FistoolError, match=next(iter(options))):
            fistool.evaluate(fis, [1], **options)


def test_what_float_would_take_is_still_refused(warmed, tipper):
    warmed(tipper, [2, 1])
    root = np.complex128(1 + 1j)
    for row in ([2.0, root], [[2.0, root]], {"service": 2.0, "food": np.timedelta64(1)}):
        with pytest.raises(DataError):
            fistool.evaluate(tipper, row)


in_machine_code = pytest.mark.parametrize("warmed", ["machine code"], indirect=True)


@in_machine_code
def test_a_second_thread_that_compiles_leaves_the_tables_in_use_alone(warmed, tipper):
    warmed(tipper, [2, 1])
    loop = tipper.derived(loops.Loop, "warn", None)
    in_use = loop._runner.address
    loop._compile()
    assert loop._runner.address == in_use


@in_machine_code
def test_a_numba_that_does_not_import_stops_no_loop(warmed, monkeypatch):
    monkeypatch.setitem(sys.modules, "fistool.engine.kernel.compiled", None)
    fis = samples.gap()
    warmed(fis, 1.0)
    assert fistool.evaluate(fis, 1.0) == [2]
    assert fistool.evaluate(fis, [[1.0], [10.0]]).tolist() == [[2], [8]]


@in_machine_code
def test_small_batches_go_over_too_unless_a_row_has_trouble(warmed):
    fis = samples.gap()
    calls = warmed(fis, [[1], [9]])
    assert fistool.predict(fis, [1, 9, np.nan]) == pytest.approx([2, 7, np.nan], nan_ok=True)
    assert fistool.evaluate(fis, pd.DataFrame({"x": [1, 9]}, index=[5, 3])).to_dict() == {"y": {5: 2, 3: 7}}
    assert not calls
    with pytest.warns(FistoolWarning, match="of 3 rows, 1 had an input outside its range and 1 had no rule fire"):
        assert fistool.predict(fis, [1, 5, 11]) == pytest.approx([2, 10, 9])


def test_one_row_goes_over_in_any_form(warmed):
    fis = samples.gap()
    calls = warmed(fis, 1.0)
    assert fistool.predict(fis, pd.DataFrame({"x": [9]})) == pytest.approx([7])
    assert not calls


def test_a_number_that_names_a_category_is_not_taken_for_its_code(warmed):
    cylinders = category_input("cylinders", {"8": 0, "4": 4})
    thirst = fistool.Variable("thirst", (0, 20), [("much", "constant", 15), ("little", "constant", 6)])
    fis = fistool.sugeno([cylinders], [thirst], [fistool.Rule(1, 1), fistool.Rule(2, 2)])
    calls = warmed(fis, [8], out_of_range="clip")
    assert fistool.evaluate(fis, [8], out_of_range="clip") == [15]
    assert not calls


def test_a_large_system_skips_plain_python(monkeypatch):
    monkeypatch.setattr(loops, "_EFFORT_TO_SPECIALISE", 1)
    small, large = samples.grid(2, 5), samples.grid(4, 5)
    for fis in (small, large):
        fistool.evaluate(fis, [1] * len(fis.inputs))
    assert [fis.derived(loops.Loop, "warn", None).takes_numbers for fis in (small, large)] == [True, False]


def test_rows_out_of_range_are_compiled_too_if_they_are_ignored(warmed):
    fis = samples.gap()
    calls = warmed(fis, [1], out_of_range="ignore")
    assert fistool.evaluate(fis, [11], out_of_range="ignore") == [9]
    assert not calls


def test_a_defuzzifier_that_hangs_on_ties_stays_with_the_array_engine(warmed, tipper):
    fis = tipper.replace(defuzz_method="mom")
    calls = warmed(fis, [2, 1])
    fistool.evaluate(fis, [2, 1])
    assert calls


def test_a_short_loop_imports_no_numba():
    script = (
        "import sys, fistool; fis = fistool.read('examples/tipper.fis');"
        " [fistool.evaluate(fis, [2, 1]) for _ in range(1000)]; print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=systems.ROOT).strip() == b"False"
