"""scikit-learn's own checks, none waived."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_fit2d_1feature,
    check_fit_idempotent,
    parametrize_with_checks,
)

from fistool.estimators import AdalineClassifier, AdalineRegressor, AnfisClassifier, AnfisRegressor, MadalineClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fistool.estimators.NotConvergedWarning")

# The checks make hundreds of fits, so there the search for rules ends at its first step, or is left out.
ESTIMATORS = [
    AnfisRegressor(max_rules=1),
    AnfisClassifier(max_rules=1),
    AdalineRegressor(),
    AdalineClassifier(),
    MadalineClassifier(),
]


@parametrize_with_checks([*ESTIMATORS, MadalineClassifier(4, rule=2), AnfisRegressor(clusters=2, epochs=1)])
def test_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", [AnfisRegressor(), AnfisClassifier()], ids=repr)
@pytest.mark.parametrize("check", [check_fit_idempotent, check_fit2d_1feature])
def test_the_whole_search_for_rules(estimator, check):
    check(type(estimator).__name__, estimator)
