"""`export` itself, and the Python and LaTeX that it writes."""

import ast
import re
import sys

import pytest

import fistool
from fistool import FistoolError, ModelError, Rule, Variable
from fistool.codegen.latex import equation, number
from fistool.model.categories import category_input, class_output
from tests import systems
from tests.codegen import samples
from tests.codegen.targets import exported_files, in_python, needs, run


@pytest.mark.parametrize("names", [["a.c", "a.h"], ["A.C", "A.h"], ["a.b.Py"], ["a.TEX"]])
def test_the_suffix_picks_the_files(tmp_path, tipper, names):
    paths = fistool.export(tipper, tmp_path / names[0])
    assert paths == [tmp_path / name for name in names]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == exported_files(tipper, names[0])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.java", {}, "ends in one of '.c', '.py', '.tex'"),
        ("a.fis", {}, "`write` makes"),
        ("a.c", {"precision": "half"}, "precision: expected one of"),
        ("a.py", {"precision": "float"}, "only C"),
        ("a.c", {"no_rule": "zero"}, "no_rule"),
        ("Math.c", {}, "hide the math library"),
    ],
)
def test_refusals_write_nothing(tmp_path, tipper, name, options, message):
    with pytest.raises(FistoolError, match=message):
        fistool.export(tipper, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["main.c", "script.py", "paper.tex"])
def test_a_source_file_of_the_users_is_kept_but_ours_is_replaced(tmp_path, tipper, name):
    path = tmp_path / name
    path.write_text("precious")
    with pytest.raises(FistoolError, match=f"{name} is in the way"):
        fistool.export(tipper, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["precious"]
    path.write_text("")  # as a temporary file starts
    fistool.export(tipper, path)
    first = path.read_text()
    fistool.export(tipper.replace(defuzz_method="mom"), path)
    assert path.read_text() != first


def test_a_header_of_the_users_is_kept_but_ours_is_replaced(tmp_path, tipper):
    (tmp_path / "mine.h").write_text("int precious;")
    with pytest.raises(FistoolError, match="mine.h is in the way"):
        fistool.export(tipper, tmp_path / "mine.c")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine.h": "int precious;"}
    fistool.export(tipper, tmp_path / "ours.c")
    fistool.export(tipper, tmp_path / "ours.c", precision="float")
    assert "const float inputs" in (tmp_path / "ours.h").read_text()


@pytest.mark.parametrize(
    "make", [fistool.compile, *(lambda fis, name=name: exported_files(fis, name) for name in ("a.c", "a.py", "a.tex"))]
)
def test_systems_that_cannot_become_code(tipper, make):
    for function in (None, min):
        with pytest.raises(ModelError, match="user-defined function 'softmin' cannot be turned into code"):
            make(tipper.replace(and_method="softmin", functions={"softmin": function}))
    with pytest.raises(ModelError, match="has no rules"):
        make(tipper.with_rules([]))
    with pytest.raises(ModelError, match="fistool.read"):
        make("tipper.fis")


def test_a_number_too_large_for_a_float(tipper):
    with pytest.raises(ModelError, match=r"1e\+40, too large for a float"):
        exported_files(tipper.with_term("food", 2, params=(7, 9, 1e40, 1e40)), "a.c", precision="float")


def test_tables_past_the_limit(tipper, monkeypatch):
    monkeypatch.setattr("fistool.limits.MAX_TABLE_NUMBERS", 1500)
    with pytest.raises(ModelError, match="past the limit of 1,500: use fewer samples"):
        exported_files(tipper, "a.c", samples=1000)


def test_python_needs_nothing_but_math(tmp_path, tipper):
    (path,) = fistool.export(tipper, tmp_path / "tipper.py")
    imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {getattr(node, "module", node.names[0].name) for node in imports} == {"math"}
    script = "import tipper; print(round(tipper.evaluate(food=1, service=2), 4))"
    assert run(sys.executable, "-S", "-E", "-c", script, cwd=tmp_path).stdout == "7.0169\n"


def test_python_raises_where_the_options_say_error():
    level = in_python(samples.gap(), out_of_range="error", no_rule="error")["evaluate"]
    assert level(8) == 6
    for x, message in ((5, "no rule"), (11, "outside its range")):
        with pytest.raises(ValueError, match=message):
            level(x)


@pytest.mark.parametrize("name", ['"""', "coding: rot13", "\\"])
def test_names_stay_harmless_in_python(name):
    fis = samples.awkwardly_named(name)
    (row,) = systems.random_rows(fis, 1)
    assert in_python(fis)["evaluate"](*row) == pytest.approx(tuple(fistool.evaluate(fis, row)))


def test_latex_states_terms_rules_and_the_equation():
    inputs = [Variable("speed_1", (0, 1), [("low", "gaussmf", (0.5, 0))]), Variable("b", (0, 1))]
    outputs = [Variable("y", (0, 1), [("50%", "linear", (2, -1.5e-7, 0))])]
    fis = fistool.sugeno(inputs, outputs, [Rule((-1, 0), 1, 0.5)])
    (document,) = exported_files(fis, "a.tex").values()
    for part in (
        r"\textbf{speed\_1}, $x_{1} \in [0, 1]$",
        r"\emph{low}: $\operatorname{gaussmf}(x_{1}; 0.5, 0)$",
        r"\emph{50\%}: $z = 2\,x_{1} - 1.5 \times 10^{-7}\,x_{2}$",
        r"(x; \sigma, c) = \exp\left(\frac{-\left(x - c\right)^{2}}{2 \cdot \sigma^{2}}\right)",
        r"If $x_{1}$ is not \emph{low} then $y_{1}$ is \emph{50\%} (weight~$0.5$).",
        r"y = \frac{\sum_r w_r z_r}{\sum_r w_r}",
    ):
        assert part in document


def test_latex_defines_only_what_the_rules_use(tipper):
    words = [r"{and}(a, b)", r"{or}(a, b)", r"{not}(a)", "its weight", "A power"]
    for rule, used in (
        (Rule((1, 1), 1), [0]),
        (Rule((1, -1), 1, 0.5, "or"), [1, 2, 3]),
        (Rule((1.2, 0), 1), [4]),
    ):
        (document,) = exported_files(tipper.with_rules([rule]), "a.tex").values()
        assert [at for at, word in enumerate(words) if word in document] == used


def test_latex_keeps_the_order_of_operations():
    assert (
        equation("y", "a - (b - c) * 2 - (d + 1)") == r"\[ y = a - \left(b - c\right) \cdot 2 - \left(d + 1\right) \]"
    )
    assert [number(value) for value in (1e10, -0.0, 1 / 3)] == [r"1 \times 10^{10}", "0", "0.333333"]


def chain():
    """The second member comes first, and the two share an input."""
    first, second = samples.grid(2, 2).replace(name="late_1"), samples.grid(2, 2, "sugeno").replace(name="50%")
    return fistool.tree([first, second], [("50%/y", "late_1/x0"), ("late_1/x1", "50%/x1")])


def test_latex_states_a_trees_wiring_and_then_each_member():
    (document,) = exported_files(chain(), "a.tex").values()
    parts = [
        r"\textbf{x1}, $v_{1}$",
        r"\textbf{50\%}: $y^{(2)}_{1} = F_{2}(v_{2},\allowbreak v_{1})$",
        r"\textbf{late\_1}: $y^{(1)}_{1} = F_{1}(y^{(2)}_{1},\allowbreak v_{1})$",
        r"\textbf{y}, $y^{(1)}_{1}$",
        r"late\_1: Mamdani",
        r"50\%: Sugeno",
    ]
    assert sorted(parts, key=document.index) == parts


@needs("pdflatex")
def test_latex_compiles(tmp_path):
    batch = samples.awkwardly_named(), chain(), *samples.every_feature()
    documents = [exported_files(fis, "a.tex")["a.tex"] for fis in batch]
    bodies = [document.partition("\\begin{document}\n")[2].removesuffix("\\end{document}\n") for document in documents]
    (tmp_path / "a.tex").write_text(documents[0].replace(bodies[0], "\n".join(bodies)), encoding="utf-8")
    log = run("pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "a.tex", cwd=tmp_path).stdout
    assert "Output written" in log
    assert "Overfull" not in log


def test_files_with_names_in_other_scripts_define_different_functions(tipper):
    first, second = (
        re.search(r"int (\w+)_evaluate", exported_files(tipper, f"{stem}.c")[f"{stem}.h"])[1]
        for stem in ("温度", "速度")
    )
    assert first != second


@pytest.mark.parametrize("name", ["a.c", "a.py"])
def test_the_codes_of_categories_and_classes_are_listed(name):
    pain, disease = category_input("pain", {"mild": 1, "sharp": 2}), class_output("disease", ["0", "1"])
    fis = fistool.mamdani([pain], [disease], [Rule(1, 1), Rule(2, 2)], defuzz_method="som")
    text = "".join(exported_files(fis, name).values())
    assert re.search(r"pain, from .*\n.* 1 means mild\n.* 2 means sharp\n", text)
