"""What the writer of a report does to a figure."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

import fistool
from fistool import plot
from fistool.plot.canvas import render
from fistool.plot.views import Drawing, Label


def pixels(figure):
    figure.canvas.draw()
    return np.asarray(figure.canvas.buffer_rgba())[..., :3].copy()


def word():
    return render(Drawing(200, 40, labels=[Label(10, 20, "iiiiiiii", 20, "black")]))


def ink_width(figure):
    return np.ptp(np.nonzero(pixels(figure)[..., 0] < 128)[1])


def test_a_diagram_follows_a_change_of_font():
    narrow = ink_width(word())
    with plt.rc_context({"font.sans-serif": ["DejaVu Sans Mono"]}):
        # In these two fonts, an i is 0.602 and 0.278 of the font's size wide.
        assert ink_width(word()) / narrow == pytest.approx(0.602 / 0.278, rel=0.1)


def test_a_diagrams_text_can_be_found_restyled_and_pickled():
    figure = word()
    before = ink_width(figure)
    for text in figure.findobj(Text):
        text.set_fontsize(2 * text.get_fontsize())
    assert ink_width(pickle.loads(pickle.dumps(figure))) / before == pytest.approx(2, rel=0.1)


def test_a_diagram_keeps_its_white_ground_under_a_dark_style():
    with plt.style.context("dark_background"):
        assert np.median(pixels(word())) == 255


def test_a_gap_is_the_only_grey_under_a_grey_style(tipper):
    gappy = tipper.with_rules("if food is rancid then tip is cheap")
    with plt.style.context("grayscale"):
        maps = [plot.contour(fis, points=5).axes[0].collections[0].cmap.name for fis in (tipper, gappy)]
    assert maps == ["gray", "viridis"]


def test_tight_layout_fits_a_figure_that_was_made_smaller(tipper):
    figure = plot.terms(tipper, ["service", "food"])
    figure.set_size_inches(3, 3)
    figure.tight_layout()
    assert all(figure.bbox.contains(*corner) for axes in figure.axes for corner in axes.get_tightbbox().corners())


def test_the_legend_is_clear_of_the_factor_of_large_errors():
    X = np.linspace(0, 1, 20)[:, None]
    y = 1e9 * np.sin(20 * X[:, 0])
    figure = plot.history(fistool.train(fistool.generate(X, y), X, y, method="hybrid", epochs=2))
    figure.draw_without_rendering()
    factor, legend = figure.axes[0].yaxis.offsetText, figure.axes[0].get_legend()
    assert "e8" in factor.get_text()
    assert not factor.get_window_extent().overlaps(legend.get_window_extent())
