"""Version 4, sparse matrices, and the files that Octave saves."""

import io
import shutil
import subprocess

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fistool
from fistool import FistoolError
from fistool.formats.mat import is_mat_file, read_columns, read_system
from fistool.formats.mat_contents import contents_of, octave_variables
from tests.mat.test_mat import old_struct, saved

pytestmark = pytest.mark.usefixtures("in_this_process")

X = np.array([[1, 0], [0, 2.5], [0, 0]])
PAIR = (
    b"# name: X\n# type: matrix\n# rows: 2\n# columns: 2\n 1 2\n 3 4\n\n\n"
    b"# name: Y\n# type: matrix\n# rows: 2\n# columns: 1\n 5\n 6\n"
)
OCTAVE = r"""
X = [1 0; 0 2.5; 0 0]; S = sparse(X); F = single(X); I = int32([1 2; 3 4; 5 6]); B = X > 0; r = 0:0.1:0.3; D = eye(2);
odd = [NaN NA -Inf 1/3]; Z = X + 1i; none = []; note = "a\n# name: no\n# type: scalar\n1"; f = @(x) x + X;
s.g = f; s.m = I; c = {'', X}; many(1).v = [1 2]; many(2).v = [3 4];
fis = load('fis.mat').fis;
save text.mat; save -v4 v4.mat X S; save -v7 v7.mat X S; save -binary binary.mat X; save -hdf5 hdf5.mat X
"""


def rows_of(data, variable=None, **options):
    return np.column_stack(read_columns(data, "file", variable, **options)[2])


@pytest.mark.parametrize("version", ["4", "5"])
def test_full_and_sparse_matrices(version):
    scipy.io.savemat(stream := io.BytesIO(), {"X": X, "S": scipy.sparse.csc_array(X)}, format=version)
    assert is_mat_file(stream.getvalue())
    assert_array_equal(rows_of(stream.getvalue(), "X,S"), np.hstack([X, X]))


def test_a_vast_sparse_matrix_is_refused():
    with pytest.raises(FistoolError, match="which is the limit"):
        rows_of(saved(S=scipy.sparse.csc_array((10**8, 1000))).read())


def test_samples_in_columns():
    data = saved(P=X.T, T=X[:, 0]).read()
    assert_array_equal(rows_of(data, "P,T"), np.c_[X, X[:, 0]])
    assert_array_equal(rows_of(data, "P", transpose=True), X)


def test_octaves_variables_are_not_stacked():
    data = PAIR.replace(b"\n", b"\r\n")
    assert is_mat_file(data)
    assert_array_equal(rows_of(data, "X,Y"), [[1, 2, 5], [3, 4, 6]])


def test_a_matrix_that_is_cut_short_is_placed():
    with pytest.raises(FistoolError, match="line 9: the matrix 'Y' does not hold"):
        octave_variables(PAIR[:-3])


@given(st.text(), st.sampled_from(["utf-8", "utf-16", "utf-16-le", "utf-32-le"]))
def test_text_is_no_mat_file(text, encoding):
    assert not is_mat_file(f"1\t2\n3\t4\n{text}".encode(encoding))


@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_what_octave_saves(tipper, tmp_path):
    (tmp_path / "fis.mat").write_bytes(saved(fis=old_struct(tipper)).read())
    subprocess.run(["octave", "--quiet", "--eval", OCTAVE], cwd=tmp_path, check=True, capture_output=True)
    found = contents_of(str(tmp_path / "text.mat"))
    whole = [[1, 2], [3, 4], [5, 6]]
    expected = {"X": X, "S": X, "F": X, "c{2}": X, "B": X > 0, "I": whole, "s.m": whole, "D": np.eye(2)}
    expected |= {"r": [[0, 0.1, 0.2, 0.3]], "odd": [[np.nan, np.nan, -np.inf, 1 / 3]], "many(2).v": [[3, 4]]}
    assert found.keys() - expected == {"Z", "none", "note", "f", "s.g", "c{1}", "many(1).v", "fis"}
    for name, matrix in expected.items():
        assert_array_equal(scipy.sparse.coo_array(found[name]).toarray(), matrix, name)
    assert read_system((tmp_path / "text.mat").read_bytes(), "", None) == tipper
    for name in "v4.mat", "v7.mat":
        assert_array_equal(rows_of((tmp_path / name).read_bytes(), "X,S"), np.hstack([X, X]))
    for name in "binary.mat", "hdf5.mat":
        with pytest.raises(FistoolError, match="format, which fistool does not read.*save -v7"):
            rows_of((tmp_path / name).read_bytes())


def test_another_toolboxs_type2_system_is_named(tipper):
    with pytest.raises(FistoolError, match="type-2 system of another toolbox"):
        fistool.read(saved(fis=old_struct(tipper) | {"typeRedMethod": "Karnik-Mendel"}))


@pytest.mark.parametrize(
    ("shape", "params", "lags", "words"),
    [
        ("gaussmf", (1, 0), 0.9, None),
        ("trimf", (0, 1, 2), (0, 0.5), None),
        ("gaussmf", (1, 0), 0.001, "wider than the upper"),
        ("gaussmf", (1, 0), (0.2, 0.4), "is inferred"),
        ("trapmf", (0, 1, 2, 3), 0.2, "is inferred"),
    ],
)
def test_check_notes_only_the_lower_functions_that_are_unsettled(shape, params, lags, words):
    x = fistool.Variable("x", (0, 2), [fistool.Term("a", shape, params, 0.5, lags)])
    fis = fistool.sugeno([x], [fistool.Variable("y", (0, 1), [("k", "constant", 1)])], [fistool.Rule(1, 1)])
    notes = [finding.message for finding in fistool.check(fis) if finding.kind == "unsettled"]
    assert [words in note for note in notes] == [True] * bool(words)
