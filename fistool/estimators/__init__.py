"""Readable rules, ANFIS, ADALINE and MADALINE as scikit-learn estimators."""

from fistool.estimators.anfis import AnfisClassifier, AnfisRegressor
from fistool.estimators.comparison import compare
from fistool.estimators.neurons import AdalineClassifier, AdalineRegressor, MadalineClassifier, NotConvergedWarning
from fistool.estimators.rules import RuleClassifier, RuleRegressor

__all__ = [
    "AdalineClassifier",
    "AdalineRegressor",
    "AnfisClassifier",
    "AnfisRegressor",
    "MadalineClassifier",
    "NotConvergedWarning",
    "RuleClassifier",
    "RuleRegressor",
    "compare",
]
