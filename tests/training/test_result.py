from pathlib import Path

import numpy as np

import fistool
from tests.training.helpers import wave


def test_the_result_for_a_tree_counts_over_its_members():
    tree = fistool.read(Path(__file__).parents[1] / "released/plant.fistree")
    result = fistool.TrainingResult(tree, 0.5, None, 0, "converged", ())
    assert f"rules            {sum(len(each.rules) for each in tree.systems)}\n" in str(result)
    assert fistool.parameter_count(tree) == sum(map(fistool.parameter_count, tree.systems)) > 0


def test_the_summary_of_fit_speaks_of_no_epochs_and_says_when_errors_are_pooled():
    X, y = wave(5)
    summary = str(fistool.fit(X, np.column_stack([y, 100 * y])))
    assert "epoch" not in summary
    assert "rule bases tried 1\nstopped because  it found no better rules" in summary
    assert "(over all the outputs together)" in summary
