"""Type-2 objects and trees. The made-up objects have the properties of those that MATLAB saved."""

import numpy as np
import pytest

import fistool
from fistool import FistoolError, Term
from fistool.formats import mat_contents

matio = pytest.importorskip("matio")
pytestmark = pytest.mark.usefixtures("in_this_process")


def made(classname, **properties):
    def saved(value):
        return (
            value
            if isinstance(value, matio.utils.MatlabOpaque)
            else np.array(value, ndmin=1 + (type(value) is not str))
        )

    return matio.utils.MatlabOpaque({key: saved(value) for key, value in properties.items()}, classname)


def member(name):
    upper = made("fismf", LocalName="Upper MF", TypeStr="trimf", Parameters=[0.0, 1, 2])
    term = made("fismftype2", LocalName="a", Upper=upper, LocalLowerScale=0.8, LocalLowerLag=[0.2, 0.3])
    constant = made("fismf", LocalName="b", TypeStr="constant", Parameters=3.0)
    return made(
        "sugfistype2",
        Name=name,
        Type="sugeno",
        AndMethod="prod",
        TypeReductionMethod="ekm",
        Inputs=made("fisvar", LocalName="x", Range=[0.0, 4], LocalMembershipFunctions=term),
        Outputs=made("fisvar", LocalName="x", Range=[0.0, 4], LocalMembershipFunctions=constant),
        Rules=made("fisrule", LocalAntecedent=1.0, LocalConsequent=1.0, LocalWeight=0.5, LocalConnection=1.0),
    )


@pytest.mark.parametrize(("kind", "variable"), [("sugfistype2", None), ("mamfistype2", "fisTout1")])
def test_type2_objects_give_matlabs_outputs(shared, kind, variable):
    folder = shared / "matlab" / "results" / f"{kind}_object"
    X, y = (np.loadtxt(folder / f"{n}.csv", delimiter=",", skiprows=1) for n in ("inputs", "matlab_outputs"))
    fis = fistool.read(folder / "model.mat", variable=variable)
    np.testing.assert_allclose(fistool.predict(fis, X), y, rtol=0, atol=1e-9)


def test_an_object_may_have_no_rules_and_a_variable_no_terms(tmp_path):
    fis = member("start")
    fis.properties["Rules"] = matio.utils.MatlabOpaque((0, 0), "fisrule")
    fis.properties["Outputs"].properties["LocalMembershipFunctions"] = matio.utils.MatlabOpaque((1, 0), "fismf")
    matio.save_to_mat(tmp_path / "start.mat", {"fis": fis}, version="v7")
    read = fistool.read(tmp_path / "start.mat")
    assert (len(read.inputs[0].terms), read.outputs[0].terms, read.rules) == (1, (), ())


def test_a_tree_of_type2_members_that_reuse_a_name(tmp_path):
    members = np.array([[member("first"), member("second")]], dtype=object)
    wiring = {
        "OIConnectionID": [1.0, 1, 2, 1],
        "IIConnectionID": np.zeros((0, 4)),
        "OutputSequenceID": [[2.0, 1], [1, 1]],
    }
    trees = {name: made("fistree", Name="chain", LocalFIS=members, **wiring) for name in "ab"}
    matio.save_to_mat(path := str(tmp_path / "trees.mat"), trees, version="v7")
    tree = fistool.read(path, variable="a")
    assert (tree.name, tree.input_names, tree.output_names) == ("chain", ("first/x",), ("second/x", "first/x"))
    assert tree.systems[0].inputs[0].terms[0] == Term("a", "trimf", (0, 1, 2), 0.8, (0.2, 0.3))
    assert mat_contents.system_fields(path, "b/second")[1]["name"] == "second"
    with pytest.raises(FistoolError, match="more than one fuzzy system, 'a/first', 'b/first'"):
        mat_contents.system_fields(path, "first")
    matio.save_to_mat(path, {"a": trees["a"]}, version="v7")
    assert fistool.read(path, variable="second") == tree.systems[1]


@pytest.mark.parametrize("number", [32, 37])
def test_a_real_tree_has_the_names_that_matlab_saved_beside_its_numbers(shared, number):
    path = shared / "matlab" / "trees" / f"Shyamyar__bestfis{number}.mat"
    saved, tree = matio.load_from_mat(path)["best_fis"].properties, fistool.read(path)
    inputs = tree.wiring.ports[: len(tree.inputs)]
    assert list(map(tree.label, inputs)) == saved["InputsToSpecifyNumericValues"].ravel().tolist()
    assert list(map(tree.label, tree.exposed)) == saved["OutputsForEvaluation"].ravel().tolist()
    assert sorted(list(map(tree.label, pair)) for pair in tree.connections) == sorted(saved["LocalConnection"].tolist())


def test_without_mat_io_only_objects_and_version_7_3_are_out_of_reach(tmp_path, monkeypatch):
    for version in "v7", "v7.3":
        matio.save_to_mat(tmp_path / version, {"fis": member("one"), "X": np.eye(3)}, version=version)
    monkeypatch.setattr(mat_contents, "find_spec", lambda name: None)
    assert len(mat_contents.matrix_columns(str(tmp_path / "v7"), "X", False)[2]) == 3
    for version in "v7", "v7.3":
        with pytest.raises(FistoolError, match="pip install mat-io"):
            mat_contents.system_fields(str(tmp_path / version), None)
