from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import fistool
from tests.training.helpers import wave


def test_the_result_for_a_tree_counts_over_its_members():
    tree = fistool.read(Path(__file__).parents[1] / "released/plant.fistree")
    result = fistool.TrainingResult(
        fis=tree, train_rmse=0.5, validation_rmse=None, best_epoch=0, stop_reason="converged", history=fistool.History()
    )
    assert f"rules            {sum(len(each.rules) for each in tree.systems)}\n" in str(result)
    assert fistool.parameter_count(tree) == sum(map(fistool.parameter_count, tree.systems)) > 0


def test_the_summary_of_fit_speaks_of_no_epochs_and_gives_each_outputs_errors():
    X, y = wave(5)
    summary = str(fistool.fit(X, np.column_stack([y, 100 * y])))
    assert "epoch" not in summary
    assert "rule bases tried 1\nstopped because  it found no better rules" in summary
    assert summary.count("for 'output2'") == 4  # in training, held out, and for the two baselines
    assert ") (" not in summary


def two_outputs():
    """The small output has much to gain, and the large one starts exact."""
    x, small = (fistool.Variable.partition(name, (0, 1), 3) for name in ("x", "small"))
    large = fistool.Variable.partition("large", (0, 1000), 3)
    fis = fistool.mamdani([x], [small, large], [fistool.Rule(k, (k, k)) for k in (1, 2, 3)])
    X = np.linspace(0, 1, 60)[:, None]
    return fis, X, np.column_stack([0.2 + 0.6 * X[:, 0] ** 3, fistool.predict(fis, X)[:, 1]])


def test_each_output_is_reported_and_counts_alike_in_validation():
    fis, X, y = two_outputs()
    result = fistool.train(fis, X[::2], y[::2], validation=(X[1::2], y[1::2]), epochs=5)
    errors = fistool.predict(result.fis, X) - y
    trained, checked = (np.sqrt(np.mean(errors[first::2] ** 2, axis=0)) for first in (0, 1))
    assert result.best_epoch > 0
    assert_allclose([result.train_rmses, result.validation_rmses], [trained, checked])
    assert f"training RMSE    {trained[0]:.6g} for 'small', {trained[1]:.6g} for 'large'\n" in str(result)
    best = result.history.to_frame().iloc[result.best_epoch - 1]
    assert_allclose(best[["train_rmse_small", "validation_rmse_large"]], [trained[0], checked[1]])
    (axes,) = fistool.plot.history(result).axes
    assert_allclose(axes.lines[1].get_ydata(), result.history["train_rmse_large"])


def test_the_command_writes_the_history_of_each_output(cli, tmp_path):
    fis, X, y = two_outputs()
    fistool.write(fis, model := tmp_path / "two.fis")
    np.savetxt(data := tmp_path / "rows.txt", np.column_stack([X, y]))
    cli("train", data, "--fis", model, "--epochs", "2", "--history", tmp_path / "history.csv")
    written = np.genfromtxt(tmp_path / "history.csv", delimiter=",", names=True)
    assert_allclose(written["train_rmse_small"], fistool.train(fis, X, y, epochs=2).history["train_rmse_small"])
