"""The plain MATLAB that feeds the toolbox. The expected values are worked out by hand, and Octave confirms them."""

import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fistool import FormatError
from tests.codegen.targets import needs, run
from tests.script.helpers import ADD, SMALL, read
from tests.script.test_toolbox import DEFAULTS, FIELDS, OBJECTS, OLD, TREE
from tests.systems import quietly

SHOW = """
f = addOutput(addInput(sugfis));
for each = [size(r) r(:)']
    f = addMF(f, 'output1', 'constant', double(each));
end
"""
#: A script that sets `r`, then r's two lengths and its elements down the columns.
CASES = {
    "k = 4; r = [-k -k*3/4 k - 1, k -1 +2];": [1, 6, -4, -3, 3, 4, -1, 2],
    "a = [1 2]; r = [a' a']; r = [r (1:2)'];": [2, 3, 1, 2, 1, 2, 1, 2],
    "r = [1, 2;...\n 3 ... and\n 4 % 'note'\n\n 5 6;];": [3, 2, 1, 3, 5, 2, 4, 6],
    "r = [-2^2, 2^-1, 2^3^2, 1:2 + 1, ~0 == 1, 1./[2 4], 1e1 .5];": [
        1,
        11,
        -4,
        0.5,
        64,
        1,
        2,
        3,
        1,
        0.5,
        0.25,
        10,
        0.5,
    ],
    "r = [1 2; 3 4] * [1; 1] + [10 20];": [2, 2, 13, 17, 23, 27],
    "r = [numel(0:0.1:0.3), 5:-2:0, 3:2];": [1, 4, 4, 5, 3, 1],
    "m = [1 2 3; 4 5 6]; r = [m(end, :) m(end) m(:, 2)' m([1 end - 1]) m(m > 4)'];": [
        1,
        10,
        4,
        5,
        6,
        6,
        2,
        5,
        1,
        3,
        5,
        6,
    ],
    "r = []; for k = 1:2, r(end + 1, :) = [k 7]; end; r(3, 3) = 9; r(:, 2) = [];": [3, 2, 1, 2, 0, 0, 0, 9],
    "t(:, :, 1) = [1 2]; t(:, :, 2) = [3 4]; r = t(1, 2, 2);": [1, 1, 4],
    "[a, b] = ndgrid(1:2, 1:2); [~, n] = size(a); r = [a(:) b(:) * n];": [4, 2, 1, 2, 1, 2, 2, 2, 4, 4],
    "r = [repmat([1 2], 1, 2) floor(-0.5) round([2.5 -2.5]) mod(-1, 3) max(min(9, 7), 1)];": [
        1,
        9,
        1,
        2,
        1,
        2,
        -1,
        3,
        -3,
        2,
        7,
    ],
    "r = [repelem(1:2, 2) kron([1 2], [1 3]) flip(cumsum(1:2))];": [1, 10, 1, 1, 2, 2, 1, 3, 2, 6, 3, 1],
    "r = reshape(linspace(0, 1, 4) * 3, [], 2)';": [2, 2, 0, 2, 1, 3],
    "c = {'a', [1 2]}; c{3} = 5; s.x(2).y = c{2}; r = [c{2:3} s.x(2).y find(strcmp('b', {'a' 'b'}))];": [
        1,
        6,
        1,
        2,
        5,
        1,
        2,
        2,
    ],
    "r = double(['it''s' sprintf('%d%s', 7, 'x') num2str(0.25)]);": [1, 10, *b"it's7x0.25"],
    "r = 0; for k = 1:9\n if k == 2, continue, elseif k > 4, break, else r = r + k; end\n end": [1, 1, 8],
    "r = 1; while r < 20 r = r * 3; end": [1, 1, 27],
    "switch 'b'\n case 'a', r = 1;\n case {'b', 'c'}\n r = 2;\n otherwise r = 3;\n end": [1, 1, 2],
    "w = 2; tri = @(c) [c-w c c+w]; w = 9; r = tri(5);": [1, 3, 3, 5, 7],
    "r = 1;\n%{\nr = 2;\n%{\n%}\nr = 3;\n%}\ntry, r = r + 1; catch problem\n r = 0; end": [1, 1, 2],
    "format long; r = 2; r (2) = 3; r - 1; if ~exist('q', 'var'), r(3) = 4; end": [1, 3, 2, 3, 4],
}


@pytest.mark.parametrize(("script", "expected"), CASES.items())
def test_values(script, expected):
    assert [term.params[0] for term in read(script + SHOW).outputs[0].terms] == expected


@needs("octave-cli")
def test_octave_confirms_the_expected_values(tmp_path):
    lines = (f"clear\n{script}\nprintf('%.17g ', [size(r) r(:)']); disp('')\n" for script in CASES)
    (tmp_path / "cases.m").write_text("".join(lines))
    printed = run("octave-cli", "--quiet", "--norc", tmp_path / "cases.m").stdout
    assert [list(map(float, line.split())) for line in printed.splitlines()] == list(CASES.values())


FUNCTIONS = """function fis = build(top, count)
if nargin < 2, count = 2; end
fis = addOutput(sugfis);
fis = with_terms(addInput(fis, [0 top], Name="in"), count);
{end}
function f = with_terms(f, count)
for k = 1:count
    f = addMF(f, "in", "gaussmf", [1 k], Name="set " + k);
endfor
return
f = 0;
{end}
"""


@pytest.mark.parametrize("end", ["end", ""])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_function_takes_its_arguments_from_values(end, newline):
    script = FUNCTIONS.replace("{end}", end).replace("\n", newline)
    assert read(script, values={"top": 5}).inputs[0].range == (0, 5)
    terms = read(script, values={"top": 5, "count": 3}).inputs[0].terms
    assert [term.name for term in terms] == ["set 1", "set 2", "set 3"]
    with pytest.raises(FormatError, match="line 4: the system needs 'top'.*argument.*give its value with values="):
        read(script)


def test_a_controller_that_builds_its_system_on_the_first_call():
    script = f"function u = control(e)\npersistent fis\nif isempty(fis)\n{SMALL}end\nu = evalfis(fis, e);"
    assert read(script) == read(SMALL)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("x = (1", "expected .*found the end of the line"), ("x = 'open", "expected a value"), ("end", "closes nothing")],
)
def test_bad_syntax_is_refused_by_line(line, cause):
    with pytest.raises(FormatError, match=f"line 9: .*{cause}"):
        read(SMALL + line)


@pytest.mark.parametrize(
    "line",
    [
        "r = zeros(1e6);",
        "r = 1:1e12;",
        "r = repmat([1 2], 1e5, 1e5);",
        "r = (1:1e5)' + (1:1e5);",
        "r(1e9) = 1;",
        "r = 1; for k = 1:99, r = [r r]; end",
        'r = "a"; for k = 1:99, r = r + r; end',
        "r = mamfis(NumInputs=40, NumOutputs=1);",
        "r = 1; while true, r = r + 1; end",
        "f = @(f) f(f); r = f(f);",
        "r = " + "(" * 200 + "1" + ")" * 200,
    ],
)
def test_sizes_and_steps_are_limited(line, monkeypatch):
    monkeypatch.setattr("fistool.limits.MAX_SCRIPT_STEPS", 5000)
    with pytest.raises(FormatError, match="line .*past the limit"):
        read(SMALL + line + "\nfis = addRule(fis, r);", variable="fis")


def test_a_long_loop_is_followed_only_if_the_system_needs_it():
    script = "for k = 1:1e5, y = sin(k); end\nn = 0; for k = 1:1500, n = n + 1; end\nfor k = 1:1e15, y = k; end\n"
    assert read(script + SMALL + "fis.Inputs(1).Range = [0 n];").inputs[0].range == (0, 1500)


PIECES = [
    re.findall(r"\w+|\W", each) for each in (SMALL + ADD, OLD, FIELDS, OBJECTS, DEFAULTS, TREE, FUNCTIONS, *CASES)
]
WORDS = sorted({word for pieces in PIECES for word in pieces} | {"\0", "é", "inf", "NaN", "1e999", "\\", "!"})


@settings(max_examples=150)
@given(
    st.sampled_from(PIECES),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 2), st.sampled_from(WORDS)), max_size=3),
)
def test_a_damaged_script_is_read_or_refused(pieces, edits):
    pieces = list(pieces)
    for at, removed, word in edits:
        at %= len(pieces)
        pieces[at : at + removed] = [word]
    with contextlib.suppress(FormatError):
        assert quietly(read, "".join(pieces)).inputs
