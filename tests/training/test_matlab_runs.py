"""Against what MATLAB and Jang published or saved."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fistool
from fistool import Term, Variable
from fistool.learning.generation import fcm_widths
from fistool.training.matlab_methods import StepSize
from tests.training.helpers import load, parameters, rmse


@pytest.fixture
def results(shared):
    return shared / "matlab" / "results"


def test_run_a_prints_matlabs_errors():
    x = np.arange(101) / 10
    y = np.sin(2 * x) / np.exp(x / 5)
    history = fistool.train(fistool.generate(x, y, terms=5), x, y, method="hybrid").history
    printed = "0.0694086 0.0680259 0.066663 0.0653198 0.0639961 0.0626917 0.0612787 0.0598881 0.0585193 0.0571712"
    assert [f"{error:g}" for error in history.train_rmse] == printed.split()
    assert_allclose(history.step_size, [0.01] * 5 + [0.011] * 4 + [0.0121])


def test_run_b_reaches_matlabs_premises(results):
    folder = results / "fcm_start_hybrid"
    X, y = load(folder / "trainData.dat")
    ours = fistool.train(fistool.read(folder / "FISFCM.fis"), X, y, method="hybrid", epochs=3)
    matlab = fistool.read(folder / "FISFCMHyb.fis")
    assert_allclose(parameters(ours.fis.inputs), parameters(matlab.inputs), rtol=0, atol=4e-6)
    assert ours.train_rmse == pytest.approx(rmse(matlab, X, y), rel=1e-4)


@pytest.mark.parametrize(
    ("joint", "terms", "error", "gaps"), [(1, 7, "0.00613893", (1e-5, 4e-4)), (2, 6, "0.01508156", (2e-7, 8e-6))]
)
def test_run_c_reaches_matlabs_inverse_kinematics(shared, joint, terms, error, gaps):
    angles = np.array(list(itertools.product(np.arange(16) / 10, np.arange(32) / 10)))
    elbow, hand = angles[:, 0], angles.sum(axis=1)
    X = np.column_stack([10 * np.cos(elbow) + 7 * np.cos(hand), 10 * np.sin(elbow) + 7 * np.sin(hand)])
    y = angles[:, joint - 1]
    ours = fistool.train(fistool.generate(X, y, terms=terms), X, y, method="hybrid", epochs=150)
    matlab = fistool.read(min((shared / "fis-corpus" / "fuzzylite__fuzzylite").glob(f"*invkine{joint}*")))
    assert f"{ours.train_rmse:.8f}" == error
    assert_allclose(parameters(ours.fis.inputs), parameters(matlab.inputs), rtol=0, atol=gaps[0])
    assert_allclose(parameters(ours.fis.outputs), parameters(matlab.outputs), rtol=0, atol=gaps[1])


@pytest.mark.parametrize("name", ["lse_AlexandrPerun", "lse_zhj-jack"])
def test_one_epoch_solves_for_matlabs_consequents(results, name):
    matlab, (data,) = fistool.read(results / name / "model.fis"), (results / name).glob("*.dat")
    ours = parameters(fistool.train(matlab, *load(data), method="hybrid", epochs=1).fis.outputs)
    saved = parameters(matlab.outputs)
    assert np.abs(ours - saved).max() < 1e-8 * np.abs(saved).max()


def test_step_sizes_follow_from_matlabs_errors(results):
    curves = np.loadtxt(results / "cfst_sugfis_backprop" / "matlab_curves.csv", delimiter=",", skiprows=1)
    step, sizes = StepSize(0.01, 1.1, 0.9), []
    for error in curves[:, 1]:
        sizes.append(step.size)
        step.adapt(error)
    assert len(sizes) == 1000
    assert_allclose(sizes, curves[:, 3], rtol=1e-13)


def test_subtractive_clustering_builds_matlabs_terms(results):
    folder = results / "fcm_start_hybrid"
    ours = fistool.generate(*load(folder / "dataMatrixGenerated.dat"), method="subtractive")
    matlab = fistool.read(folder / "FISSUB.fis")
    assert ours.rules == matlab.rules
    assert_allclose(parameters(ours.inputs), parameters(matlab.inputs), rtol=0, atol=1e-8)


def test_fcm_widths_are_matlabs(results):
    data = np.loadtxt(results / "fcm_start_hybrid" / "dataMatrixGenerated.dat")
    matlab = fistool.read(results / "fcm_start_hybrid" / "FISFCM.fis")
    widths, centres = parameters(matlab.inputs).reshape(6, 5, 2).T
    whole = np.column_stack([centres, [0.02358282, 0.12796582, 0.07614832, 0.2203732, -0.08068535]])
    closeness = 1 / np.square(data - whole[:, None]).sum(axis=2)
    assert_allclose(fcm_widths(data.T[:-1], centres, closeness / closeness.sum(axis=0)), widths, rtol=0, atol=1e-8)


def test_jangs_three_input_errors():
    def grid(values):
        X = np.array(list(itertools.product(values, repeat=3)))
        return X, (1 + X[:, 0] ** 0.5 + 1 / X[:, 1] + X[:, 2] ** -1.5) ** 2

    training, checking = grid(np.arange(1.0, 7)), grid(np.arange(1.5, 6))
    fis = fistool.train(fistool.generate(*training), *training, method="hybrid", epochs=200, step_size=0.1).fis
    percent = [f"{100 * np.mean(np.abs(fistool.predict(fis, X) / y - 1)):.3f}" for X, y in (training, checking)]
    assert percent == ["0.043", "1.066"]
    assert fistool.parameter_count(fis) == 50


def test_to_sugeno_takes_matlabs_centroid(tipper):
    level = Variable("level", (0, 101), [Term(name, "trimf", (0, 0, 25)) for name in "abc"])
    fis = fistool.to_sugeno(tipper.replace(outputs=[level]))
    assert fis.outputs[0].terms[0].params == pytest.approx([8.00158385093168], abs=1e-13)
    assert (fis.inputs, fis.rules, fis.and_method, fis.or_method) == (tipper.inputs, tipper.rules, "min", "max")
    assert (fis.type, fis.imp_method, fis.agg_method, fis.defuzz_method) == ("sugeno", "prod", "sum", "wtaver")
    assert fistool.to_sugeno(fis) == fis


def test_to_sugeno_gives_a_negated_conclusion_its_own_constant():
    side = Variable("side", (0, 100), [("left", "trapmf", (-1, 0, 49, 49.5))])
    fis = fistool.to_sugeno(fistool.mamdani([side], [side], [fistool.Rule(1, -1)]))
    assert fistool.evaluate(fis, [10]) == pytest.approx([75])
