"""Octave's toolkit and fuzzylite read what fistool writes, and agree on what they support."""

import shutil
import subprocess

import numpy as np
import pytest

import fistool
from fistool import Variable
from fistool.model.operators import S_NORMS, T_NORMS
from tests.systems import quietly, random_rows

# Octave wants a whole number for a bell's exponent, distinct corners, and a non-negative dsigmf.
TERMS = {
    "trimf": (-1, 4, 11),
    "trapmf": (-1, 2, 5.5, 12),
    "gaussmf": (2.5, 3),
    "gauss2mf": (2, 3, 1.5, 6),
    "gbellmf": (2.5, 2, 6),
    "sigmf": (0.8, 4),
    "dsigmf": (2, 2, 2, 8),
    "psigmf": (2, 2, -1, 8),
    "smf": (-1, 9),
    "zmf": (1, 11),
    "pimf": (-1, 3, 5, 12),
}
INPUTS = [Variable(name, (0, 10), [(shape, shape, params) for shape, params in TERMS.items()]) for name in "uv"]


def sugeno():
    rng = np.random.default_rng(0)
    output = Variable("y", (-20, 20), [(f"r{k}", "linear", rng.normal(size=3)) for k in range(len(TERMS))])
    rules = [fistool.Rule((k, (12 - k) * (-1) ** k), k, 1 / k, 1 + k % 3 // 2) for k in range(1, 12)]
    return fistool.sugeno(INPUTS, [output], rules, or_method="max")


def mamdani(**methods):
    output = Variable("y", (0, 10), [(f"t{c}", "trimf", (c - 2, c, c + 2.5)) for c in (2, 5, 7)])
    rules = """
        if u is trimf and v is not smf then y is t2
        if u is zmf or v is gaussmf then y is t5 (0.6)
        if v is pimf then y is t7
    """
    return fistool.mamdani(INPUTS, [output], rules, **methods)


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs octave and octave-fuzzy-logic-toolkit")
def test_octave_agrees(tmp_path):
    # Two rules of two clauses: Octave's drastic pair departs from the textbook for any other number.
    integral = mamdani(defuzz_method="centroid_integral").with_rules(mamdani().rules[:2])
    cases = [sugeno(), sugeno().replace(defuzz_method="wtsum"), mamdani(), mamdani(imp_method="prod", agg_method="sum")]
    cases += [integral.replace(and_method=name, imp_method=name) for name in T_NORMS]
    cases += [integral.replace(or_method=name, agg_method=name) for name in S_NORMS if name != "probor"]
    cases += [
        integral.with_rules("u==very trimf & v~=somewhat smf => y=extremely t2\nu==zmf^1.5 => y~=t7"),
        sugeno().with_rules("u==trimf => y=very r1\nv==extremely zmf => y=r2 (0.5)"),
    ]
    rows = random_rows(integral, 4)
    np.savetxt(tmp_path / "rows.txt", rows)
    for at, fis in enumerate(cases):
        # Octave's centroid is always the trapezoid rule, and it has no other name for it.
        as_octave = fis.replace(defuzz_method="centroid") if fis.type == "mamdani" else fis
        quietly(fistool.write, as_octave, tmp_path / f"{at}.fis")
    script = f"""pkg load fuzzy-logic-toolkit; rows = load('rows.txt');
        for at = 0:{len(cases) - 1} printf('%.17g ', evalfis(rows, readfis(sprintf('%d.fis', at)))); end"""
    printed = subprocess.check_output(["octave-cli", "--norc", "--eval", script], cwd=tmp_path, text=True)
    for fis, theirs in zip(cases, np.array(printed.split(), dtype=float).reshape(len(cases), -1), strict=True):
        np.testing.assert_allclose(quietly(fistool.predict, fis, rows), theirs, atol=1e-9, err_msg=str(fis))


@pytest.mark.skipif(not shutil.which("fuzzylite"), reason="needs fuzzylite")
@pytest.mark.parametrize(
    ("fis", "tolerance"),
    # fuzzylite drops rules that fire below 1e-6, and samples a Mamdani output between MATLAB's points.
    [(sugeno(), 1e-4), (mamdani(), 0.02), (mamdani(or_method="probor", imp_method="prod"), 0.02)],
)
def test_fuzzylite_agrees(tmp_path, fis, tolerance):
    rows = random_rows(fis, 30)
    fistool.write(fis, tmp_path / "model.fis")
    np.savetxt(tmp_path / "rows.fld", rows, fmt="%.17f")
    words = "fuzzylite -i model.fis -if fis -o out.fld -of fld -d rows.fld -decimals 12 -dheader false"
    subprocess.run(words.split(), cwd=tmp_path, check=True)
    np.testing.assert_allclose(fistool.predict(fis, rows), np.loadtxt(tmp_path / "out.fld")[:, -1], atol=tolerance)
