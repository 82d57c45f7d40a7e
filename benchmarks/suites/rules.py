"""The errors and sizes of `learn`, five-fold, beside a decision tree with as many leaves, FIGS and ex-fuzzy."""

import importlib.util
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fistool
from benchmarks.harness import SHARED, figure

_RMSE_TARGETS = {"auto-mpg": 3.1, "concrete": 7.1}

Table = tuple[str, pd.DataFrame, np.ndarray]


def _split(name: str, frame: pd.DataFrame) -> Table:
    return name, frame.iloc[:, :-1].rename(columns=str), frame.iloc[:, -1].to_numpy()


def _framed(name: str, X: np.ndarray, y: np.ndarray) -> Table:
    return name, pd.DataFrame(X).rename(columns=str), y


def _numbers() -> Iterator[Table]:
    if SHARED.is_dir():
        yield _split("auto-mpg", pd.read_csv(SHARED / "regression/auto-mpg.csv"))
        for name in "concrete", "yacht", "power-plant", "mackey-glass-train":
            yield _split(name, pd.DataFrame(np.loadtxt(SHARED / "regression" / f"{name}.txt")))
    yield _framed("diabetes", *datasets.load_diabetes(return_X_y=True))
    wine = datasets.load_wine().data
    yield _framed("wine (alcohol)", wine[:, 1:], wine[:, 0])
    yield _framed("Friedman 1", *datasets.make_friedman1(500, noise=1, random_state=0))
    yield _framed("Friedman 3", *datasets.make_friedman3(300, noise=0.1, random_state=0))


def _peers(is_classes: bool) -> dict[str, Callable[[], Any]]:
    found: dict[str, Callable[[], Any]] = {}
    if importlib.util.find_spec("imodels"):
        from imodels import FIGSClassifier, FIGSRegressor

        figs, splits = (FIGSClassifier, 8) if is_classes else (FIGSRegressor, 12)
        found[f"FIGS with {splits} splits"] = lambda: figs(max_rules=splits, random_state=0)
    if is_classes and importlib.util.find_spec("ex_fuzzy"):
        from ex_fuzzy.classifiers import FuzzyRulesClassifier

        found["ex-fuzzy"] = lambda: FuzzyRulesClassifier(random_state=0)
    return found


def _cross_validated(X: pd.DataFrame, y: np.ndarray, is_classes: bool) -> tuple[dict[str, float], str]:
    """Each model's accuracy in per cent or its RMSE, and a note."""
    plain, peers = pd.get_dummies(X).fillna(0).to_numpy(float), _peers(is_classes)
    y = np.unique(y, return_inverse=True)[1] if is_classes else y
    tree, folds = (DecisionTreeClassifier, StratifiedKFold) if is_classes else (DecisionTreeRegressor, KFold)
    answers, rules, conditions = {name: np.empty(len(y)) for name in ("ours", "tree", *peers)}, [], 0
    for known, held in folds(5, shuffle=True, random_state=0).split(X, y):
        fis = fistool.learn(X.iloc[known], y[known], max_rules=8 if is_classes else 16, progress=False).fis
        answers["ours"][held] = fistool.predict(fis, X.iloc[held], out_of_range="ignore", no_rule="error")
        rules.append(len(fis.rules))
        conditions += sum(np.count_nonzero(rule.antecedent) for rule in fis.rules)
        models = {name: make() for name, make in peers.items()}
        for name, model in (models | {"tree": tree(max_leaf_nodes=rules[-1], random_state=0)}).items():
            model.fit(plain[known], y[known])
            answers[name][held] = model.predict(plain[held])
    scores = {
        name: float(100 * np.mean(each == y) if is_classes else np.sqrt(np.mean(np.square(each - y))))
        for name, each in answers.items()
    }
    others = ", ".join(f"{name} {score:.3g}" for name, score in scores.items() if name != "ours")
    size = f"{min(rules)} to {max(rules)} rules of {conditions / sum(rules):.1f} conditions"
    return scores, f"{others}; {size}"


def _accuracy(name: str, X: pd.DataFrame, y: np.ndarray, least: float = 0) -> float:
    scores, note = _cross_validated(X, y, True)
    figure(f"learn, {name}, 5-fold accuracy", f"{scores['ours']:.1f} %", scores["ours"] >= least, note)
    return scores["ours"]


def _rare_classes() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Tables of 5,000 rows, in which 3 to 10 % are of the class True."""
    rng = np.random.default_rng(1)
    for share in 0.03, 0.06, 0.1:
        for gap in 1, 1.5:
            options = {"n_informative": 4, "weights": [1 - share], "class_sep": gap, "flip_y": 0}
            X, y = datasets.make_classification(5000, 8, random_state=rng.integers(2**31), **options)
            yield X, y == 1
        X, y = datasets.make_friedman1(5000, 6, noise=1, random_state=rng.integers(2**31))
        yield X, y < np.quantile(y, share)
        X = rng.normal(size=(5000, 5))
        for distance in X[:, 0], np.abs(X[:, 1] - 0.5), X[:, :2].max(axis=1), np.hypot(X[:, 0] - 1, X[:, 1]):
            yield X, distance < np.quantile(distance, share)


def _rare() -> None:
    scores = []
    for X, y in _rare_classes():
        result = fistool.learn(X[:500], y[:500], progress=False)
        tree = DecisionTreeClassifier(max_leaf_nodes=len(result.rules), random_state=0).fit(X[:500], y[:500])
        answers = fistool.predict(result.fis, X[500:, result.columns]) == 1, tree.predict(X[500:])
        scores.append([precision_recall_fscore_support(y[500:], each, average="binary")[:3] for each in answers])
    for name, ours, tree in zip(("precision", "recall", "F1"), *np.mean(scores, axis=0), strict=True):
        label = f"learn, mean {name} of a rare class in {len(scores)} tables"
        figure(label, f"{ours:.2f}", name == "precision" or ours >= tree, f"tree {tree:.2f}")


def run() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        loaders = {"iris": datasets.load_iris, "wine": datasets.load_wine, "breast cancer": datasets.load_breast_cancer}
        mean = np.mean([_accuracy(*_framed(name, *load(return_X_y=True))) for name, load in loaders.items()])
        figure("learn, the mean of those three", f"{mean:.1f} %", mean >= 95.5, "target 95.5")
        if SHARED.is_dir():
            _accuracy(*_split("heart", pd.read_csv(SHARED / "classification/heart.csv")), least=82)
        for name, X, y in _numbers():
            scores, note = _cross_validated(X, y, False)
            ours, ratio = scores["ours"], scores["ours"] / scores["tree"]
            is_met = ours <= _RMSE_TARGETS[name] if name in _RMSE_TARGETS else ratio <= 0.9
            figure(f"learn, {name}, 5-fold RMSE", f"{ours:.3g}", is_met, f"{ratio:.2f} of the tree's; {note}")
        _rare()
