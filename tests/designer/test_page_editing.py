"""In a browser: the editors, and the ways to open a file."""

import re

import numpy as np
import openpyxl
import pytest
import scipy.io

import fistool
from fistool.designer import examples
from fistool.model.categories import category_input

expect = pytest.importorskip("playwright.sync_api").expect

TABS = list(pytest.importorskip("fistool.designer.web.page").TABS)[1:]


def test_terms_move_by_pointer_and_by_key_and_the_output_follows(screen, tipper, tmp_path):
    page = screen.page
    screen.tab("Variables")
    screen.drag(page.locator(".label", has_text="good"), 100)
    expect(screen.field("Parameters", 1)).not_to_have_value("1.5  5")
    centre = float(screen.field("Parameters", 1).input_value().split()[1])
    assert 6.5 < centre < 7.5
    page.keyboard.press("Enter")  # from the term to its first handle
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("ArrowLeft")
    expect(screen.field("Parameters", 1)).to_have_value(f"1.95  {centre:g}")
    moved = tipper.with_term("service", "good", params=(1.95, centre))
    expect(page.locator(".reading")).to_have_text(f"tip = {fistool.evaluate(moved, [5, 5])[0]:.6g}")
    assert fistool.read(screen.download("System", tmp_path)) == moved
    for expected in f"1.5  {centre:g}", "1.5  5":
        page.keyboard.press("Control+z")
        expect(screen.field("Parameters", 1)).to_have_value(expected)

    screen.fill("Parameters", "1.5", at=1)
    screen.sees("gaussmf expects 2 parameters")
    page.get_by_role("checkbox", name="Terms scale").click()
    screen.fill("Range", "[0,100]")
    expect(screen.field("Parameters", 1)).to_have_value("15  50")
    screen.choose("Shape", "sigmf")
    expect(screen.field("Parameters: a c")).to_have_value(re.compile(r"^-0\.\d+  17\.\d+$"))


def test_a_new_range_moves_only_terms_that_nobody_has_touched(visit, tmp_path):
    screen = visit()
    screen.menu("New", "Empty Sugeno")
    screen.page.locator(".variables").get_by_text("output1").click()
    expect(screen.field("Parameters: constant")).to_have_value("0")
    screen.choose("Shape", "linear")
    screen.fill("Parameters: input1", "2 -1 3")
    screen.fill("Range", "-10 30")
    screen.sees("30", ".term-plot")
    screen.page.locator(".variables").get_by_text("input1").click()
    expect(screen.field("Name", 1)).to_have_value("input1")
    screen.fill("Range", "0 100")
    expect(screen.field("Parameters", 1)).to_have_value("0  50  100")
    output = fistool.read(screen.download("every feature", tmp_path)).outputs[0]
    assert (output.range, [term.params for term in output.terms]) == ((-10, 30), [(2, -1, 3), (0.5,), (1,)])
    screen.tab("Inference")
    screen.click("Go to Rules")
    screen.sees("0 rules", ".main")


def test_a_crowded_type2_system_stays_usable(visit, tmp_path):
    fistool.write(fistool.to_type2(examples.controller()), tmp_path / "crowded.fis")
    screen = visit(tmp_path / "crowded.fis")
    page = screen.page
    page.locator(".summary").click()
    screen.sees("'command' reaches about", ".findings")
    assert page.locator(".viewer").evaluate("part => part.scrollWidth <= part.clientWidth")
    screen.tab("Variables")
    assert screen.field("Parameters").bounding_box()["width"] > 200
    screen.fill("Lower lag", "0,1")
    expect(page.get_by_role("button", name="Undo")).to_have_attribute("title", "Undo: lower lag")
    assert fistool.read(screen.download("System", tmp_path)).inputs[0].terms[0].lower_lag == (0.1, 0.1)
    page.locator(".shape").last.click()
    page.get_by_role("option", name="gaussmf").click()
    expect(screen.field("Parameters: sigma c")).to_be_in_viewport()
    expect(page.get_by_role("combobox", name="Shape").last).to_be_focused()
    page.get_by_role("button", name="Remove term").nth(5).click()  # builds the tab anew
    expect(page.locator(".term")).to_have_count(6)
    assert page.locator(".terms").evaluate("part => part.scrollTop") > 0


def test_the_table_edits_a_member_of_a_tree(visit, tmp_path):
    screen = visit()
    screen.page.locator(".welcome").get_by_text("Cascade").click()
    screen.tab("Structure")
    screen.sees("torque", ".network")
    screen.tab("Rules")
    screen.choose("Member", "speed")
    screen.sees("acceleration", ".rules")
    screen.click("Table")
    cell = screen.page.get_by_label("ZO, PS", exact=True)
    cell.focus()
    cell.select_option(label="PB")
    expect(cell.locator("option:checked[hidden]")).to_have_text("PB")
    expect(cell).to_be_focused()
    screen.page.get_by_label("NB, NB").press("Delete")
    screen.sees("97 rules", ".headline")
    tree, start = fistool.read(screen.download("Tree", tmp_path)), examples.cascade()
    assert set(tree.member("speed").rule_texts()) - set(start.member("speed").rule_texts()) == {
        "if slip is ZO and acceleration is PS then torque is PB"
    }
    assert (tree.member(1), tree.connections) == (start.member(1), start.connections)


def test_arrows_move_in_a_large_table_and_typing_chooses_the_term(visit, tmp_path):
    fis = examples.controller().with_variable(1, name="误差").with_term(3, 1, name="P")
    terms = fistool.Variable.partition("x", (-3, 3), [f"t{number}" for number in range(30)]).terms
    fis = fis.with_rules([]).with_variable(1, terms=terms).with_variable(2, terms=terms)
    rules = [fistool.Rule((row, column), 4) for row in range(1, 31) for column in range(1, 31)]
    fistool.write(fis := fis.with_rules(rules), tmp_path / "large.fis")
    screen = visit(tmp_path / "large.fis")
    page = screen.page
    screen.tab("Rules")
    screen.sees("t0", ".rules")
    page.keyboard.press("Control+f")
    page.keyboard.type("t29 and change is t7")
    page.keyboard.press("Enter")
    expect(page.locator(".cm-searchMatch-selected")).to_be_in_viewport()

    screen.click("Table")
    page.get_by_label("t28, t27", exact=True).click()
    for key in "ArrowDown", "ArrowRight", "p", "b", "ArrowRight", "P", "ArrowUp", "x", "ArrowLeft":
        page.keyboard.press(key)
    expect(page.get_by_label("t29, t29").locator("[hidden]")).to_have_text("P")
    expect(page.get_by_label("t28, t28")).to_be_focused()
    changed = fistool.read(screen.download("System", tmp_path))
    assert changed.rules == (*rules[:-2], fistool.Rule((30, 29), 7), fistool.Rule((30, 30), 1))
    screen.click("Undo")  # draws the table anew
    expect(page.get_by_label("t29, t29").locator("[hidden]")).to_have_text("ZO")
    for part in "[aria-label='t28, t27']", "[scope=col][title=t27]", "[scope=row][title=t28]", ".axes [title=误差]":
        expect(page.locator(part)).to_be_in_viewport()


def test_the_corner_of_a_right_shoulder_moves_inward(visit, tipper, tmp_path):
    fistool.write(tipper.with_term(1, 1, shape="trimf", params=(5, 10, 10)), tmp_path / "shoulder.fis")
    screen = visit(tmp_path / "shoulder.fis")
    screen.tab("Variables")
    screen.drag(screen.page.get_by_role("slider", name="c of poor"), -100)
    expect(screen.field("Parameters")).to_have_value(re.compile(r"^5  [78](\.\d+)?  10$"))


def test_a_categorical_variable_can_become_plain_numbers(visit, tipper, tmp_path):
    colour = category_input("colour", {"red": 1, "blue": 2})
    fistool.write(tipper.with_input(colour), tmp_path / "colours.fis")
    screen = visit(tmp_path / "colours.fis")
    screen.tab("Surface")
    screen.choose("X", "colour")
    screen.sees("blue", ".surface .xaxislayer-above")
    screen.tab("Variables")
    screen.page.locator(".variables").get_by_text("colour").click()
    expect(screen.field("Name", 1)).to_have_value("colour")
    screen.fill("Parameters", "0 1 2 3")
    screen.sees("to treat it as plain numbers, set “Categorical” off")
    screen.page.get_by_role("checkbox", name="Categorical").click()
    expect(screen.page.get_by_role("button", name="Undo")).to_have_attribute("title", "Undo: categorical")
    assert not fistool.read(screen.download("System", tmp_path)).inputs[2].categorical


def test_sheets_matrices_and_encodings_are_picked_in_a_dialog(visit, tmp_path):
    screen, book = visit(), openpyxl.Workbook()
    for sheet, rows in (book.active, 2), (book.create_sheet("Опыт"), 3):
        for row in [["x", "y"], *([at / 2, at**2] for at in range(rows))]:
            sheet.append(row)
    book.save(tmp_path / "runs.xlsx")
    screen.upload("Upload a table", tmp_path / "runs.xlsx")
    screen.choose("Sheet", "Опыт")
    screen.click("Read")
    screen.sees("3 rows in use")
    scipy.io.savemat(tmp_path / "rig.mat", {"trn": np.eye(5, 2), "chk": np.eye(4, 2)})
    screen.upload("Upload checking data", tmp_path / "rig.mat")
    screen.choose("Matrix", "chk")
    screen.click("Read")
    screen.sees("4 rows in use")

    (tmp_path / "rows.csv").write_bytes("длина,цена\n1,2\n3,4\n".encode("cp1251"))
    screen.upload("Upload other training data", tmp_path / "rows.csv")
    screen.sees("rows.csv, 2 rows")
    screen.click("How to read it")
    screen.fill("Encoding", "koi8-r")
    screen.click("Read")
    screen.sees("ДКХМЮ", ".training .preview")


SCRIPT = """
a = mamfis('Name', 'first');
a = addInput(a, [0 1], 'Name', 'x', 'NumMFs', 2);
a = addOutput(a, [0 1], 'Name', 'y', 'NumMFs', 2);
b = mamfis('Name', 'second');
b = addInput(b, limits, 'Name', 'x', 'NumMFs', 3);
b = addOutput(b, [0 1], 'Name', 'y', 'NumMFs', 2);
b = addRule(b, [1 1 1 1]);
"""


def test_a_matlab_script_opens_with_the_system_and_the_value_that_are_asked_for(visit, tmp_path):
    (path := tmp_path / "build.m").write_text(SCRIPT)
    screen = visit()
    screen.upload("Open a file", path)
    screen.choose("System", "b")
    screen.click("Read")
    screen.sees("needs 'limits'", ".asking")
    screen.fill("Values that the script lacks", "limits = [-2 6];")
    screen.click("Read")
    screen.sees("second: Mamdani", ".headline")
    assert fistool.read(screen.download("System", tmp_path)).inputs[0].range == (-2, 6)
    assert "variable='b', values={'limits': [[-2.0, 6.0]]}" in screen.download("Script that", tmp_path).read_text()


FLL = """Engine: pump
InputVariable: level
  range: 0 4
  lock-range: true
  term: low Discrete 0 1 1 0.8 2 0.1 3 0
  term: high Cosine 4 4 0.9
OutputVariable: flow
  range: 0 2
  aggregation: Maximum
  defuzzifier: Centroid 100
  default: 0.5
  term: off Triangle -1 0 1
  term: on Triangle 1 2 3
RuleBlock: rules
  conjunction: Minimum
  disjunction: Maximum
  implication: Minimum
  rule: if level is low then flow is on
  rule: if level is high or level is not low then flow is off
"""


def test_a_system_from_another_program_is_shown_and_never_changed_in_silence(visit, tmp_path):
    (path := tmp_path / "given.fll").write_text(FLL)
    screen, fis = visit(path), fistool.read(path)
    for tab in "Structure", "Rules", "Inference", "Variables":
        screen.tab(tab)
        expect(screen.page.locator(".notice.error, .problem:visible")).to_have_count(0)
    screen.sees("cannot edit them: values are clipped")
    screen.page.get_by_role("slider", name="x2 of low").press("Shift+ArrowRight")
    expect(screen.field("Parameters")).to_have_value("0  1  1.2  0.8  2  0.1  3  0")
    moved = fis.with_term(1, 1, params=(0, 1, 1.2, 0.8, 2, 0.1, 3, 0))
    assert fistool.read(screen.download("fuzzylite", tmp_path)) == moved
    screen.menu("Download", "System")
    screen.sees(re.compile(r"cannot hold .*clipping.*moves by up to [\d.]+% of its range"), ".asking")
    assert not fistool.read(screen.download_by("Download given.fis", tmp_path)).inputs[0].clip

    path.write_text(FLL.partition("OutputVariable")[0])
    screen.upload("Open", path)
    screen.sees("0 outputs", ".headline")
    screen.tab("Structure")
    screen.tab("Surface")
    screen.sees("needs at least one output, and has none; add one with “Add output”", ".complaint")
    screen.click("Go to Variables")
    screen.click("Add output")
    screen.sees("1 output", ".headline")


def test_a_name_full_of_html_stays_text(visit, tipper, tmp_path):
    name = "<a href=/x>&lt;</a></svg></script><img src=x onerror=window.ran=1>`${window.ran=1}`"
    fis = tipper.replace(name=name).with_variable(1, name=name).with_term(1, 1, name=name)
    fistool.write(fis.with_variable(3, name="<b>t</b>"), tmp_path / "html.fis")
    screen = visit(tmp_path / "html.fis")
    page = screen.page
    screen.sees(name, ".headline")
    screen.tab("Data")
    content = f"{name},food,<b>t</b>\n1,2,3\n4,5,7\n".encode()
    screen.upload("Upload training data", {"name": "<img src=x>.csv", "mimeType": "text/csv", "buffer": content})
    screen.sees(name, ".preview")
    screen.reload()  # the first page holds the names in its HTML
    shown = {"Train": "<b>t</b>", "Surface": "<b>t</b>", "Rules": name, "Script": "html.fis"}
    for tab in TABS:
        screen.tab(tab)
        if tab == "Surface":
            screen.sees(shown[tab], ".surface .chart")
            screen.choose("View", "Surface")
            page.locator(".surface canvas").first.wait_for()
        if tab == "Control":
            page.get_by_role("button", name="Use '<a href").click()
            screen.click("Terms")
        screen.sees(shown.get(tab, "<a href"), ".content :is(svg, .preview, .rules, .script)")
        assert page.eval_on_selector_all(".app :is(img, a, b, script)", "all => all.map(e => e.outerHTML)") == []
    assert page.evaluate("window.ran") is None
