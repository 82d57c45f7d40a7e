import pickle

import pytest

import fistool
from fistool import ModelError
from fistool.model import tree


def member(name, inputs, outputs):
    def variables(names, term):
        return [fistool.Variable(each, (0, 1), [term]) for each in names.split()]

    sides = variables(inputs, ("any", "trapmf", (0, 0, 1, 1))), variables(outputs, ("one", "constant", 1))
    return fistool.sugeno(*sides, name=name)


FIRST, SECOND = member("first", "a b", "y"), member("second", "y b c", "z")


def test_equal_names_connect_and_share():
    joined = tree([SECOND, FIRST])
    assert (joined.input_names, joined.output_names) == (("b", "c", "a"), ("z",))
    assert joined.wiring.order == (1, 0)
    assert joined == tree([SECOND, FIRST], [("first/y", "second/y"), ("second/b", "first/b")])
    assert pickle.loads(pickle.dumps(joined)) == joined
    assert joined.member("first") == FIRST


def test_a_name_that_is_used_twice_is_given_in_full():
    joined = tree([FIRST, SECOND], [("y", "c")], outputs=["z", "first/y"])
    assert joined.input_names == ("a", "first/b", "second/y", "second/b")
    assert joined.output_names == ("z", "first/y")


def test_a_member_may_call_its_input_and_its_output_alike():
    joined = tree([member("filter", "x", "x"), member("gain", "u", "v")], [("filter/x", "gain/u")])
    assert (joined.input_names, joined.output_names) == (("x",), ("v",))


def test_sharing_can_be_chained():
    joined = tree([FIRST, SECOND], [("a", "first/b"), ("first/b", "c"), ("first/y", "second/y")])
    assert joined.wiring.sources == ((0, 0), (2, 1, 0))


@pytest.mark.parametrize(
    ("connections", "message"),
    [
        ([("first/y", "c"), ("z", "a")], "form a loop: .*first/y -> second/c"),
        ([("a", "c"), ("c", "a")], "form a loop"),
        ([("first/y", "c"), ("a", "c")], "'second/c' is fed twice, by 'first/y', 'first/a'"),
        ([("first/why", "c")], "no member has an output or input 'first/why'"),
        ([("a", "z")], "no member has an input 'z'"),
        ([("a", "b")], "'b' could be any of 'first/b', 'second/b'"),
        (["a"], "expected a pair"),
    ],
)
def test_bad_wiring_is_named(connections, message):
    with pytest.raises(ModelError, match=message):
        tree([FIRST, SECOND], connections)


def test_members_need_different_names():
    with pytest.raises(ModelError, match="more than one member is called 'first'"):
        tree([FIRST, FIRST])


def test_a_repeated_name_is_reached_by_its_number():
    twins = member("twins", "x x", "v")
    assert tree([FIRST, twins], [("y", "twins/#2")]).wiring.sources[1] == (2, 3)
    with pytest.raises(ModelError, match="any of 'twins/#1', 'twins/#2'"):
        tree([FIRST, twins], [("y", "twins/x")])


def test_connections_follow_a_replaced_members_variables():
    joined = tree([FIRST, SECOND])
    turned = member("second", "c y new b", "z")
    assert joined.with_member("second", turned.replace(name="other")) == tree([FIRST, turned])
    with pytest.raises(ModelError, match="needs 'second/y'"):
        joined.with_member(2, member("second", "b c", "z"))


def test_functions_reach_the_members_that_name_them():
    joined = tree([FIRST.replace(and_method="mine", functions={"mine": None}), SECOND])
    assert [dict(each.functions) for each in joined.with_functions(mine=min).systems] == [{"mine": min}, {}]
    with pytest.raises(ModelError, match="names no function 'yours'"):
        joined.with_functions(yours=min)


def test_names_stay_text_in_a_notebook():
    assert "&lt;i&gt;/y" in tree([FIRST.replace(name="<i>"), SECOND])._repr_html_()
