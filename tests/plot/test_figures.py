import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import fistool
from fistool import FistoolError, Rule, Term, Variable, plot
from fistool.model.categories import category_input
from fistool.plot.canvas import render
from fistool.plot.views import Drawing, Label
from tests import systems
from tests.plot.looking import labels, texts

SYSTEM_PLOTS = [plot.terms, plot.surface, plot.contour, plot.curve, plot.rules, plot.structure]


def assert_legible(figure):
    """No label is cut off, and none lies on another."""
    figure.draw_without_rendering()
    shown = [text for axes in figure.axes for text in (*labels(axes), axes.title, axes.xaxis.label, axes.yaxis.label)]
    boxes = [(text.get_text(), text.get_window_extent().padded(-1.5)) for text in shown if text.get_text()]
    for text, box in boxes:
        assert figure.bbox.count_contains(box.corners()) == 4, text
    corners = np.array([box.extents for _, box in boxes])
    before = (corners[:, None, :2] < corners[None, :, 2:]).all(axis=2)
    assert [(boxes[a][0], boxes[b][0]) for a, b in np.argwhere(np.triu(before & before.T, 1))] == []


def large():
    """100 rules over 10 inputs, with long names."""
    rng = np.random.default_rng(0)
    terms = [(f"rather {name}", "gaussmf", (0.3, at / 2)) for at, name in enumerate(["low", "middling", "high"])]
    inputs = [Variable(f"Outdoor temperature {at}", (0, 1), terms) for at in range(10)]
    output = Variable("Heating demand (kW)", (0, 1), [(f"out{at}", "constant", at / 100) for at in range(100)])
    return fistool.sugeno(inputs, [output], [Rule(rng.integers(1, 4, 10), at + 1) for at in range(100)])


@pytest.mark.parametrize("draw", SYSTEM_PLOTS)
def test_plots_stay_legible_at_100_rules_and_10_inputs(draw):
    assert_legible(draw(large()))


@pytest.mark.parametrize("draw", SYSTEM_PLOTS)
def test_names_stay_text(tipper, draw):
    fis = tipper.with_variable(1, name=r"$\oops$").with_variable(3, name="_$x^$").with_term(1, 1, name="_a$_$")
    figure = draw(fis)
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    assert r">$\oops$</text>" in svg.getvalue()
    assert draw not in (plot.terms, plot.rules, plot.structure) or "_a$_$" in texts(figure)


def test_terms_before_and_after(tipper):
    figure = plot.terms(tipper.with_term("service", "good", params=(1.5, 7)), "service", before=tipper)
    peaks = [(line.get_linestyle(), line.get_xdata()[line.get_ydata().argmax()]) for line in figure.axes[0].lines]
    assert [style for style, _ in peaks] == ["--"] * 3 + ["-"] * 3
    np.testing.assert_allclose([peak for _, peak in peaks], [0, 5, 10, 0, 7, 10], atol=1e-6)
    assert {"before", "after", "poor", "good", "excellent"} <= set(texts(figure))


def test_terms_too_many_to_name_are_all_drawn_and_counted():
    fis = fistool.mamdani([Variable.partition("x", (0, 29), 30)], [Variable.partition("y", (0, 1), 2)])
    figure = plot.terms(fis, "x")
    x, degrees = np.concatenate([line.get_xydata() for line in figure.axes[0].lines]).T
    assert set(x[degrees == 1].round(6)) == set(range(30))
    assert "30 terms" in texts(figure)


@pytest.mark.parametrize("align", ["left", "center", "right"])
def test_a_diagrams_pixels_lie_where_its_text_would(align):
    figure = render(Drawing(200, 40, labels=[Label(100, 20, "Wide $x^2$", 14, "black", align, bold=True)]))
    figure.canvas.draw()
    rows, columns = np.nonzero(np.asarray(figure.canvas.buffer_rgba())[::-1, :, 0] < 128)
    (text,) = labels(figure.axes[0])
    ink = [columns.min(), rows.min(), columns.max(), rows.max()]
    assert ink == pytest.approx(text.get_window_extent().extents, abs=6)  # hinting widens a Text a little


def test_type2_terms_and_outputs_are_bands():
    terms = [Term("low", "trimf", (-1, 0, 1), 0.5, 0), Term("high", "trimf", (0, 1, 2), 0.5, 0)]
    output = Variable("y", (0, 1), [("no", "constant", 0), ("yes", "constant", 1)])
    fis = fistool.sugeno([Variable("x", (0, 1), terms)], [output], [Rule(1, 1), Rule(2, 2)])
    axes = plot.terms(fis).axes[0]
    assert [line.get_ydata().max() for line in axes.lines] == [1, 1, 0.5, 0.5]
    assert len(axes.collections) == 2
    band = plot.surface(fis).axes[0].collections[0].get_paths()[0].vertices  # one input, so a curve
    np.testing.assert_allclose(sorted(band[np.isclose(band[:, 0], 0.5), 1]), [1 / 3, 2 / 3])


def test_curve_passes_through_matlabs_number(tipper):
    (line,) = plot.curve(tipper, at={"food": 1}, points=11).axes[0].lines
    assert line.get_xydata()[2] == pytest.approx([2, 7.0169], abs=1e-4)


def test_plots_go_into_given_axes(tipper):
    figure, (left, right) = plt.subplots(1, 2)
    assert plot.terms(tipper, "food", ax=left) is plot.contour(tipper, "food", ax=right) is figure
    assert (right.get_xlabel(), right.get_ylabel()) == ("food", "service")
    with pytest.raises(FistoolError, match="projection='3d'"):
        plot.surface(tipper, ax=left)
    with pytest.raises(FistoolError, match="name one"):
        plot.terms(tipper, ax=left)


def test_predictions_state_the_error(tipper):
    rows = systems.random_rows(tipper, 30)
    figure = plot.predictions(tipper, rows, fistool.predict(tipper, rows) + 0.25)
    assert figure.axes[1].get_title().startswith("RMSE 0.25 on 30 rows\nMAE 0.25, R² 0.9")
    assert_legible(figure)


def test_history_shows_both_errors_and_the_kept_epoch(tipper):
    X = systems.random_rows(tipper, 120)
    y = fistool.predict(tipper, X)
    start = fistool.generate(X, y, method="grid", terms=2)
    result = fistool.train(start, X[:80], y[:80], method="hybrid", epochs=6, validation=(X[80:], y[80:]))
    figure = plot.history(result)
    training, validation, kept = figure.axes[0].lines
    np.testing.assert_array_equal(training.get_ydata(), result.history.train_rmse)
    np.testing.assert_array_equal(validation.get_ydata(), result.history.validation_rmse)
    assert kept.get_xdata()[0] == result.best_epoch
    assert_legible(figure)


def test_history_takes_a_fitted_anfis_estimator():
    X = np.linspace(-1, 1, 40)[:, None]
    model = fistool.estimators.AnfisRegressor().fit(X, np.abs(X[:, 0]))
    np.testing.assert_array_equal(plot.history(model).axes[0].lines[0].get_ydata(), model.result_.history.train_rmse)


def test_boundary_draws_each_units_line_and_keeps_labels_as_text():
    X = pd.DataFrame([(1, 1), (1, -1), (-1, 1), (-1, -1)], columns=["a", "b"])
    y = ["_same", "$odd^$", "$odd^$", "_same"]
    model = fistool.estimators.MadalineClassifier().fit(X, y)
    figure = plot.boundary(model, X[["b", "a"]], y)
    figure.savefig(io.BytesIO())
    assert {"a", "b", "_same", "$odd^$"} <= set(texts(figure))
    lines = [each.get_paths()[0].vertices for each in figure.axes[0].collections if hasattr(each, "levels")]
    assert len(lines) >= 2
    for line in lines:
        assert np.abs(line @ model.coef_.T + model.intercept_).max(axis=0).min() < 1e-9
    regions = figure.axes[0].images[0].get_array()
    assert [model.classes_[regions[row, column]] for row, column in [(43, 43), (43, 256)]] == ["_same", "$odd^$"]
    assert "wrong patterns" in texts(plot.history(model))


def test_a_bare_adaline_has_a_boundary_and_a_history():
    X, t = [(1, 1), (1, -1), (-1, 1), (-1, -1)], [1, -1, -1, -1]
    neuron = fistool.neurons.Adaline(["a", "b"], rate=0.002)
    report = neuron.train(X, t, tolerance=1e-6, epochs=5000)
    axes = plot.boundary(neuron, X, t).axes[0]
    line = axes.collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(line.sum(axis=1), 1, atol=0.02)  # least squares for AND: (a + b - 1) / 2
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("a", "b")
    axes = plot.history(report).axes[0]
    assert (axes.get_ylabel(), axes.lines[0].get_ydata()[-1]) == ("mean squared error", pytest.approx(0.25, abs=0.01))


@pytest.mark.parametrize("draw", [*SYSTEM_PLOTS, plot.history])
def test_a_path_in_place_of_a_system_is_explained(draw):
    with pytest.raises(FistoolError, match="found 'tipper.fis'"):
        draw("tipper.fis")


@pytest.mark.parametrize("path", systems.corpus("evaluates", "type2")[::50], ids=lambda path: path.name)
def test_real_files_are_legible(path):
    fis = systems.quietly(fistool.read, path)
    for draw in plot.terms, plot.rules, plot.structure:
        assert_legible(systems.quietly(draw, fis))


@pytest.fixture
def by_alloy():
    """y = 2 * code + load + speed, with codes that crowd together."""
    alloy = category_input("alloy", {"brass": 1, "$tin_$": 1.1, "steel": 22})
    load, speed = (Variable(name, (0, 10), [Term("any", "trapmf", (-2, -1, 11, 12))]) for name in ("load", "speed"))
    output = Variable("y", (0, 70), [Term("sum", "linear", (2, 1, 1, 0))])
    return fistool.sugeno([alloy, load, speed], [output], [Rule((term, 1, 1), 1) for term in (1, 2, 3)])


@pytest.mark.parametrize("draw", [plot.curve, plot.contour, plot.surface])
def test_categories_stand_evenly_along_an_axis_under_their_names(by_alloy, draw):
    axes = draw(by_alloy).axes[0]
    assert list(axes.get_xticks()) == [0, 1, 2]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["brass", "$tin_$", "steel"]


def test_a_sweep_takes_only_the_categories_that_exist(by_alloy):
    codes, answers = fistool.surface_grid(by_alloy, "alloy", at={"load": 1, "speed": 2})
    assert (list(codes), list(answers)) == ([1, 1.1, 22], pytest.approx([5, 5.2, 47]))


@pytest.mark.parametrize(("at", "name", "start"), [({}, "brass", 7), ({"alloy": "Steel"}, "steel", 49)])
def test_a_held_input_of_categories_is_at_one_of_them(by_alloy, at, name, start):
    figure = plot.curve(by_alloy, "load", at=at)
    assert figure.axes[0].lines[0].get_ydata()[0] == pytest.approx(start)
    assert f"alloy = {name}" in " ".join(texts(figure)).replace("\xa0", " ")
