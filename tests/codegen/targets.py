"""Running generated code, and comparing it with `evaluate`."""

import ctypes
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest

import fistool
from fistool.codegen.exporting import prepare
from tests.systems import quietly, random_rows

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[:4000]
    return done


def exported_files(fis, path, **options):
    """What `export` would write, as {file name: text}, the file that `path` names first."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the system has a gap")
        return prepare(fis, path, **options).texts


def in_python(fis, **options):
    """The exported module's namespace."""
    module = {}
    exec(exported_files(fis, "model.py", **options)["model.py"].encode(), module)
    return module


def _with_status(infer, fis, array):
    def call(row):
        outputs = array([0.0] * len(fis.outputs))
        status = infer(array(list(map(float, row))), outputs)
        return list(outputs), status

    return call


def python_functions(systems, **options):
    """For each system, row -> (outputs, status)."""
    return [_with_status(in_python(fis, **options)["infer"], fis, list) for fis in systems]


def c_functions(systems, optimise="-O0", **options):
    """The same from C. All the systems go through the compiler together, which also shows that they can."""
    names = [f"model{at}" for at in range(len(systems))]
    sources = [exported_files(fis, f"{name}.c", **options) for fis, name in zip(systems, names, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "all.c"), Path(folder, "all.so")
        source.write_text("".join(text for files in sources for text in reversed(files.values())), encoding="utf-8")
        run("gcc", "-std=c99", *STRICT, optimise, "-shared", "-fPIC", source, "-o", binary, "-lm")
        library = ctypes.CDLL(str(binary))
    real = getattr(ctypes, f"c_{options.get('precision', 'double')}")
    return [
        _with_status(getattr(library, f"{name}_evaluate"), fis, lambda values: (real * len(values))(*values))
        for fis, name in zip(systems, names, strict=True)
    ]


def compiled_functions(systems, **options):
    """The same from `compile`, which has no status."""
    functions = [fistool.compile(fis, **options) for fis in systems]
    return [lambda row, each=each: (np.ravel(quietly(each, *row)), None) for each in functions]


def probes(fis, count=20):
    """Random rows, rows made of the terms' corners and the ranges' ends, a row out of range, and one with NaN."""
    rng = np.random.default_rng(0)
    columns = []
    for variable in fis.inputs:
        corners = [value for term in variable.terms for value in term.corners]
        columns.append(np.resize(rng.permutation([*variable.range, *corners]), count))
    outside = [1.25 * high - 0.25 * low for low, high in (variable.range for variable in fis.inputs)]
    return np.vstack([random_rows(fis, count), np.column_stack(columns), outside, [np.nan, *outside[1:]]])


def _hangs_on_rounding(fis, row, found, allowed, options):
    """Whether `evaluate` gives these outputs within a hair of this row. The defuzzifiers that pick a sample jump."""
    jumping = ("mom", "mom_first", "som", "lom", "leftmost", "rightmost", "bisector")
    if all(each.defuzz_method not in jumping for each in fis.systems) or np.isnan(row).any():
        return False
    spans = np.ptp([variable.range for variable in fis.inputs], axis=1)
    nearby = row + spans * np.random.default_rng(0).uniform(-1e-12, 1e-12, (40, len(row)))
    outputs = quietly(fistool.evaluate, fis, [row, *nearby], **options)
    return ((np.nanmin(outputs, axis=0) - allowed <= found) & (found <= np.nanmax(outputs, axis=0) + allowed)).all()


def assert_agrees(fis, function, rows=None, tolerance=1e-9, **options):
    """Outputs to within a fraction of their range, and the status where there is one."""
    rows = probes(fis) if rows is None else np.asarray(rows, dtype=float)
    expected = quietly(fistool.evaluate, fis, rows, **options)
    found, statuses = zip(*map(function, rows.tolist()), strict=True)
    allowed = tolerance * np.ptp([variable.range for variable in fis.outputs], axis=1)
    close = np.isclose(found, expected, rtol=1e-13, atol=allowed, equal_nan=True).all(axis=1)
    wrong = [at for at in np.flatnonzero(~close) if not _hangs_on_rounding(fis, rows[at], found[at], allowed, options)]
    assert not wrong, f"at {rows[wrong[0]].tolist()}: {found[wrong[0]]} for {expected[wrong[0]]}\n{str(fis)[:3000]}"
    if statuses[0] is not None and options.get("out_of_range") != "clip":
        trouble = fistool.diagnose(fis, rows, samples=options.get("samples", 101))
        assert list(statuses) == (trouble.no_rule + 2 * trouble.out_of_range + 4 * trouble.missing).tolist()
