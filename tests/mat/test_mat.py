"""Systems and data in MAT-files."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.io

import fistool
from fistool import FistoolError, limits
from tests.systems import corpus, quietly, random_rows

pytestmark = pytest.mark.usefixtures("in_this_process")


def structs(items):
    """A MATLAB struct array."""
    return np.array([[tuple(item.values()) for item in items]], dtype=[(key, object) for key in items[0]])


def old_struct(fis):
    """As releases before R2018b hold a system, with parameters padded to four."""

    def variables(side):
        return structs([{"name": each.name, "range": each.range, "mf": terms(each)} for each in side])

    def terms(variable):
        return structs([{"name": t.name, "type": t.shape, "params": [*t.params, 0, 0][:4]} for t in variable.terms])

    rules = [
        {"antecedent": r.antecedent, "consequent": r.consequent, "weight": r.weight, "connection": code}
        for r, code in zip(fis.rules, (2, 1, 2), strict=True)
    ]
    methods = {f"{key}Method": getattr(fis, f"{key}_method") for key in ("and", "or", "imp", "agg", "defuzz")}
    parts = {"input": variables(fis.inputs), "output": variables(fis.outputs), "rule": structs(rules)}
    return {"name": fis.name, "type": fis.type} | methods | parts


def saved(**variables):
    scipy.io.savemat(stream := io.BytesIO(), variables, do_compression=True)
    return io.BytesIO(stream.getvalue())


def test_an_old_struct_under_any_suffix(tipper, tmp_path):
    (tmp_path / "old.fis").write_bytes(saved(system=old_struct(tipper), data=np.eye(3)).read())
    assert fistool.read(tmp_path / "old.fis") == tipper


def test_several_systems(tipper):
    other = tipper.replace(defuzz_method="mom")
    variables = {"first": old_struct(tipper), "results": {"best": old_struct(other)}}
    with pytest.raises(FistoolError, match="'first', 'results.best'; choose with variable="):
        fistool.read(saved(**variables))
    assert fistool.read(saved(**variables), variable="results.best") == other


def test_complex_numbers_are_named_as_the_cause():
    with pytest.raises(FistoolError, match=r"holds 'data' \(complex numbers\)"):
        fistool.read_table(saved(data=np.ones((4, 3)) + 1j))


def test_no_system():
    with pytest.raises(FistoolError, match=r"holds 'data' \(4x3\)"):
        fistool.read(saved(data=np.ones((4, 3))))


def test_a_fault_is_placed(tipper):
    system = old_struct(tipper)
    system["input"][0, 1]["mf"][0, 0]["params"] = [1.0]
    with pytest.raises(FistoolError, match="variable 'fis': input 2, mf 1, .*rancid"):
        fistool.read(saved(fis=system))


def test_the_limit_is_on_the_unpacked_size(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MAT_BYTES", 2**20)
    with pytest.raises(FistoolError, match="past the limit of 1 MB"):
        fistool.read_table(saved(zeros=np.zeros((1000, 200))))


def test_matrices():
    X, y = np.array([[1 / 3, 1.234], [np.nan, 1e300], [123456789012, -5e-324]]), np.array([1, 2, 3], dtype=np.uint8)
    with pytest.raises(FistoolError, match=r"'X' \(3x2\), 'y' \(1x3\)"):
        fistool.read_table(saved(X=X, y=y, count=3))
    table = fistool.read_table(saved(X=X, y=y), variable="X,y")
    np.testing.assert_array_equal(table.to_frame(), np.column_stack([X, y]))
    with pytest.raises(FistoolError, match="expected 3 rows in each"):
        fistool.read_table(saved(X=X, y=y[:2]), variable="X,y")


@pytest.mark.parametrize(
    ("variable", "choice", "inputs", "targets"),
    [
        ("X,Y", {}, [0, 1], [2, 3]),
        ("X,Y", {"target": 4}, [0, 1], [3]),
        ("X,Y", {"inputs": 2}, [1], [2, 3]),
        ("X,Y", {"inputs": "1-3"}, [0, 1, 2], [3]),
        ("P,T", {}, [0], [1, 2, 3]),
        ("both", {}, [0, 1, 2], [3]),
    ],
)
def test_the_last_matrix_is_the_targets(variable, choice, inputs, targets):
    both = np.random.default_rng(0).random((9, 4))
    file = saved(X=both[:, :2], Y=both[:, 2:], P=both[:, :1].T, T=both[:, 1:].T, both=both)
    data = fistool.read_table(file, variable=variable).dataset(**choice)
    np.testing.assert_array_equal(data.X, both[:, inputs])
    np.testing.assert_array_equal(data.y, both[:, targets])


def test_a_target_in_an_earlier_matrix_says_that_the_last_is_taken_as_inputs():
    X, Y = np.random.default_rng(0).random((2, 9, 2))
    with pytest.warns(fistool.FistoolWarning, match="last matrix, which is columns 3, 4, is taken as inputs"):
        data = fistool.read_table(saved(X=X, Y=Y), variable="X,Y").dataset(target=2)
    np.testing.assert_array_equal(data.X, np.column_stack([X[:, 0], Y]))
    np.testing.assert_array_equal(data.y, X[:, 1:])


def test_the_last_matrix_must_fit_a_systems_outputs(tipper):
    X, Y = np.random.default_rng(0).random((2, 9, 2))
    with pytest.raises(FistoolError, match="2 inputs and 1 output, .* the last matrix has 2"):
        fistool.read_table(saved(X=X[:, 0], Y=Y), variable="X,Y").dataset(fis=tipper)


@pytest.mark.parametrize(("variable", "samples"), [("P,T", 1500), ("P,T", 6), ("P", 1500)])
def test_matrices_with_a_sample_in_each_column_are_refused(variable, samples, tipper):
    P, T = np.random.default_rng(0).random((2, 3, samples))
    for fis in None, tipper:
        with pytest.raises(FistoolError, match="transpose=True"):
            fistool.read_table(saved(P=P, T=T), variable=variable).dataset(fis=fis)
    data = fistool.read_table(saved(P=P, T=T), variable="P,T", transpose=True).dataset()
    np.testing.assert_array_equal([data.X, data.y], [P.T, T.T])


def test_a_matlab_table_in_version_7_3_is_matched_by_name(cli, tipper_file, tmp_path):
    matio = pytest.importorskip("matio")
    matio.save_to_mat(tmp_path / "visits.mat", {"visits": pd.DataFrame({"food": [1.0, 5], "service": [2.0, 4]})})
    answer = pd.read_csv(io.StringIO(cli("eval", tipper_file, tmp_path / "visits.mat").stdout))
    assert answer["tip"].tolist() == pytest.approx([7.016879143127, 14.458472464309])


@pytest.mark.parametrize(
    ("name", "variable", "inputs", "rules"),
    [
        ("Ayomide100__anfis_model", None, 5, 32),
        ("fatihaybsn__models__anfis_concrete_model", None, 5, 32),
    ],
)
def test_real_files_open(shared, name, variable, inputs, rules):
    pytest.importorskip("matio")
    fis = fistool.read(shared / "matlab" / "mat" / f"{name}.mat", variable=variable)
    assert (len(fis.inputs), len(fis.rules)) == (inputs, rules)
    assert np.isfinite(quietly(fistool.evaluate, fis, random_rows(fis, 20))).all()


def test_user_defined_shapes_are_kept(shared):
    fis = fistool.read(shared / "matlab" / "mat" / "botlowhao__FIS_WO.mat")
    assert [term.shape for term in fis.inputs[0].terms] == ["smf", "custmf2", "custmf3", "zmf"]


def test_an_object_equals_its_old_struct(shared):
    pytest.importorskip("matio")
    new, old = (fistool.read(shared / "matlab" / "mat" / f"Dyrdak__{name}.mat") for name in ("fuzzy", "fuzzy_old"))
    assert new == old


@pytest.mark.parametrize(
    ("name", "variable", "twin"),
    [
        ("VietLinhTran__fis", "fis", "cfst_sugfis_backprop"),
        ("bhryanh__serie_temporal__xt4", "out_fismat", "oldstruct_2014"),
        ("RamazanKaratut__fuzzyworkspace", "fzy", "student_mamdani"),
    ],
)
def test_matlabs_outputs(shared, name, variable, twin):
    pytest.importorskip("matio")
    fis = fistool.read(shared / "matlab" / "mat" / f"{name}.mat", variable=variable)
    folder = shared / "matlab" / "results" / twin
    rows, outputs = (
        np.loadtxt(folder / f"{part}.csv", delimiter=",", skiprows=1) for part in ("inputs", "matlab_outputs")
    )
    np.testing.assert_allclose(quietly(fistool.predict, fis, rows), outputs, rtol=0, atol=1e-9)


@pytest.mark.parametrize("path", corpus("mat"), ids=lambda path: path.name)
def test_mat_files_named_fis(path):
    pytest.importorskip("matio")
    fis = fistool.read(path)
    assert len(fis.rules) == 3
    assert fistool.loads(quietly(fistool.dumps, fis)) == fis
