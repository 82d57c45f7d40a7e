"""RuleRegressor and RuleClassifier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fistool
from fistool import DataError
from fistool.estimators import RuleClassifier, RuleRegressor, compare
from tests.estimators import known_failures
from tests.learning.test_categories import patients

pytestmark = pytest.mark.filterwarnings("ignore::fistool.FistoolWarning")

ESTIMATORS = [RuleRegressor(2, max_conditions=1, consequent="constant"), RuleClassifier(4, max_conditions=1)]


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=known_failures)
def test_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_classifier_of_text_answers_as_its_system_does():
    X, _ = patients()
    y = np.where(X.pain == "sharp", "sick", np.where(X.age > 60, "frail", "well"))
    model = RuleClassifier().fit(X, y)
    assert (model.predict(X) == fistool.predict(model.fis_, X)).all()
    assert model.predict_proba(X).max(axis=1).mean() > 0.9
    assert cross_val_score(RuleClassifier(5), X.to_numpy(), y, cv=2).min() > 0.9
    with pytest.warns(fistool.FistoolWarning, match="no category 'mild'"):
        model.predict(X.assign(pain="mild"))


def test_a_regressor_takes_a_few_whole_numbers_as_numbers():
    X, _ = patients()
    model = RuleRegressor(consequent="constant").fit(X, (X.smokes * 2 + 1).rename("risk"))
    assert (model.fis_.input_names, model.fis_.output_names, model.fis_.type) == (("smokes",), ("risk",), "sugeno")
    np.testing.assert_allclose(model.predict(X), X.smokes * 2 + 1, atol=0.02)


def test_a_new_gap_is_none_of_the_categories():
    X = patients()[0].dropna()
    model = RuleClassifier().fit(X, X.pain == "sharp")
    assert not model.predict(X.assign(pain=None)).any()


def test_compare_takes_categories_even_rare_ones():
    X, _ = patients()
    X.loc[0, "pain"] = "rare"
    table = compare(X, 3.5 * (X.pain == "sharp") + X.smokes, models=["constant", "ridge", "rules"], folds=2)
    assert (table.rmse[["ridge", "readable rules"]] < 0.2 * table.rmse["constant"]).all()


def test_the_error_for_a_gap_names_its_column_and_row():
    X = pd.DataFrame({"shop": list("ab") * 10, "size": np.arange(20.0)})
    gapped, model = X.assign(size=X["size"].where(X.index != 7)), RuleRegressor(2)
    with pytest.raises(DataError, match=r"'size' is missing \(NaN\) in row 7"):
        model.fit(gapped, X["size"] ** 2)
    with pytest.raises(DataError, match=r"'size' is missing \(NaN\) in row 7"):
        model.fit(X, X["size"] ** 2).predict(gapped)
