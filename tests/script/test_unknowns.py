"""A system never lacks an edit that the script would have made, and the rest of a script does no harm."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fistool import FistoolError, FistoolWarning, FormatError
from tests.script.helpers import ADD, SMALL, read

MAY_EDIT = [
    f"if flag, {ADD} end",
    f"if false, elseif flag, else {ADD} end",
    f"switch mode, case 1, {ADD} end",
    f"for k = 1:n, {ADD} end",
    f"while rand > 0.5, {ADD} end",
    f"for k = 1:3, if flag, break; end; {ADD} end",
    f"for k = 1:3, if flag, continue; end; {ADD} end",
    f"for k = 1:3, {ADD} if flag, break; end; end",
    f"if flag, return; end; {ADD}",
    f"for k = 1:n, return; end; {ADD}",
    f"try, risky(1); {ADD} catch, end",
    f"try, other = readfis('a'); catch, {ADD} end",
    f"try, x = [1 2]; x(3); catch, {ADD} end",
    f"try, if flag, error('no'); end; {ADD} end",
    f"try, error('no'); catch, {ADD} end",
    f"eval('{ADD}')",
    f"if flag, eval('{ADD}'); end",
    f"x = missing + evalc('{ADD}');",
    f"cellfun(@eval, {{'{ADD}'}});",
    f"evalin('base', '{ADD}');",
    "assignin('base', 'fis', other);",
    "more_rules",
    "more_rules();",
    "if flag, more_rules; end",
    "run more_rules.m",
    "keyboard",
    "load('tuned.mat', 'fis')",
    "fis = more_rules(fis);",
    "[cost, fis] = optimise(3);",
    "fis.Rules(k).Weight = 0.5;",
    "fis.Rules(1).Weight = rand;",
    "fis .Name = 'other';",
    "fis = addRule(fis, [2 2 sqrt(-1) 1]);",
    "r = [2 2 1 1]; r(k) = 1; fis = addRule(fis, r);",
    "r = [2 2 1 1]; if flag, r = [r; r]; end; fis = addRule(fis, r);",
    "c = {missing{:}}; fis.Rules(1).Weight = 1 / numel(c);",
    f"fis = grown(fis);\nfunction fis = grown(fis)\n if flag, return; end\n {ADD}\nend",
    "edit_it();\nfunction edit_it()\n inner();\nend\nfunction inner()\n assignin('base', 'fis', 1);\nend",
    f"edit_it();\nfunction edit_it()\n evalin('caller', '{ADD}');\nend",
]


@pytest.mark.parametrize("line", MAY_EDIT)
def test_an_edit_that_cannot_be_followed_is_refused_by_line(line):
    with pytest.raises(FormatError, match=r"build.m, line (9|12): (?!expected)"):
        read(SMALL + line)


@pytest.mark.parametrize("use", ["writeFIS(fis, 'a');", "y = evalfis(fis, x);", "save all.mat;", "sim('loop');"])
@pytest.mark.parametrize("line", [*MAY_EDIT[::4], f"{ADD} fis = my_swarm(fis);"])
def test_a_system_that_was_saved_or_used_is_given_as_it_was(use, line):
    with pytest.warns(FistoolWarning, match=r"reading stopped at line (9|12)"):
        assert read(SMALL + use + line) == read(SMALL)


@pytest.mark.parametrize("line", ["fis = tunefis(fis, [], x, y);", "tuned = anfis(data, options);"])
def test_a_system_that_goes_to_an_optimiser_is_finished(line):
    with pytest.warns(FistoolWarning, match="stopped at line 9.*does not run"):
        assert read(SMALL + line) == read(SMALL)


@pytest.mark.parametrize(
    "script",
    [
        f"global fis\n{SMALL}grow(1);\nfunction grow(n)\n global fis\n {ADD}\nend",
        f"function fis = main()\n{SMALL}grow();\n function grow()\n {ADD}\n end\nend",
        f"k = 1;\n{SMALL}load gains\nfis.Rules(1).Weight = k;",
        f"load gains\n{SMALL}r(1, :) = [2 2 1 1];\nfis = addRule(fis, r);",
        f"\n{SMALL}error('stop')",
    ],
)
def test_what_reaches_a_variable_from_elsewhere_is_refused(script):
    with pytest.raises(FormatError, match=r"line 1[01]: "):
        read(script)


def test_another_file_may_replace_a_system_or_change_a_global_one():
    with pytest.warns(FistoolWarning, match="line 9: the file that is loaded here is taken not to replace 'fis'"):
        assert len(read(SMALL + "load rules.mat\nfis = addRule(fis, r);", values={"r": [[2, 2, 1, 1]]}).rules) == 2
    with pytest.warns(FistoolWarning, match="reading stopped at line 10"):
        read(f"global fis\n{SMALL}[t, x] = ode45(@plant, [0 1], 0);")


def test_a_system_that_may_be_built_is_not_passed_over():
    with pytest.raises(FormatError, match="more than one fuzzy system, 'fis', 'better'"):
        read(SMALL + "if flag, better = addRule(fis, [2 2 1 1]); end")
    for use in "y = evalfis(better, 1);", "gensurf(better)":
        with pytest.raises(FormatError, match="more than one fuzzy system, 'fis', 'better'"):
            read(f"{SMALL}better = my_rules(fis); {use}")


def test_a_result_that_another_file_makes_of_the_system_is_not_passed_over():
    with pytest.warns(FistoolWarning, match="reading stopped at line 10.*'my_rules'"):
        assert read(f"function better = build\n{SMALL}better = my_rules(fis);") == read(SMALL)


@pytest.mark.parametrize(
    "rest",
    [
        "g = tweak(fis); sim('loop');",
        "g = tweak(fis);",
        "g = tweak(fis, 2); g = polish(g); plotmf(g, 'input', 1); assignin('base', 'g', g);",
        "g = tweak(fis); g.Rules(1).Weight = g.Rules(1).Weight / 2; save tuned g",
        "[cost, g] = tweak(fis); disp(cost); sim('loop');",
        "h = tweak(fis); g = h; clear h",
        "g.fis = tweak(fis); g.gain = 2; sim('loop');",
        "if flag, g = tweak(fis); end; sim('loop');",
    ],
)
def test_what_may_be_a_changed_copy_is_told_of(rest):
    with pytest.warns(FistoolWarning, match="reading stopped at line 9 for 'g', which may be a changed copy.*'tweak'"):
        assert read(SMALL + rest) == read(SMALL)
    assert read(SMALL + rest, variable="fis") == read(SMALL)


@pytest.mark.parametrize(
    "rest",
    [
        "y = evalfis(fis, x); ruleview(fis); rules = showrule(fis); [x, m] = plotmf(fis, 'input', 1); sim('loop');",
        "report(fis); sim('loop');",
        "[t, y] = respond(fis); plot(t, y);",
        "run1 = respond(fis); worst = max(abs(run1.error));",
        "cost = my_cost(fis); fprintf('%g', cost); sim('loop');",
        "for k = 1:n, u = act(fis, x); x = x + u; end",
        "g = tweak(fis); g = 0;",
    ],
)
def test_a_result_that_is_no_system_is_passed_in_silence(rest):
    assert read(SMALL + rest) == read(SMALL)


def test_a_function_that_returns_the_system_leaves_no_doubt():
    assert read(f"function fis = build\n{SMALL}cost = my_cost(fis);") == read(SMALL)


BEFORE = """clc; clear all; close all
warning off
settings
data = xlsread('a.xlsx');
if isempty(data), disp('none'); return; end
if size(data, 2) < 2, error('too few'); end
"""
AFTER = """
syms s
figure(1), plotmf(fis, 'input', 1); hold on; camlight; mask = 0xFF; subplot 211
G = tf(1, [1 1])'; out = sim("loop"); system('rm -r x');
!del x
for k = 1:size(data, 1)
    y(k) = evalfis(fis, data(k, :)) + 2i;
    if y(k) > 1, break, end
end
try, writeFIS(fis, fullfile(pwd, 'a')); catch problem, disp(problem.message); end
assignin('base', 'fis', fis);
load('data.mat', 'x');
result = load('data.mat'); cost = my_cost(fis, result.x{:});
clearvars -except fis
report(fis);
function report(f)
    f = addRule(f, [2 2 1 1]);
    disp(f)
end
"""


def test_plots_simulations_and_the_rest_do_no_harm():
    assert read(BEFORE + SMALL + AFTER) == read(SMALL)


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("w = k / 2;", "k", 1),
        ("gain = evalin('base', 'gain'); w = gain(2);", "gain", [1, 0.5]),
        ("w = gain(2);", "w", 0.5),
        ("w = 1; if strcmp(mode, 'half'), w = 0.5; end", "mode", "half"),
        ("p = load('a.mat'); w = p.weight;", "p", {"weight": 0.5}),
    ],
)
def test_values_supply_what_is_missing(line, name, value):
    script = f"{SMALL}{line}\nfis.Rules(1).Weight = w;"
    with pytest.raises(FormatError, match=f"line 10: the system needs '{name}'.*in line 9.*with values="):
        read(script)
    assert read(script, values={name: value}).rules[0].weight == 0.5


def test_a_value_is_never_ignored_nor_used_twice():
    with pytest.raises(FormatError, match="does not lack a value for 'w'"):
        read(SMALL + "w = 1; fis.Rules(1).Weight = w;", values={"w": 0.5})
    with pytest.raises(FormatError, match="needs 'w'"):
        read(SMALL + "w = w * rand; fis.Rules(1).Weight = w;", values={"w": 0.5})
    with pytest.raises(FistoolError, match="the value of 'w': expected a number"):
        read(SMALL, values={"w": [1, "a"]})


CONDITIONS = st.sampled_from(["u", "~u", "v", "u && v", "n > 1", "n < 2", "m == n", "true", "false", "n > 1 || u"])
SIMPLE = st.sampled_from(
    [
        *[
            "n = n + 1;",
            "m = n;",
            "n = 1;",
            "m = u;",
            "m = changed(m, v);",
            "plot(u);",
            "break;",
            "continue;",
            "return;",
        ],
        *["fis = addRule(fis, [2 2 1/n 1]);", "fis.Rules(1).Weight = 1 / (m + 1);", "old = fis;", "fis = old;"],
    ]
)


def compound(blocks):
    return st.one_of(
        st.builds("{} {}".format, blocks, blocks),
        st.builds("if {}, {} end;".format, CONDITIONS, blocks),
        st.builds("if {}, {} elseif {}, {} else {} end;".format, CONDITIONS, blocks, CONDITIONS, blocks, blocks),
        st.builds("for k = 1:{}, {} end;".format, st.sampled_from(["2", "u + 1", "v"]), blocks),
        st.builds(
            "k = 0; while k < 2 && ({}), k = k + 2; {} end;".format, CONDITIONS, blocks.filter(lambda b: "k" not in b)
        ),
        st.builds("try, x = 1; x = x(u + 1); {} catch, {} end;".format, blocks, blocks),
    )


@settings(max_examples=30)
@given(st.lists(st.recursive(SIMPLE, compound, max_leaves=5), min_size=1, max_size=3))
def test_a_system_that_is_given_is_the_same_whatever_the_unknowns_are(statements):
    script = f"{SMALL} n = 1; m = 1; old = fis; for turn = 1:2, {' '.join(statements)} end\n"
    script += "function m = changed(m, v)\n if v, return; end\n m = m + 1;\nend"
    try:
        fis = read(script, variable="fis")
    except FormatError:
        return
    for u, v in itertools.product([0, 1], repeat=2):
        assert read(f"u = {u}; v = {v};{script}", variable="fis") == fis


@pytest.mark.parametrize(
    "rest",
    [
        f"writeFIS(fis, 'a'); {ADD} if flag, writeFIS(fis, 'a'); end; fis = readfis('a');",
        f"writeFIS(fis, 'a'); {ADD} writeFIS(fis, name); fis = readfis('a');",
        "writeFIS(fis, 'first/a'); fis = readfis('tuned/a');",
    ],
)
def test_a_file_that_is_read_back_is_unknown_unless_the_script_surely_wrote_it_last(rest):
    with pytest.warns(FistoolWarning, match="reading stopped at line 9.*readfis"):
        read(SMALL + rest, variable="fis")


@pytest.mark.parametrize(
    "rest",
    [
        "models{number} = addRule(fis, [2 2 1 1]);",
        "job = settings(1); job.fis = addRule(fis, [2 2 1 1]);",
        "job = settings(1); job.fis = fis; job.fis.Rules(1).Weight = 0.5; writeFIS(job.fis, 'a');",
    ],
)
def test_an_edited_system_in_an_unknown_container_is_not_overlooked(rest):
    with pytest.raises(FormatError, match="more than one fuzzy system"):
        read(SMALL + rest)


def test_a_result_that_is_made_from_two_systems_leaves_the_choice_open():
    script = f"function cost = compare\n{SMALL}other = addRule(fis, [2 2 1 1]); cost = simulate(fis, other);"
    with pytest.raises(FormatError, match="more than one fuzzy system, 'fis', 'other'"):
        read(script)


def test_a_plain_copy_in_an_unknown_container_does_no_harm():
    assert read(SMALL + "job = settings(1); job.fis = fis;") == read(SMALL)


def test_a_system_in_a_field_of_an_argument_asks_for_that_argument():
    script = "function start(app)\n" + SMALL.replace("fis =", "app.fis =").replace("(fis", "(app.fis")
    with pytest.raises(FormatError, match="line 2: the system needs 'app'"):
        read(script)
    assert read(script, values={"app": {}}) == read(SMALL)


def test_an_argument_that_is_left_out_is_not_taken_for_the_function_of_its_name():
    local = "function fis = damped(fis, eps)\narguments\nfis\neps = 0.5\nend\nfis.Rules(1).Weight = eps;\nend"
    with pytest.raises(FormatError, match="needs 'eps'"):
        read(f"{SMALL}fis = damped(fis);\n{local}")
