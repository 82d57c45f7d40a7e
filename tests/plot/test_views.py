import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import fistool
from fistool import FistoolError, Term, Variable
from fistool.plot.network import network
from fistool.plot.rule_view import RuleView, shown_rules
from fistool.plot.views import BLUE, INK, ORANGE, RED, Pen, comparison, shortened, sweep, term_curves, text_width
from tests import strategies, systems


def plane(inputs=3):
    """y = x1 + 10 x2 + 100 x3."""
    variables = [Variable(f"x{at + 1}", (0, 2), [("any", "trapmf", (-1, 0, 2, 3))]) for at in range(inputs)]
    output = Variable("y", (0, 300), [("f", "linear", [10**at for at in range(inputs)] + [0])])
    return fistool.sugeno(variables, [output], "if x1 is any then y is f")


def texts(drawing):
    return [label.text for label in drawing.labels]


def test_sweep_holds_the_other_inputs_at_the_given_value_or_mid_range():
    view = sweep(plane(), ["x3", None], points=3)
    assert (view.names, view.held) == (["x3", "x1"], [("x2", "1")])
    np.testing.assert_allclose(view.values, [[10, 110, 210], [11, 111, 211], [12, 112, 212]])
    view = sweep(plane(), [None], at={"X1": 2, 3: 0.5}, points=3)
    np.testing.assert_allclose(view.values, [52, 62, 72])
    assert view.notes == ["at x1 = 2, x3 = 0.5"]


def test_sweep_marks_where_no_rule_fires():
    view = sweep(plane(1).with_term(1, 1, params=(-1, 0, 0, 1.5)), [None], points=3)
    assert view.values.tolist() == [0, 1, 150]
    assert view.unfired.tolist() == [False, False, True]
    assert "no rule fires" in view.notes[0]


@pytest.mark.parametrize(
    ("swept", "options", "message"),
    [
        (["x1", "x1"], {}, "'x1' is given twice"),
        (["x1"], {"at": {"x1": 1}}, "'x1' is given twice"),
        ([None, None], {"at": {"x1": 1, "x2": 1}}, "draw a curve"),
        (["x4"], {}, "no input is called 'x4'"),
        ([None], {"at": {"x2": np.nan}}, "one finite number"),
        ([None], {"at": [1, 2]}, "values by name"),
        ([None], {"points": 10**6}, "from 2 to 1,001"),
    ],
)
def test_sweep_names_the_mistake(swept, options, message):
    with pytest.raises(FistoolError, match=message):
        sweep(plane(), swept, **options)


def test_curves_keep_a_peak_narrower_than_their_step():
    variable = Variable("x", (0, 1000), [Term("spike", "trimf", (333.3, 333.3, 333.4))])
    (curve,) = term_curves(plane(), variable)
    assert curve.peak == pytest.approx(333.3)
    assert curve.upper.max() == 1
    assert np.trapezoid(curve.upper, curve.x) == pytest.approx(0.05, rel=1e-3)


def test_comparison_matches_frames_by_name_and_skips_missing_rows():
    frame = pd.DataFrame({"y": [12, 0, 24], "x2": [1, np.nan, 2], "x1": [1, 1, 2]})
    view = comparison(plane(2), frame, frame)
    assert (view.rows.tolist(), view.predicted.tolist()) == ([1, 3], [11, 22])
    assert view.rmse == pytest.approx(np.sqrt(2.5))
    with pytest.raises(FistoolError, match="a value for each row"):
        comparison(plane(2), frame, [1, 2])


def test_rule_view_fills_each_term_up_to_its_degree(tipper):
    explanation = fistool.explain(tipper, [5, 2])
    drawing = RuleView(tipper).draw(explanation, [0])
    # Rule 1: poor(5) = exp(-25 / 4.5) and rancid(2) = 0.5, in curves 22 high.
    heights = [-shape.points[:, 1].min() / 22 for shape in drawing.shapes[Pen(ORANGE, opacity=0.5)]]
    np.testing.assert_allclose(heights, [np.exp(-25 / 4.5), 0.5])
    implied = drawing.shapes[Pen(BLUE, opacity=0.5)][-1]
    assert -implied.points[:, 1].min() / 22 == pytest.approx(0.5)
    assert {"poor", "rancid", "cheap", "or", "0.50"} <= set(texts(drawing))


def test_rule_view_names_categories_and_classes():
    frame = pd.DataFrame({"skin": ["green", "red"] * 10})
    fis = fistool.learn(frame, pd.Series(["raw", "ripe"] * 10, name="kind")).fis
    drawing = RuleView(fis).draw(fistool.explain(fis, {"skin": "red"}), [])
    assert [label.text for label in drawing.labels if label.colour == RED] == ["red", "ripe"]


@given(st.lists(st.integers(-9, 9), min_size=3, max_size=3, unique=True))
@example([1, 5, 9])
def test_rule_view_keeps_the_corners_of_a_triangle(tenths):
    corners = np.sort(tenths) / 10
    fis = plane(1).with_variable(1, range=(-1, 1)).with_term(1, 1, shape="trimf", params=corners)
    drawing = RuleView(fis).draw(fistool.explain(fis, [corners[1]]), [0])
    x, y = drawing.shapes[Pen(INK, 1)][0].points.T
    np.testing.assert_allclose(np.interp(corners, 2 * x / x[-1] - 1, -y / 22), [0, 1, 0], atol=1e-6)


def test_a_surface_is_seen_from_its_low_side_and_a_flat_one_says_so():
    slopes = {(1, 1): -128, (-1, 1): -128, (-1, -1): 52, (-5, 1): -38, (1, -5): 142}
    for slope, azimuth in slopes.items():
        assert sweep(plane(2).with_term("y", 1, params=(*slope, 0)), [1, 2]).azimuth == azimuth
    flat = sweep(plane(2).with_term("y", 1, params=(0, 0, 20)), [1, 2])
    assert (flat.notes, flat.extremes) == (["the output is 20 throughout"], pytest.approx((18, 22)))


def test_of_many_rules_the_strongest_are_shown(tipper):
    explanation = fistool.explain(tipper, [5, 2])
    assert shown_rules(explanation, 3) == [0, 1, 2]
    assert shown_rules(explanation, 2) == [1, 0]
    assert "3 of 3 rules fired; the strongest 2 are shown" in texts(RuleView(tipper).draw(explanation, [1, 0]))


def test_network_has_five_layers_and_a_wire_for_each_clause(tipper):
    assert {f"layer {number}" for number in range(1, 6)} <= set(texts(network(plane())))
    wires = [shape for shapes in network(tipper).shapes.values() for shape in shapes if len(shape.points) == 2]
    assert len(wires) == 5 + 5 + 3 + 3  # to the terms, to the rules, to their conclusions, to the output


@given(strategies.systems())
def test_any_system_draws_within_its_frame(fis):
    explanation = systems.quietly(fistool.explain, fis, systems.random_rows(fis, 1)[0])
    for drawing in network(fis), RuleView(fis).draw(explanation, shown_rules(explanation, 25)):
        points = np.concatenate([each.points + each[1:] for shapes in drawing.shapes.values() for each in shapes])
        assert (points >= 0).all()
        assert (points <= (drawing.width, drawing.height)).all()


@given(st.text(max_size=300), st.floats(3, 40))
def test_a_shortened_name_fits(name, width):
    assert text_width(shortened(name, width)) <= width


def test_the_shared_data_need_no_matplotlib():
    code = "import sys, fistool.plot.rule_view, fistool.plot.network; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=systems.ROOT)
