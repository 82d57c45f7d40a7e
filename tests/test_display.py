"""Every result, score and system shows the same text in a terminal and in a notebook, and names stay text."""

import html
import pickle
import re
from functools import cache

import numpy as np
import pytest

import fistool

NAME = "<b>&y"
X = np.linspace(0, 1, 30)


@cache
def learnt():
    return fistool.learn(X, X, output_names=[NAME], max_rules=2)


@cache
def trained():
    y = np.column_stack([X, X**2])
    return fistool.train(fistool.generate(X, y, output_names=[NAME, "z"]), X, y, epochs=2)


SHOWN = {
    "system": lambda: trained().fis,
    "tree": lambda: fistool.tree([trained().fis]),
    "training": trained,
    "scores": lambda: fistool.score(trained().fis, X, np.column_stack([X, X])),
    "learning": learnt,
    "rules": lambda: learnt().rules,
    "history": lambda: trained().history,
    "explanation": lambda: fistool.explain(learnt().fis, [0.3]),
    "explanation of a tree": lambda: fistool.explain(fistool.tree([trained().fis.replace(name=NAME)]), [0.3]),
    "findings": lambda: fistool.check(fistool.tree([learnt().fis.replace(name=NAME, rules=learnt().fis.rules * 2)])),
    "lookup table": lambda: fistool.lookup_table(trained().fis, 3),
    "parameters": lambda: fistool.parameters(trained().fis),
    "online learner": lambda: fistool.OnlineLearner(trained().fis.replace(name=NAME)),
    "adaline": lambda: fistool.neurons.Adaline([NAME]),
    "madaline": lambda: fistool.neurons.Madaline([NAME]),
}


@pytest.mark.parametrize("kind", SHOWN)
def test_a_notebook_shows_the_words_that_print_does(kind):
    shown = SHOWN[kind]()
    page = shown._repr_html_()
    assert "<b>" not in page
    assert html.escape(NAME) in page
    assert html.unescape(re.sub("<[^>]*>", " ", page)).split() == str(shown).split()
    assert kind in ("system", "tree") or repr(shown) == str(shown)  # a system's repr is the code that makes it


def test_a_prompt_and_a_notebook_show_the_ends_of_a_long_table_and_print_shows_all(tipper):
    system = tipper.replace(rules=tipper.rules[:1] * 60)
    explanation = fistool.explain(fistool.tree([system]), [1, 1])
    assert str(system).count("if service") == str(explanation).count("if service") == 60
    for text in (system._repr_html_(), explanation._repr_html_(), repr(explanation)):
        assert text.count("if service") == 25
        assert "35 rows are left out; print() shows all 60" in text
    numbers = [line.split()[0] for line in repr(explanation).splitlines() if "if service" in line]
    assert numbers == [str(number) for number in [*range(1, 21), *range(56, 61)]]


def test_findings_and_rules_are_still_a_list_and_a_tuple(tipper):
    findings, rules = pickle.loads(pickle.dumps((fistool.check(tipper), learnt().rules)))
    assert findings == [*fistool.check(tipper)]
    assert rules == (*learnt().rules,)
    findings.clear()
    assert repr(findings) == "No findings"


def test_a_neuron_shows_its_weights_under_their_inputs():
    assert repr(fistool.neurons.Adaline(["a", "b"], start=[1, -2, 0.5])).splitlines()[1:] == [
        "a   b  bias",
        "1  -2   0.5",
    ]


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
