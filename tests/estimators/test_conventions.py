"""scikit-learn's own checks, none waived."""

import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from fistool.estimators import AdalineClassifier, AdalineRegressor, AnfisClassifier, AnfisRegressor, MadalineClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fistool.estimators.NotConvergedWarning")

ESTIMATORS = [AnfisRegressor(), AnfisClassifier(), AdalineRegressor(), AdalineClassifier(), MadalineClassifier()]


@parametrize_with_checks([*ESTIMATORS, MadalineClassifier(4, rule=2)])
def test_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
