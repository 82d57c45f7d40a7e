"""Against outputs that MATLAB produced."""

import numpy as np
import pytest

import fistool
from fistool import Rule, Variable
from tests.systems import SHARED, quietly

RESULTS = SHARED / "matlab" / "results"


def beside(model, name):
    return next((path for path in (model.with_suffix(f".{name}"), model.with_name(name)) if path.exists()), None)


def load(model):
    tables = (beside(model, name) for name in ("inputs.csv", "matlab_outputs.csv"))
    return quietly(fistool.read, model), *(np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2) for path in tables)


def test_published_tipper_values(tipper):
    outputs = fistool.predict(tipper, [[2, 1], [4, 5], [7, 8], [1, 2], [4, 9]])
    expected = [7.016879143127, 14.458472464309, 20.341366305261, 5.558585929784, 19.680976457004]
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=1e-11)
    np.testing.assert_allclose(fistool.explain(tipper, [2, 1]).strengths, [1, 0.135335283, 6.65836e-7], rtol=1e-6)


def always(output, **methods):
    return fistool.mamdani([Variable("x", (0, 1))], [output], [Rule(0, 1)], **methods)


def test_published_centroid():
    fis = always(Variable("y", (-10, 10), [("t", "trapmf", (-10, -8, -4, 7))]))
    assert fistool.evaluate(fis, [0], samples=201) == pytest.approx([-23 / 7], abs=1e-12)


@pytest.mark.parametrize(("method", "expected"), [("som", 0), ("lom", -0.5), ("mom", 0)])
def test_published_maxima_go_by_magnitude(method, expected):
    fis = always(Variable("y", (-1, 1), [("t", "trapmf", (-1.1, -0.5, 0.5, 1.1))]), defuzz_method=method)
    assert fistool.evaluate(fis, [0], samples=5) == [expected]


SAVED = [
    model
    for model in sorted(RESULTS.glob("*/*.fis"))
    if beside(model, "matlab_outputs.csv") and model.stem != "chkFIS" and model.parent.name != "five_defuzz_methods"
]


@pytest.mark.parametrize("model", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_outputs(model):
    fis, inputs, expected = load(model)
    expected[np.isnan(inputs).any(axis=1)] = np.nan  # that release of MATLAB answered with the midpoint
    tolerance = 5e-5 if model.parent.name == "mom_livescript" else 1e-9
    np.testing.assert_allclose(quietly(fistool.evaluate, fis, inputs), expected, rtol=0, atol=tolerance)


def test_five_defuzzifiers(shared):
    misses = dict.fromkeys(["centroid", "bisector", "mom", "som", "lom"], 0)
    for model in (RESULTS / "five_defuzz_methods").glob("*.fis"):
        fis, inputs, expected = load(model)
        for method, column in zip(misses, expected.T, strict=True):
            misses[method] += (abs(fistool.predict(fis.replace(defuzz_method=method), inputs) - column) > 1e-9).sum()
    assert misses["centroid"] == misses["bisector"] == misses["lom"] == 0
    assert max(misses["mom"], misses["som"]) <= 6  # rounding ties at a plateau's edge
