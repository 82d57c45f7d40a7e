"""Writing never changes the answers in silence."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fistool
from fistool import FistoolWarning, FormatError, Term, Variable
from fistool.exchange.writing import text_in
from fistool.formats.matlab_conventions import foreign_features
from tests import strategies
from tests.codegen import samples
from tests.formats.foreign import assert_same_outputs, in_fuzzylite, needs_fuzzylite, parsed, through
from tests.formats.test_foreign_reading import FCL, FLL
from tests.systems import quietly, random_rows

PLAIN_NAMES = st.just("name")


@st.composite
def portable_systems(draw):
    """Systems with compound conditions and clipped inputs, of the kinds that all three formats can hold exactly."""
    corners = st.lists(st.integers(1, 79), min_size=4, max_size=4, unique=True).map(lambda own: np.sort(own) / 8)
    terms = st.tuples(corners, corners).map(lambda own: [("low", "trimf", own[0][:3]), ("high", "trapmf", own[1])])
    inputs = [Variable(name, (0, 10), draw(terms), clip=draw(st.booleans())) for name in "abc"]
    rules = []
    for _ in range(draw(st.integers(1, 4))):
        layout = draw(st.sampled_from(["{} and {} and {}", "{} or {}", "({} or {}) and {}", "{} or {} and {}"]))
        statements = [f"{name} is {draw(st.sampled_from(['low', 'high', 'not low']))}" for name in "abc"]
        outcome = draw(st.sampled_from(["low", "high", "low (0.5)"]))
        rules.append(f"if {layout.format(*statements)} then y is {outcome}")
    output = Variable("y", (0, 10), draw(terms))
    return fistool.mamdani(inputs, [output], rules, imp_method=draw(st.sampled_from(["min", "prod"])))


@pytest.mark.parametrize(
    ("suffix", "sampling"), [(".fis", None), (".fll", (50, "middles")), (".fcl", (1000, "starts"))]
)
@settings(max_examples=15)
@given(portable_systems())
def test_what_a_format_can_hold_answers_the_same(suffix, sampling, fis):
    fis = fis.replace(sampling=sampling)
    rows = np.random.default_rng(0).uniform(-1, 11, (30, 3))
    assert_same_outputs(fis, rows, quietly(fistool.evaluate, through(suffix, fis), rows), 1e-9)


@settings(max_examples=25)
@given(strategies.foreign_systems(PLAIN_NAMES, type2=False), st.sampled_from([".fis", ".fll", ".fcl"]))
def test_any_other_system_is_written_readably_or_refused_with_a_reason(fis, suffix):
    try:
        text, cause = quietly(text_in, suffix, fis, approximate=True), ""
    except FormatError as error:
        text, cause = None, error.cause
    if text is None:
        assert f"a {suffix} file cannot hold this system: " in cause
    else:
        assert len(quietly(parsed, suffix, text).outputs) == len(fis.outputs)


@needs_fuzzylite
def test_fuzzylite_gives_matlabs_published_tips(tipper, tmp_path):
    found = in_fuzzylite(text_in(".fll", tipper), [[2, 1], [4, 5], [7, 8]], tmp_path)
    assert found[:, 0] == pytest.approx([7.0169, 14.4585, 20.3414], abs=7e-5)
    assert through(".fll", tipper) == tipper.with_variable("tip", default=15)


@needs_fuzzylite
def test_what_fll_holds_only_in_other_words(tipper, tmp_path):
    negated = tipper.with_rules([*tipper.rules, "if always then tip is not very average (0.2)"])
    far = samples.gap().with_variable("x", terms=[("low", "gaussmf", (0.2, 0)), ("high", "gaussmf", (0.2, 10))])
    left_out = samples.gap().with_rules(["if x is low then y is very little (0.5)", "if x is not low then nothing"])
    for system in negated, far, left_out, parsed(".fll", FLL), parsed(".fcl", FCL.replace(" WITH 0.5", "")):
        rows = random_rows(system, 30)
        assert_same_outputs(system, rows, in_fuzzylite(text_in(".fll", system), rows, tmp_path), 1e-6)


@needs_fuzzylite
def test_a_trapezoid_whose_edges_cross_and_a_power_on_a_gaussian(tipper, tmp_path):
    fis = tipper.with_term("food", "rancid", params=(0, 6, 2, 8))
    fis = fis.with_rules([*fis.rules, "if service is good^1.5 then tip is cheap"])
    rows = random_rows(fis, 30)
    assert_same_outputs(fis, rows, in_fuzzylite(text_in(".fll", fis), rows, tmp_path), 1e-5)


def test_linear_terms_get_a_slope_for_each_input_of_a_tree():
    def member(name, slope):
        x, y = Variable.partition(name, (0, 1), 2), Variable(f"{name}_out", (0, 9), [("line", "linear", (slope, 1))])
        return fistool.sugeno([x], [y], [[1, 1, 1, 1], [2, 1, 1, 1]], name=name)

    back = through(".fll", fistool.tree([member("a", 2), member("b", 5)]))
    assert fistool.evaluate(back, [0.5, 0.2]) == pytest.approx([2 * 0.5 + 1, 5 * 0.2 + 1])


@pytest.mark.parametrize(
    ("ends", "method", "nearest"),
    [((0, 30), "leftmost", "som"), ((-30, 0), "leftmost", "lom"), ((0, 30), "rightmost", "lom")],
)
def test_a_choice_by_place_is_one_by_magnitude_on_a_range_of_one_sign(tipper, ends, method, nearest):
    fis = tipper.with_variable("tip", range=ends).replace(defuzz_method=method)
    assert through(".fis", fis).defuzz_method == nearest


def test_rules_too_faint_for_fuzzylite_are_refused(tipper):
    narrow = tipper.with_rules(tipper.rules[1:2]).with_term("service", "good", params=(0.3, 5))
    with pytest.raises(FormatError, match="rules that fire under 1e-6"):
        text_in(".fll", narrow.with_term("tip", "average", params=(0, 1, 2)))


def test_a_difference_of_sampling_is_measured(tipper):
    with pytest.warns(FistoolWarning, match=r"sampling at 101 points; on 2,000 rows.*'tip' moves by up to 0\.0\d+%"):
        text = text_in(".fcl", tipper)
    assert "TERM cheap := (0.0, 0.0) (5.0, 1.0) (10.0, 0.0);" in text
    assert "RULE 1 : IF service IS poor OR food IS rancid THEN tip IS cheap;" in text
    assert parsed(".fcl", text).inputs == tipper.inputs


def test_exact_rewrites_for_matlab(tipper):
    trapezoid = Term("rancid", "discretemf", (-1, 0, 0, 1, 0.5, 1, 1, 1, 3, 0, 4, 0))
    fis = tipper.with_variable("food", terms=[trapezoid, tipper.inputs[1].terms[1]], clip=True)
    fis = fis.with_variable("tip", default=0).with_rules(
        [*tipper.rules, "if service is good and (food is rancid or food is delicious) then tip is cheap"]
    )
    back = through(".fis", fis)  # some rule always fires, so the default does not matter
    assert not foreign_features(back)
    assert back.rule_matrix()[3:].tolist() == [[2, 1, 1, 1, 1], [2, 2, 1, 1, 1]]
    rows = random_rows(fis, 50) * [1, 2] - [0, 5]
    assert_same_outputs(fis, rows, quietly(fistool.evaluate, back, rows), 1e-12)


@pytest.mark.parametrize(
    ("suffix", "change", "feature"),
    [
        (".fis", lambda fis: fis.with_term("food", 1, height=0.5), "the height of term 'rancid' of 'food'"),
        (".fis", lambda fis: fis.with_term("food", 1, shape="spikemf", params=(0, 9)), "the shape spikemf"),
        (".fis", lambda fis: fis.with_variable("service", clip=True), "the clipping of 'service'"),
        (
            ".fis",
            lambda fis: fis.with_variable("food", range=(2, 8), clip=True),
            "the clipping of 'food' to its range;",
        ),
        (
            ".fis",
            lambda fis: fis.with_rules("if food is rancid then tip is cheap").with_variable(3, default=0),
            "default 0",
        ),
        (".fis", lambda fis: fis.replace(defuzz_method="mom_first"), "the defuzzifier 'mom_first'"),
        (".fll", lambda _: parsed(".fcl", FCL), "cogs with weighted rules"),
        (".fll", lambda fis: fis.replace(defuzz_method="mom"), "MATLAB's mom"),
        (".fll", lambda fis: fis.with_rules("if food is extremely rancid then tip is cheap"), "the power 3"),
        (".fcl", lambda fis: fis.with_term("food", 1, shape="zmf", params=(1, 3)), "the shape zmf"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*every rule for 'y' is weighed")
def test_a_loss_is_refused_until_it_is_accepted(tipper, tmp_path, suffix, change, feature):
    fis, path = change(tipper), tmp_path / f"tipper{suffix}"
    with pytest.raises(FormatError, match=f"cannot hold.*{feature}.*approximate=True"):
        fistool.write(fis, path)
    assert not path.exists()
    with pytest.warns(FistoolWarning, match=f"{feature}.*on 2,000 rows"):
        fistool.write(fis, path, approximate=True)
    assert fistool.read(path).input_names == fis.input_names


def test_the_nearest_of_matlabs_shapes_is_found(tipper):
    x = np.linspace(0, 10, 101)
    bell = np.column_stack([x, np.exp(-((x - 5) ** 2) / 4.5)]).ravel()
    back = quietly(through, ".fis", tipper.with_term("service", 2, shape="discretemf", params=bell), approximate=True)
    np.testing.assert_allclose(fistool.membership(back, back.inputs[0].terms[1], x), bell[1::2], atol=1e-3)


@pytest.mark.parametrize(
    ("suffix", "build", "feature"),
    [
        (".fll", fistool.to_type2, "type-2"),
        (".fcl", lambda fis: fis.replace(or_method="hamacher_sum"), "'hamacher_sum'"),
        (".fis", lambda fis: fis.with_rules("if food is rancid and food is delicious then tip is cheap"), "rule 1"),
    ],
)
def test_what_has_no_approximation(tipper, suffix, build, feature):
    with pytest.raises(FormatError, match=feature):
        text_in(suffix, build(tipper), approximate=True)


@needs_fuzzylite
def test_any_name_becomes_a_word(tmp_path):
    fis = samples.awkwardly_named()
    rows = random_rows(fis, 3)
    with pytest.warns(FistoolWarning, match="'2nd' is x_2nd"):
        text = text_in(".fll", fis)
    for found in in_fuzzylite(text, rows, tmp_path), fistool.evaluate(quietly(through, ".fcl", fis), rows):
        assert_same_outputs(fis, rows, found, 1e-9)


def test_a_chain_is_function_blocks_and_no_fll(tipper):
    mood = Variable("mood", (0, 1), [("sad", "constant", 0), ("glad", "constant", 1)])
    rules = ["if tip is cheap then mood is sad", "if tip is not cheap then mood is glad"]
    tree = fistool.tree([tipper.replace(sampling=(1000, "starts")), fistool.sugeno(tipper.outputs, [mood], rules)])
    rows = random_rows(tree, 20)
    assert_same_outputs(tree, rows, fistool.evaluate(through(".fcl", tree), rows), 1e-12)
    with pytest.raises(FormatError, match="inner outputs"):
        text_in(".fll", tree)


def test_the_command(cli, tmp_path):
    (source := tmp_path / "pump.fcl").write_text(FCL.replace("NOT (a IS high OR b IS high)", "b IS low"))
    for suffix in "fis", "m":
        refused = cli("convert", source, tmp_path / f"pump.{suffix}")
        assert refused.exit_code == 1
        assert "point list of term 'high' of 'b'" in refused.stderr
        assert "--approximate" in refused.stderr
        assert "moves by up to" in cli("convert", source, tmp_path / f"pump.{suffix}", "--approximate").stderr
    assert parsed(".fcl", cli("convert", source, "-", "--to", "fcl").stdout) == fistool.read(source)


def test_lost_clipping_comes_with_advice(tipper, tmp_path):
    clipped = tipper.with_variable("service", clip=True)
    with pytest.raises(FormatError, match="a .fistree file holds all of it, or approximate=True"):
        fistool.write(clipped, tmp_path / "a.fis")
    with pytest.warns(FistoolWarning, match="clipping of 'service'.*limit those values to their ranges"):
        fistool.write(clipped, tmp_path / "a.fis", approximate=True)


@pytest.mark.parametrize("suffix", [".fcl", ".fll", ".fis"])
@pytest.mark.parametrize("clip", [False, True])
def test_steps_are_written_exactly(suffix, clip):
    """FCL's points (0, 1) (5, 1) (5, 0) are read as such a zmf."""
    x = Variable("x", (0, 10), [("below", "zmf", (5, 5)), ("above", "smf", (6, 4))], clip=clip)
    y = Variable("y", (0, 10), [("a", "constant", 2), ("b", "constant", 8)])
    again = through(suffix, fistool.sugeno([x], [y], [[1, 1, 1, 1], [2, 2, 1, 1]]))
    assert fistool.evaluate(again, [[0], [4.999], [5], [5.001], [10]]).ravel().tolist() == [2, 2, 5, 8, 8]


def test_a_shoulder_keeps_its_peak_in_fll(tipper):
    """pyfuzzylite compares exactly, so the end samples must not fall outside of the system's own range."""
    fis = tipper.with_variable("tip", range=(0, 10), default=5).with_term("tip", 1, params=(0, 0, 2))
    fis = fis.with_term("tip", 2, params=(2, 5, 8)).with_term("tip", 3, params=(8, 10, 10))
    text = text_in(".fll", fis)
    low, high = map(float, text.rpartition("  range: ")[2].split()[:2])
    first, last = low + np.array([0.5, 100.5]) * ((high - low) / 101)
    assert 0 <= first < 1e-13
    assert 10 - 1e-13 < last <= 10
    assert parsed(".fll", text) == fis
