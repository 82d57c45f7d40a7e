"""`check` of a tree."""

import json
from dataclasses import replace

import pytest

import fistool
from tests.trees import doubling, line


def of_kind(tree, kind):
    return [each for each in fistool.check(tree) if each.kind == kind]


def test_a_members_findings_carry_its_name():
    faulty = line("second", "u", "z", (0, 2), (0, 1))
    faulty = faulty.with_rules([faulty.rules[0]] * 2)
    findings = fistool.check(doubling().with_member("second", faulty))
    own = [each for each in findings if each.member == "second"]
    assert [replace(each, member=None) for each in own] == fistool.check(faulty)
    assert {"gap", "duplicate-rule"} <= {each.kind for each in own}
    assert str(own[0]).startswith("warning [gap] in 'second': ")


@pytest.mark.parametrize(("allowed", "x"), [((0, 1.5), 1), ((0.5, 2), 0), ((0, 1.9999), 1)])
def test_an_output_that_leaves_the_next_range(allowed, x):
    tree = doubling(allowed)
    (found,) = of_kind(tree, "range-mismatch")
    assert (found.severity, found.example, found.interval) == ("warning", (x,), pytest.approx((0, 2)))
    assert "'first/y' reaches about 0 to 2, and feeds 'second/u'" in found.message
    assert found.message.endswith(f"it is {2 * x} at x={x}")
    assert fistool.diagnose(tree, found.example).out_of_range.all()


def test_what_counts_is_the_reach_and_not_the_declared_range():
    wide = line("first", "x", "y", (0, 1), (-50, 50)).with_term("y", 1, params=0).with_term("y", 2, params=2)
    tree = doubling((0, 4)).with_member("first", wide)
    assert not of_kind(tree, "range-mismatch")
    whole = [each for each in of_kind(tree, "output-reach") if each.member is None]
    assert [each.interval for each in whole] == [pytest.approx((0, 5))]


def test_a_shared_input_with_a_narrower_range():
    tree = fistool.tree([line("a", "x", "y", (0, 3), (0, 1)), line("b", "x", "z", (0, 1), (0, 1))])
    (found,) = of_kind(tree, "range-mismatch")
    assert found.example == (3,)
    assert "'a/x' reaches about 0 to 3, and is shared with 'b/x'" in found.message


def test_a_member_that_no_output_needs():
    tree = fistool.tree(doubling().systems, [("y", "u")], outputs="y")
    assert [each.member for each in of_kind(tree, "unused-member")] == ["second"]
    assert not of_kind(doubling(), "unused-member")


def test_a_member_that_cannot_run():
    tree = doubling()
    first, *_ = fistool.check(tree.with_member("second", tree.member("second").with_rules([])))
    assert (first.severity, first.kind, first.member) == ("error", "cannot-evaluate", "second")


def test_the_command(cli, tmp_path):
    fistool.write(doubling((0, 1)), path := tmp_path / "a.fistree")
    result = cli("check", path, "--json")
    findings = json.loads(result.stdout)[0]["findings"]
    assert (result.exit_code, findings[0]["kind"], findings[0]["example"]) == (1, "range-mismatch", [1])
    assert {each["member"] for each in findings} == {None, "first", "second"}
