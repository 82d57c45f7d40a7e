"""An export of a system with a gap says so."""

import pytest

import fistool
from fistool import FistoolWarning, Variable


def two_steps(name, source, result, end, start, span=(0, 10)):
    """No rule fires from `end` to `start`, unless they overlap."""
    terms = [("low", "trapmf", (-1, 0, 1, end)), ("high", "trapmf", (start, 9, 10, 11))]
    outputs = [Variable(result, span, [("low", "constant", span[0]), ("high", "constant", span[1])])]
    return fistool.sugeno([Variable(source, (0, 10), terms)], outputs, [[1, 1, 1, 1], [2, 2, 1, 1]], name=name)


GAPPY, WHOLE = two_steps("gappy", "x", "y", 4, 6), two_steps("whole", "x", "y", 6, 4)
SUFFIXES = [".c", ".py", ".tex", ".m"]


def exported(system, path, **options):
    return "".join(each.read_text(encoding="utf-8") for each in fistool.export(system, path, **options))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_warning_and_a_comment_name_the_gap(suffix, tmp_path):
    with pytest.warns(FistoolWarning, match=r"no rule fires for 'y' at x=[45][.\d]* .*the midpoint 5") as heard:
        text = exported(GAPPY, tmp_path / f"a{suffix}")
    assert len(heard) == 1
    assert "Gap: no rule fires for 'y'" in text
    assert "Gap:" not in exported(WHOLE, tmp_path / f"a{suffix}")


@pytest.mark.parametrize("name", ["a.c", "a.csv"])
@pytest.mark.parametrize("system", [GAPPY, two_steps("narrow", "x", "y", 4.321, 4.321 + 1e-9)], ids=["wide", "narrow"])
def test_a_lookup_table_warns_once(system, name, tmp_path):
    with pytest.warns(FistoolWarning) as heard:
        fistool.export(system, tmp_path / name, table=2)
    assert sum("no rule fires" in str(each.message) for each in heard) == 1


def test_a_gap_with_a_chosen_value_is_told_without_a_warning(cli, tmp_path):
    assert "so it is its default 1 there" in exported(GAPPY.with_variable("y", default=1), tmp_path / "a.py")
    fistool.write(GAPPY, tmp_path / "a.fis")
    assert "so it is 0 there" in cli("convert", tmp_path / "a.fis", tmp_path / "a.c", "--no-rule", 0).stderr


def test_a_member_that_is_carried_out_of_its_range_has_a_gap_unless_it_is_clipped(tmp_path):
    chain = fistool.tree([two_steps("first", "u", "x", 6, 4, span=(0, 20)), WHOLE])
    with pytest.warns(FistoolWarning, match="no rule fires for 'whole/y' at u="):
        exported(chain, tmp_path / "a.py")
    assert "Gap:" not in exported(chain, tmp_path / "a.py", out_of_range="clip")


def test_a_members_gap_is_told_even_if_no_trial_row_meets_it(tmp_path):
    chain = fistool.tree([two_steps("first", "u", "x", 6, 4), two_steps("narrow", "x", "y", 4.321, 4.321)])
    with pytest.warns(FistoolWarning, match="'narrow' that far, no rule fires for 'y' at x=4.321"):
        exported(chain, tmp_path / "a.py")
