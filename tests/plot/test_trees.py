"""The plots of a tree."""

from itertools import combinations

import numpy as np
import pytest

import fistool
from fistool import FistoolError, Variable, plot
from fistool.plot.network import wiring
from fistool.plot.views import Pen, sweep
from tests.engine.test_trees import MIXED, one_by_one
from tests.plot.looking import texts
from tests.systems import quietly
from tests.trees import doubling, line


def test_a_sweep_by_any_spelling():
    view = sweep(MIXED, ["first/x1", "SECOND/x2"], "second/#1", {"first/#1": 1.5}, points=4)
    a, b = np.meshgrid(*view.axes)
    expected = quietly(one_by_one, np.c_[a.ravel(), b.ravel(), np.full(16, 1.5)])[:, 1]
    np.testing.assert_allclose(view.values.ravel(), expected)
    assert (view.names, view.output) == (["second/x0", "x2"], "second/y")
    assert view.interval is not None
    assert sweep(MIXED, [1], "first/y").interval is None
    with pytest.raises(FistoolError, match="'x0' could be any of 'second/x0', 'first/x0'"):
        sweep(MIXED, ["x0"])
    with pytest.raises(FistoolError, match="given twice"):
        sweep(MIXED, [3], at={"second/x0": 1, "first/x1": 2})


def test_the_axes_default_to_inputs_that_matter():
    view = sweep(MIXED, [None, None], "first/y", points=2)
    assert (view.names, view.held) == (["second/x0", "first/x0"], [])


def test_a_gap_in_a_member_is_grey_and_the_next_goes_on_from_its_midpoint():
    tree = doubling((0, 4))
    tree = tree.with_member("first", tree.member("first").with_rules([[2, 2, 1, 1]]))
    view = sweep(tree, [None], points=3)
    assert (view.unfired.tolist(), view.values.tolist()) == ([True, False, False], [2.5, 5, 5])


@pytest.mark.parametrize("draw", [plot.surface, plot.contour, plot.curve])
def test_surfaces(draw):
    assert draw(MIXED, "first/x1", points=5).axes[0].get_xlabel() == "second/x0"


def test_the_rule_viewer_shows_a_member_with_what_the_tree_gives_it():
    assert {"u", "0.5", "z", "2.5"} <= set(texts(plot.rules(doubling(), {"x": 0.25}, member="second")))
    with pytest.raises(FistoolError, match=r"'first', 'second'; choose with member="):
        plot.rules(doubling())


def test_terms_says_how_to_take_a_member():
    with pytest.raises(FistoolError, match=r"'first', 'second'; take one with tree\.member"):
        plot.terms(doubling())


def test_predictions():
    figure = plot.predictions(doubling(), [0, 0.5, 1], [1, 6, 11], output="second/z")
    assert figure.axes[1].get_title().startswith("RMSE 1 on 3 rows\n")


def test_the_wiring_names_everything():
    assert {"first", "second", "x", "y", "u", "z", "Sugeno, 2 rules"} <= set(texts(plot.structure(doubling())))
    many = fistool.tree([line(f"m{at}", "x", "y", (0, 1), (0, 1)) for at in range(101)], [])
    with pytest.raises(FistoolError, match="up to 100 members"):
        plot.structure(many)


@pytest.mark.parametrize("seed", range(10))
def test_no_boxes_overlap_and_every_wire_is_drawn(seed):
    rng, members, known = np.random.default_rng(seed), [], list("abcd")
    for at in range(rng.integers(1, 12)):
        inputs = [Variable.partition(str(name), (0, 1), 2) for name in rng.choice(known, rng.integers(1, 4), False)]
        members.append(fistool.mamdani(inputs, [Variable.partition(f"y{at}", (0, 1), 2)], name=f"m{at}"))
        known.append(f"y{at}")
    tree = fistool.tree(members)
    boxes = [shape.points + shape[1:] for shape in wiring(tree).shapes[Pen("#ffffff")]]
    assert len(boxes) == len(members) + len(tree.inputs) + len(tree.outputs)
    for a, b in combinations(boxes, 2):
        assert (a.max(axis=0) < b.min(axis=0)).any() or (b.max(axis=0) < a.min(axis=0)).any()
    arrows = [shape for shapes in wiring(tree).shapes.values() for shape in shapes if len(shape.points) == 3]
    assert len({shape[1:] for shape in arrows}) == len(tree.outputs) + sum(len(each.inputs) for each in members)
