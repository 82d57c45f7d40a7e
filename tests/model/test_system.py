import dataclasses
import pickle
import weakref

import numpy as np
import pytest

import fistool
from fistool import FistoolError, Rule, Term, Variable


def test_a_system_is_a_value(tipper):
    fistool.evaluate(tipper, [2, 1])
    copy = pickle.loads(pickle.dumps(tipper))
    assert copy == tipper
    assert hash(copy) == hash(tipper)
    assert eval(repr(tipper), {name: getattr(fistool, name) for name in ("FIS", "Variable", "Term", "Rule")}) == tipper
    with pytest.raises(dataclasses.FrozenInstanceError):
        tipper.name = "other"
    with pytest.raises(dataclasses.FrozenInstanceError):
        tipper.inputs[0].terms[0].params = (2, 0)


def test_what_a_system_caches_is_bounded(tipper):
    def marker(system, number):
        return np.array([number])

    first = weakref.ref(tipper.derived(marker, 0))
    assert tipper.derived(marker, 0) is first()
    for number in range(1, 100):
        tipper.derived(marker, number)
    assert first() is None


def test_parts_take_arrays_and_lists():
    assert Term("a", "trimf", np.array([0, 1, 2])) == Term("a", "trimf", [0.0, 1, 2])
    assert Rule(np.array([1.0, -2.0]), [3], 1, "or") == Rule((1, -2), (3,), 1.0, 2)


def test_edits_give_a_new_system(tipper):
    edited = tipper.with_term("service", "poor", params=[2, 0]).replace(defuzz_method="mom")
    assert (edited.inputs[0].terms[0].params, edited.defuzz_method) == ((2, 0), "mom")
    assert tipper.inputs[0].terms[0].params == (1.5, 0)
    assert tipper.with_term(3, 2, name="fair").outputs[0].terms[1].name == "fair"
    assert tipper.with_variable("TIP", range=(0, 40)).outputs[0].range == (0, 40)
    assert tipper.with_rules([tipper.rules[1], "food==rancid => tip=cheap"]).rules[1] == Rule((0, 1), 1)


def test_rules_follow_terms_and_variables_that_move(tipper):
    service, food = tipper.inputs
    awful = Term("awful", "trimf", (0, 0, 1))
    for moved in (
        tipper.with_variable("service", terms=[awful, *service.terms]),
        tipper.with_variable("tip", terms=tipper.outputs[0].terms[::-1]),
        tipper.replace(inputs=[food, service]),
    ):
        assert fistool.evaluate(moved, {"service": 2, "food": 1})["tip"] == pytest.approx(7.0169, abs=5e-5)  # MATLAB's
    hedged = tipper.with_rules([Rule((-2.2, 1), 3)])
    assert hedged.with_variable(1, terms=service.terms[1:]).rules == (Rule((-1.2, 1), 3),)
    assert hedged.replace(inputs=[Variable("wait", (0, 1)), food, service]).rules == (Rule((0, 1, -2.2), 3),)


def test_renaming_moves_nothing(tipper):
    twins = tipper.with_term(1, 1, name="good")
    assert twins.with_term(1, 1, name="bad").rules == tipper.rules
    assert tipper.with_variable(2, terms=[(name, "trimf", (0, 5, 10)) for name in "ab"]).rules == tipper.rules


def test_linear_coefficients_are_not_left_behind_by_their_inputs(tipper):
    fis = fistool.sugeno(tipper.inputs, [("y", (0, 1), [("line", "linear", (1, 2, 3))])], [Rule((1, 0), 1)])
    with pytest.raises(FistoolError, match="coefficients in the inputs' order"):
        fis.replace(inputs=fis.inputs[::-1])
    swapped = fis.replace(inputs=fis.inputs[::-1], outputs=fis.with_term("y", 1, params=(2, 1, 3)).outputs)
    assert fistool.evaluate(swapped, {"service": 2, "food": 5})["y"] == pytest.approx(2 + 2 * 5 + 3)


def test_sugeno_ignores_implication_and_aggregation(tipper):
    fis = fistool.sugeno(tipper.inputs, [Variable("y", (0, 1))], imp_method="min", agg_method="max")
    assert (fis.and_method, fis.or_method, fis.imp_method, fis.agg_method) == ("prod", "probor", "prod", "sum")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda _: Term("t", "trimf", [3, 2, 1]), r"'t'.*a <= b <= c.*\[3 2 1\]"),
        (lambda _: Term("t", "gaussmf", [0, 1]), "sigma not 0"),
        (lambda _: Term("t", "gbellmf", [1, 2]), r"3 parameters \[a b c\]"),
        (lambda _: Term("t", "trimf", [0, np.nan, 1]), "finite"),
        (lambda _: Term("t", "trimf", "012"), "finite numbers"),
        (lambda _: Term("t", "trimf", [0, 1, 2], 1.5), "lower scale"),
        (lambda _: Term("two\nlines", "trimf", [0, 1, 2]), "one line"),
        (lambda _: Variable("v", (1, 0)), "low <= high"),
        (lambda _: Variable("v", (0, 1), ["low"]), "list of Term"),
        (lambda _: Rule((1,), (1,), 1.5), "weight"),
        (lambda _: Rule((1,), (1,), 1, 3), "connective"),
        (lambda _: Rule((0.5,), (1,)), "term's number"),
        (lambda fis: fis.replace(defuzz_method="centriod"), "did you mean 'centroid'"),
        (lambda fis: fis.replace(defuzz="mom"), "did you mean 'defuzz_method'"),
        (lambda fis: fis.replace(and_method="max"), "and_method"),
        (lambda fis: fis.replace(type="sugeno"), "wtaver"),
        (lambda fis: fistool.dumps(fis.replace(inputs=[], rules=[])), "at least one input"),
        (lambda fis: fis.replace(type_reduction="ekm"), "lower scale"),
        (lambda fis: fis.with_term("service", "poor", shape="gausmf"), "did you mean 'gaussmf'"),
        (lambda fis: fis.with_term("service", "pour", name="x"), "did you mean 'poor'"),
        (lambda fis: fis.with_rules([Rule((1, 3), 1)]), "rule 1 names term 3 of input 'food', which has 2"),
        (lambda fis: fis.with_rules([Rule((1,), 1)]), "expected 2 input"),
        (lambda fis: fis.with_variable(1, terms=fis.inputs[0].terms[1:]), "rule 1 needs term 'poor' of 'service'"),
        (lambda fis: fis.replace(inputs=fis.inputs[:1]), "rule 1 needs term 'rancid' of 'food'"),
        (lambda fis: fistool.evaluate([1, 2], fis), "as the first argument"),
        (lambda fis: fis.with_functions(mine=abs), "names no function 'mine'"),
        (lambda fis: fistool.mamdani(fis.inputs, fis.outputs, defuz_method="mom"), "did you mean"),
        (lambda _: fistool.evaluate("tipper.fis", [1, 2]), "fistool.read"),
    ],
)
def test_mistakes_are_named(tipper, build, message):
    with pytest.raises(FistoolError, match=message):
        build(tipper)


def test_printing_gives_words(tipper):
    text = str(tipper)
    assert "Mamdani system with 2 inputs, 1 output and 3 rules" in text
    assert "gaussmf [1.5 0]" in text
    assert "1. if service is poor or food is rancid then tip is cheap" in text


def test_notebook_display_keeps_names_as_text(tipper):
    html = tipper.replace(name="<script>").with_term(1, 1, name="<b>")._repr_html_()
    assert "<script>" not in html
    assert "&lt;b&gt;" in html


def test_functions_cannot_be_changed_in_place(tipper):
    with pytest.raises(TypeError):
        tipper.functions["mine"] = abs
