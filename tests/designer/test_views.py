"""The numbers that the page draws, for systems of every kind."""

import numpy as np
import pytest

import fistool
from fistool.designer import edits, examples
from fistool.designer.web import charts
from fistool.designer.web.charts import as_svg
from fistool.plot.network import network
from fistool.plot.rule_view import RuleView
from fistool.plot.views import sweep
from tests.codegen.samples import foreign_features
from tests.systems import quietly

json = pytest.importorskip("nicegui.json")
term_plot = pytest.importorskip("fistool.designer.web.variables_tab")


@pytest.mark.parametrize(
    "fis", [*foreign_features(), fistool.to_type2(examples.tipper()), fistool.to_sugeno(examples.tipper())]
)
def test_every_picture_can_be_sent_to_the_page(fis):
    row = [each.midpoint for each in fis.inputs]
    for position, variable in enumerate(fis.inputs + fis.outputs):
        view = term_plot.terms_view(fis, position, range(12), fis) | quietly(term_plot.effect_view, fis, position, row)
        sent = json.loads(json.dumps(view))
        assert [term["name"] for term in sent["terms"]] == [t.name for t in variable.terms if t.shape != "linear"]
        assert None not in sent["effect"]["heights"]
    for swept, from_above in ([1], False), ([1, 2], False), ([1, 2], True):
        view = sweep(fis, swept, len(fis.outputs), points=5)
        assert np.isfinite(view.extremes).all()
        assert json.loads(json.dumps(charts.output(view, from_above)))["data"]
    assert fis.defuzz_method in edits.methods(fis)["defuzz_method"][1]


def test_a_compound_condition_is_drawn_with_each_of_its_terms(tipper):
    fis = tipper.with_rules("if (service is poor or service is good) and food is rancid then tip is cheap")
    drawing = RuleView(fis).draw(fistool.explain(fis, [3, 1]), [0])
    assert {"poor, good", "rancid", "cheap", "(…)"} <= {label.text for label in drawing.labels}
    assert "a compound condition" in as_svg(network(fis))


def test_a_gap_keeps_its_true_value_and_has_no_colour(tipper):
    view = sweep(tipper.with_rules("if food is rancid then tip is cheap"), [1, 2], points=11)
    sheet, dots = charts.output(view, from_above=False)["data"]
    assert np.isnan(sheet["z"][3:]).all()  # rancid ends at 3
    assert (set(dots["z"]), min(dots["y"])) == ({15}, 3)
