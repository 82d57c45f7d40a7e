"""scikit-learn's own checks."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_dtype_object,
    check_fit2d_1feature,
    check_fit_idempotent,
    parametrize_with_checks,
)

from fistool.estimators import AdalineClassifier, AdalineRegressor, AnfisClassifier, AnfisRegressor, MadalineClassifier
from tests.estimators import known_failures

pytestmark = pytest.mark.filterwarnings("ignore::fistool.estimators.NotConvergedWarning")

# The checks make hundreds of fits, so there the search for rules ends at its first step.
ESTIMATORS = [
    AnfisRegressor(max_rules=1),
    AnfisClassifier(max_rules=1),
    AdalineRegressor(),
    AdalineClassifier(),
    MadalineClassifier(),
]


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=known_failures)
def test_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        (AnfisRegressor(max_rules=2), check_fit_idempotent),
        (AnfisRegressor(terms=1, epochs=1), check_dtype_object),
        (AnfisRegressor(terms=1, epochs=1), check_dataframe_column_names_consistency),
        (AnfisClassifier(), check_fit2d_1feature),
        (MadalineClassifier(4, rule=2), check_fit_idempotent),
        (AnfisRegressor(clusters=2, epochs=1), check_fit_idempotent),
    ],
)
def test_other_ways_to_fit(estimator, check):
    check(type(estimator).__name__, estimator)
