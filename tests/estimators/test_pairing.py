import pandas as pd
import pytest

from fistool import DataError
from fistool.estimators import AdalineRegressor, AnfisRegressor, MadalineClassifier, compare
from fistool.neurons import Adaline

X, y = pd.DataFrame({"a": range(10)}), pd.Series([0, 1] * 5)


@pytest.mark.parametrize(
    "learn", [AnfisRegressor().fit, AdalineRegressor().fit, MadalineClassifier().fit, Adaline(1).train, compare]
)
def test_the_same_rows_in_another_order_are_refused(learn):
    with pytest.raises(DataError, match="different orders"):
        learn(X, y[::-1])


def test_other_labels_pair_by_position():
    model = AdalineRegressor().fit(X, pd.Series(range(0, 20, 2), index=range(5, 15)))
    assert model.coef_ == pytest.approx([2], abs=0.01)
