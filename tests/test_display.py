"""Every result, score and system shows the same text in a terminal and in a notebook, and names stay text."""

import html
import pickle
import re

import numpy as np
import pytest

import fistool

NAME = "<b>&y"
X = np.linspace(0, 1, 30)


def trained():
    y = np.column_stack([X, X**2])
    return fistool.train(fistool.generate(X, y, output_names=[NAME, "z"]), X, y, epochs=2)


SHOWN = {
    "system": lambda: trained().fis,
    "tree": lambda: fistool.tree([trained().fis]),
    "training": trained,
    "scores": lambda: fistool.score(trained().fis, X, np.column_stack([X, X])),
    "rules": lambda: fistool.learn(X, X, output_names=[NAME], max_rules=2),
}


@pytest.mark.parametrize("kind", SHOWN)
def test_a_notebook_shows_the_words_that_print_does(kind):
    shown = SHOWN[kind]()
    page = shown._repr_html_()
    assert "<b>" not in page
    assert html.escape(NAME) in page
    assert html.unescape(re.sub("<[^>]*>", " ", page)).split() == str(shown).split()


def test_a_history_has_its_columns_by_name_and_survives_pickling():
    history = pickle.loads(pickle.dumps(trained())).history
    assert history.columns == (
        "epoch",
        "train_rmse",
        "validation_rmse",
        "step_size",
        f"train_rmse_{NAME}",
        "train_rmse_z",
    )
    assert history.epoch.tolist() == history["epoch"].tolist() == [1, 2]
    assert np.isnan(history.validation_rmse).all()
    with pytest.raises(AttributeError, match="has the columns epoch"):
        _ = history.cost
