"""Small cases whose arithmetic is written out, from MATLAB's definitions. They need no reference data."""

import math

import pytest

import fistool
from fistool import Rule, Term, Variable
from tests.codegen.targets import python_functions


@pytest.fixture(params=["array engine", "row kernel"])
def answer(request):
    def answer(fis, row, **options):
        if request.param == "array engine":
            return fistool.evaluate(fis, row, **options)[0]
        return python_functions([fis], **options)[0](row)[0][0]

    return answer


def ramps(name, *lower):
    """On 0 to 10, low is 1 - x / 10 and high is x / 10. With a lag of 0.2, a lower degree is (upper - 0.2) / 0.8."""
    terms = [Term("low", "trimf", (0, 0, 10), *lower), Term("high", "trimf", (0, 10, 10), *lower)]
    return Variable(name, (0, 10), terms)


def constants(*values):
    return Variable("z", (-20, 20), [Term(f"k{at}", "constant", value) for at, value in enumerate(values)])


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        # The strengths are 0.8 * 0.4, 0.2 * 0.6 * 0.5 and 0.2 + 0.4 - 0.2 * 0.4.
        (("prod", "probor", "wtsum"), 0.32 * 17 + 0.06 * 10 - 0.52 * 4),
        (("prod", "probor", "wtaver"), 3.96 / (0.32 + 0.06 + 0.52)),
        # The strengths are min(0.8, 0.4), min(0.2, 0.6) * 0.5 and max(0.2, 0.4).
        (("min", "max", "wtaver"), (0.4 * 17 + 0.1 * 10 - 0.4 * 4) / 0.9),
    ],
)
def test_sugeno_with_a_plane_a_weight_and_an_or(answer, methods, expected):
    """At x = 2 and y = 6, x is low 0.8 and high 0.2, y is low 0.4 and high 0.6, and the plane is 2 + 12 + 3."""
    z = Variable("z", (-5, 20), [("plane", "linear", (1, 2, 3)), ("ten", "constant", 10), ("less", "constant", -4)])
    rules = [Rule((1, 1), 1), Rule((2, 2), 2, 0.5), Rule((2, 1), 3, 1, "or")]
    chosen = dict(zip(("and_method", "or_method", "defuzz_method"), methods, strict=True))
    assert answer(fistool.sugeno([ramps("x"), ramps("y")], [z], rules, **chosen), [2, 6]) == pytest.approx(expected)


def test_sugeno_with_a_bell_a_gaussian_and_a_not(answer):
    """At x = 4 the bell is 1 / (1 + 2 ** 2), so NOT the bell is 0.8, and the Gaussian is one sigma from its centre."""
    x = Variable("x", (0, 10), [("bell", "gbellmf", (2, 1, 0)), ("gauss", "gaussmf", (3, 7))])
    fis = fistool.sugeno([x], [constants(5, -2, 1)], [Rule(1, 1), Rule(2, 2), Rule(-1, 3)])
    gauss = math.exp(-0.5)
    assert answer(fis, [4]) == pytest.approx((0.2 * 5 - gauss * 2 + 0.8) / (1 + gauss))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        # Half of 16 + 24 is 20. The first block gives 16, and the other 4 take seven samples of 0.6: 60 to 66.
        ("bisector", 66),
        ("centroid", (16 * 19.5 + 24 * 79.5) / 40),
        ("mom", 19.5),
        ("som", 10),
        ("lom", 29),
    ],
)
def test_mamdani_with_two_blocks(answer, method, expected):
    """The samples are the whole numbers. The 20 from 10 to 29 stand at 0.8, and the 40 from 60 to 99 at 0.6."""
    blocks = [("a", "trapmf", (9.5, 9.5, 29.5, 29.5)), ("b", "trapmf", (59.5, 59.5, 99.5, 99.5))]
    rules = [Rule((1, 0), 1), Rule((0, 2), 2)]
    fis = fistool.mamdani([ramps("x"), ramps("y")], [Variable("z", (0, 100), blocks)], rules, defuzz_method=method)
    assert answer(fis, [2, 6]) == pytest.approx(expected)


def test_the_bisector_is_a_sample_and_is_not_interpolated(answer):
    """Sample k is k / 100, so half the sum needs k (k + 1) >= 5050. That holds from 71 on; the true median is 70.7."""
    z = Variable("z", (0, 100), [("ramp", "trimf", (0, 100, 100))])
    assert answer(fistool.mamdani([ramps("x")], [z], [Rule(2, 1)], defuzz_method="bisector"), [10]) == pytest.approx(71)


def check_interval(answer, fis, row, left, right, **options):
    assert answer(fis, row, **options) == pytest.approx((left + right) / 2)
    ends = fistool.evaluate(fis, row, interval=True, **options)
    assert [end[0] for end in ends] == pytest.approx([left, right])


def test_type2_sugeno_whose_middle_rule_switches_sides(answer):
    """At x = 4 and y = 8, the rules for 0, 5 and 20 fire from 0.5 to 0.6, from 0.75 to 0.8, and from 0.25 to 0.4.

    Both means lie above 5, so that rule has its upper strength in the left end, and its lower one in the right.
    """
    rules = [Rule((2, 0), 3), Rule((1, 0), 1), Rule((0, 2), 2)]
    fis = fistool.sugeno([ramps("x", 1, 0.2), ramps("y", 1, 0.2)], [constants(0, 5, 20)], rules)
    left, right = (0.8 * 5 + 0.25 * 20) / (0.6 + 0.8 + 0.25), (0.75 * 5 + 0.4 * 20) / (0.5 + 0.75 + 0.4)
    check_interval(answer, fis, [4, 8], left, right)


def test_type2_gaussian_with_a_lower_scale(answer):
    """Where the upper Gaussian equals its lag, the lower one is 0.01 of its scale. The other rule fires 0.5 to 1."""
    away = math.sqrt(-2 * math.log(0.2))
    terms = [Term("far", "gaussmf", (1, away), 0.5, 0.2), Term("here", "gaussmf", (1, 0), 0.5, 0.2)]
    fis = fistool.sugeno([Variable("x", (-5, 5), terms)], [constants(10, 0)], [Rule(1, 1), Rule(2, 2)])
    check_interval(answer, fis, [0], 0.005 * 10 / (0.005 + 1), 0.2 * 10 / (0.2 + 0.5))


def test_type2_mamdani_on_three_samples(answer):
    """At x = 4, low fires from 0.5 to 0.6 and high from 0.25 to 0.4.

    At the samples 0, 5 and 10, the upper set is then 0.6, 0.5, 0.4 and the lower one 0.5, 0.375, 0.25.
    """
    fis = fistool.mamdani([ramps("x", 1, 0.2)], [ramps("z", 1, 0.2)], [Rule(1, 1), Rule(2, 2)])
    left, right = (0.375 * 5 + 0.25 * 10) / (0.6 + 0.375 + 0.25), (0.5 * 5 + 0.4 * 10) / (0.5 + 0.5 + 0.4)
    check_interval(answer, fis, [4], left, right, samples=3)
