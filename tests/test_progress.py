"""Work that lasts shows one bar where a person waits for it, and nothing anywhere else."""

import io
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import fistool
from fistool import display
from fistool.estimators import AdalineRegressor, AnfisRegressor, RuleRegressor, compare
from tests.systems import tipper

pytestmark = pytest.mark.filterwarnings("ignore::fistool.FistoolWarning")

X = np.linspace(0, 1, 12).reshape(-1, 1)
Y = X[:, 0] ** 2

WORK = {
    "train": lambda **how: fistool.train(fistool.generate(X, Y), X, Y, epochs=2, **how),
    "fit": lambda **how: fistool.fit(X, Y, max_rules=2, **how),
    "learn": lambda **how: fistool.learn(X, Y, max_rules=2, **how),
    "tune": lambda **how: fistool.tune(tipper(), lambda system: system(1, 2), evaluations=40, **how),
    "compare": lambda **how: compare(X, Y, models=["ridge", "adaline"], folds=2, **how),
    "adaline": lambda **how: fistool.neurons.Adaline(1).train(X, Y, **how),
    "madaline": lambda **how: fistool.neurons.Madaline(1).train(X, np.sign(Y - 0.5), **how),
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def shown(monkeypatch):
    """What some work writes to a terminal, or to another stream, if it counts as long after this delay."""

    def written(work, stream=Terminal, delay=0):
        monkeypatch.setattr(display, "_BAR_DELAY", delay)
        monkeypatch.setattr(sys, "stderr", stream())
        work()
        return sys.stderr.getvalue()

    return written


@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_long_work_has_a_bar_in_a_terminal_which_it_erases(work, shown):
    *drawn, last, rest = shown(work).split("\r")
    assert "".join(drawn).strip()
    assert (last.strip(), rest) == ("", "")
    assert shown(lambda: work(progress=False)) == ""


def test_a_pipe_and_short_work_have_a_bar_only_on_request(shown):
    train = WORK["train"]
    assert shown(train, io.StringIO) == shown(train, delay=600) == ""
    assert shown(lambda: train(progress=True), io.StringIO, delay=600)


def test_the_bar_is_drawn_while_a_step_lasts(shown):
    drawn = threading.Event()

    class Watched(Terminal):
        def write(self, text):
            if "1/2" in text and "RMSE" in text:
                drawn.set()
            return super().write(text)

    shown(lambda: WORK["train"](callback=lambda _: drawn.wait(30)), Watched, delay=0.01)
    assert drawn.is_set()


@pytest.mark.parametrize("model", [AnfisRegressor(max_rules=2), RuleRegressor(max_rules=2), AdalineRegressor()])
def test_estimators_have_no_bar(model, shown):
    assert shown(lambda: cross_val_score(model, X, Y, cv=2)) == ""


def test_workers_and_work_within_work_have_no_bar(shown, monkeypatch):
    train = WORK["train"]
    with ThreadPoolExecutor(1) as pool:
        assert shown(lambda: pool.submit(train).result()) == ""
    assert shown(lambda: train(progress=False, callback=lambda _: train())) == ""
    monkeypatch.setattr(multiprocessing, "parent_process", multiprocessing.current_process)
    assert shown(train) == ""


def test_an_error_ends_the_bar(shown):
    threads = set(threading.enumerate())
    with pytest.raises(fistool.FistoolError, match="diverges"):
        shown(lambda: fistool.neurons.Adaline(1, rate=50).train(X, Y))
    assert not [each for each in set(threading.enumerate()) - threads if "paint" in each.name]
    assert shown(WORK["adaline"])
