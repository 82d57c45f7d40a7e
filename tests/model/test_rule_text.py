import random
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fistool import FistoolError, Rule
from tests import strategies


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("if service is not poor and food is rancid then tip is cheap (0.5)", Rule((-1, 1), 1, 0.5)),
        ("service~=poor & food==rancid => tip=cheap (0.5)", Rule((-1, 1), 1, 0.5)),
        ("food == delicious | service == good => tip ~= cheap", Rule((2, 2), -1, 1, "or")),
        ("3. If (service is excellent) or (food is delicious) then (tip is generous) (1)", Rule((3, 2), 3, 1, "or")),
        ("IF Food IS Rancid THEN TIP IS CHEAP", Rule((0, 1), 1)),
        ("if \"service\" is #2 and #2 is 'rancid' then tip is #3", Rule((2, 1), 3)),
        ("if service is not very poor and food is somewhat rancid then tip is cheap^1.5", Rule((-1.2, 1.05), 1.15)),
    ],
)
def test_rules_read(tipper, text, rule):
    assert tipper.with_rules([text]).rules == (rule,)


def test_matlabs_rule_matrix(tipper):
    matrix = np.array([[1, -2, 3, 0.5, 2], [2, 0, 1, 1, 1]])
    expected = (Rule((1, -2), 3, 0.5, "or"), Rule((2, 0), 1))
    assert tipper.with_rules(matrix).rules == tipper.with_rules(matrix.tolist()).rules == expected
    for wrong in matrix[:, :4], matrix[0]:
        with pytest.raises(FistoolError, match="rule 1, .*a list of 5 numbers"):
            tipper.with_rules(wrong)


def test_names_with_spaces_need_no_quotes(tipper):
    fis = tipper.with_variable("food", name="food quality").with_term("service", "good", name="very poor")
    assert fis.with_rules("if food quality is rancid and service is very poor then tip is cheap").rules == (
        Rule((2, 1), 1),
    )


def test_symbols_print(tipper):
    assert tipper.rule_texts(symbols=True)[0] == "service==poor | food==rancid => tip=cheap"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("if service is pour then tip is cheap", "did you mean 'poor'"),
        ("if tip is cheap then tip is cheap", "no input is called 'tip'"),
        ("if service is poor", "expected 'and', 'or' or 'then', found the end"),
        ("if service is poor then tip is cheap and tip is average", "twice"),
        ("if service is poor then tip is cheap (2)", "weight"),
        ("if service is poor then tip is cheap (0,5,1)", "expected"),
        ("if service is #4 then tip is cheap", "from 1 to 3"),
        ("(" * 5000, "nested past the limit"),
        ("x " * 60_000, "past the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_name_the_rule(tipper, text, message):
    with pytest.raises(FistoolError, match=f"rule 2.*{message}") as caught:
        tipper.with_rules(["if food is rancid then tip is cheap", text])
    assert caught.value.place == ("rules", 1)


def test_a_repeated_name_must_be_given_by_number(tipper):
    with pytest.raises(FistoolError, match="#1 or #2"):
        tipper.with_term("service", "good", name="poor").with_rules("if service is poor then tip is cheap")


@given(strategies.systems(), st.booleans())
def test_printed_rules_read_back(fis, symbols):
    assert fis.with_rules("\n".join(fis.rule_texts(symbols))) == fis


_PIECES = (
    'if then and or is not very service food tip poor rancid cheap #1 #0 " ( ) (0.5) ^2 ^0 == ~= => & | , 1. never'
)


def _edited(rng):
    words = "if service is not poor and food is rancid then tip is cheap (0.5)".split(" ")  # noqa: SIM905
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(words))
        words[at : at + rng.randrange(3)] = [rng.choice([*_PIECES.split(), chr(rng.randrange(0x3000))])]
    return " ".join(words)


def _or_none(fis, text):
    with suppress(FistoolError):
        return fis.with_rules(text)


def test_any_text_gives_a_rule_or_a_fistool_error_whether_it_is_read_whole_or_in_pieces(tipper):
    rng, accepted = random.Random(0), 0
    for _ in range(600):
        fis = _or_none(tipper, text := _edited(rng))
        assert fis == _or_none(tipper, text.replace(" then ", "\tthen ").replace(" => ", "\t=> ")), text  # not cut
        if fis:
            assert fis.with_rules(fis.rule_texts()) == fis
            accepted += 1
    assert 150 < accepted < 450


@pytest.mark.parametrize("name", ["poor and food is rancid", "poor then tip is cheap", "a or b"])
def test_a_name_in_quotes_is_not_cut(tipper, name):
    fis = tipper.with_term("service", "good", name=name)
    assert fis.with_rules(f'if service is "{name}" then tip is cheap').rules == (Rule((2, 0), 1),)
