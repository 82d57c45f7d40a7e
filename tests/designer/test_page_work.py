"""In a browser: work is neither lost nor changed in silence."""

import signal
import sys

import pytest

import fistool
from tests.designer.driver import Designer, Screen

expect = pytest.importorskip("playwright.sync_api").expect

TYPED = [
    "if food is rancid then tip is cheap",
    "if food is fine then tip is average",
    "if food is fine then tip is cheap",
]


def recent(screen, name):
    return screen.page.locator(".earlier .line", has_text=f"{name}: Mamdani")


def rename(screen, name):
    screen.tab("Variables")
    screen.fill("System name", name)
    screen.sees(f"{name.strip()}: Mamdani", ".headline")


def test_typed_rules_wait_in_sight_until_they_fit(screen, tipper, tipper_file, tmp_path):
    page = screen.page
    screen.tab("Rules")
    screen.type_rules("\n" + "\n".join(TYPED))
    expect(page.locator(".faulty[data-cause*=\"is called 'fine'\"]")).to_have_count(2)
    screen.click("Undo")  # takes back the typing, and not the opening
    expect(page.locator(".cm-line")).to_have_count(3)
    screen.click("Redo")
    expect(page.locator(".faulty")).to_have_count(2)
    screen.reload()
    expect(page.locator(".faulty")).to_have_count(2)
    screen.tab("Inference")
    screen.sees("have mistakes on 2 lines", ".draft")
    assert fistool.read(screen.download("System", tmp_path, then="Download tipper.fis")) == tipper
    screen.click("Discard")
    expect(page.locator(".draft")).to_have_count(0)
    screen.click("Undo that")
    screen.sees("have mistakes on 2 lines", ".draft")
    screen.upload("Open", tipper_file)
    expect(page.locator(".draft")).to_have_count(0)
    screen.click("Undo")
    screen.sees("have mistakes on 2 lines", ".draft")

    screen.tab("Variables")
    page.locator(".variables").get_by_text("food").click()
    expect(page.locator(".term")).to_have_count(2)
    screen.fill("Term", "fine", at=1)
    screen.sees("6 rules", ".headline")
    assert fistool.read(screen.download("System", tmp_path)).rule_texts()[3:] == TYPED


def test_a_paste_of_megabytes_arrives_whole(screen):
    screen.tab("Rules")
    lines = f"\n{TYPED[0]}{' ' * 100}" * 9000 + "\nif вкус😀 is rancid then tip is cheap"
    screen.paste_rules(lines)
    screen.sees("a mistake on line 9004")


def test_clicks_do_one_thing_each_and_say_what_else_changed(screen, tmp_path):
    page = screen.page
    screen.tab("Variables")
    page.get_by_role("button", name="Remove term").first.dblclick(delay=150)
    screen.sees("'poor' was taken out of 1 rule")
    screen.tab("Rules")
    screen.choose("service", "not good")
    screen.choose("tip", "cheap")
    page.get_by_role("button", name="Add rule").dblclick(delay=100)
    screen.sees("and 4 rules", ".headline")
    screen.click("Add rule")
    screen.sees("and 5 rules", ".headline")
    screen.click("Undo")
    screen.sees("and 4 rules", ".headline")
    fis = fistool.read(screen.download("System", tmp_path))
    assert [term.name for term in fis.inputs[0].terms] == ["good", "excellent"]
    assert fis.rule_texts()[3:] == ["if service is not good then tip is cheap"]

    screen.menu("New", "Sinc")
    screen.sees("rows in use")
    screen.ask_for_grid(256)
    screen.sees("The new system replaces 'tipper'")
    screen.click("Generate")
    screen.sees("This grid has 65,536 rules, for 121 rows")
    screen.click("Cancel")
    screen.fill("Terms per input", 2)
    screen.click("Generate")
    screen.sees("The new system has replaced 'tipper'")


def test_a_broken_file_is_a_message_and_loses_nothing(screen, tipper, tmp_path):
    screen.tab("Variables")
    screen.fill("System name", "mine")
    screen.sees("mine: Mamdani")
    (tmp_path / "broken.fis").write_text(fistool.dumps(tipper).replace("[1.5 5]", "[1,5 5]"))
    screen.upload("Open", tmp_path / "broken.fis")
    screen.sees("broken.fis, line 19", ".notices")
    assert fistool.read(screen.download("System", tmp_path)) == tipper.replace(name="mine")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_work_that_ctrl_c_ends_is_offered_at_the_next_start(browser, server, visit, tipper, tipper_file, tmp_path):
    with Designer.command(tmp_path, tipper_file, "--work-folder", server.work) as first:
        screen = Screen(browser, first.address)
        rename(screen, "unfinished")
        screen.tab("Start")  # which brings the copy up to date
        screen.page.close()
        second = visit()
        second.sees("Open a model")
        expect(recent(second, "unfinished")).to_have_count(0)
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait() == 0
    assert "The next `fistool designer` lists it" in first.log.read_text()
    screen = visit()
    recent(screen, "unfinished").get_by_role("button", name="Restore").click()
    screen.sees("unfinished: Mamdani", ".headline")
    assert fistool.read(screen.download("System", tmp_path)) == tipper.replace(name="unfinished")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_a_plant_without_a_system_is_offered_at_the_next_start(browser, server, visit, tmp_path):
    with Designer.command(tmp_path, "--work-folder", server.work) as first:
        screen = Screen(browser, first.address)
        screen.click("Type a plant")
        screen.fill("Transfer function", "7/(0,5s+1)")
        expect(screen.page.get_by_text("an example: type yours")).to_be_hidden()
        screen.page.close()
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait() == 0
    screen = visit()
    screen.page.locator(".earlier .line", has_text="plant: 7/(0,5s+1)").get_by_role("button", name="Restore").click()
    expect(screen.page.get_by_label("Transfer function")).to_have_value("7/(0,5s+1)")


def test_work_is_kept_when_it_is_downloaded_replaced_or_undone(screen, server, tmp_path):
    (own := server.work / "thesis").mkdir(parents=True, exist_ok=True)
    for name in "summary.txt", "work.json":
        (own / name).write_text("thesis: Mamdani")
    rename(screen, "older ")
    assert fistool.read(screen.download("System", tmp_path)).name == "older"
    screen.menu("New", "PD controller")
    screen.sees("Your work on 'older' is kept under Start")
    rename(screen, "newer")
    for headline in "controller: Mamdani", "older: Mamdani":
        screen.click("Undo")
        screen.sees(headline, ".headline")
    rename(screen, "oldest")  # after which Redo cannot bring the newer work back
    screen.tab("Start")
    expect(recent(screen, "newer")).to_contain_text("2 steps; the last change: system name")
    expect(recent(screen, "thesis")).to_have_count(0)
    recent(screen, "newer").get_by_role("button", name="Restore").click()
    screen.sees("newer: Mamdani system with 2 inputs, 1 output and 49 rules", ".headline")
    screen.tab("Start")
    recent(screen, "oldest").get_by_role("button", name="Delete").click()
    screen.click("Delete it")
    expect(recent(screen, "oldest")).to_have_count(0)
    assert sorted(path.name for path in own.iterdir()) == ["summary.txt", "work.json"]


def test_a_typo_takes_no_valid_rule_out_of_the_system(screen, tmp_path):
    screen.tab("Rules")
    screen.paste_rules(f"\n{TYPED[0]}" * 3)
    screen.type_rules(" (0,5)")
    screen.sees("and 6 rules", ".headline")
    screen.page.locator(".cm-content").blur()  # the editor sends its text now, as it does after a pause
    screen.type_rules("x")
    screen.sees("a mistake on line 6")
    screen.click("Discard what I typed")
    expect(screen.page.locator(".cm-line").last).to_have_text(f"{TYPED[0]} (0.5)")
    assert len(fistool.read(screen.download("System", tmp_path)).rules) == 6


def test_waiting_rules_conclude_a_new_sugeno_output(visit, tipper, tmp_path):
    fistool.write(fistool.to_sugeno(tipper), tmp_path / "sugeno.fis")
    screen = visit(tmp_path / "sugeno.fis")
    screen.tab("Rules")
    screen.type_rules(f"\n{TYPED[1]} (0.5)")
    screen.sees("a mistake on line 4")
    screen.tab("Variables")
    screen.click("Add output")
    screen.sees("2 outputs", ".headline")
    screen.page.locator(".variables").get_by_text("food").click()
    expect(screen.page.locator(".term")).to_have_count(2)
    screen.fill("Term", "fine", at=1)
    screen.sees("and 4 rules", ".headline")
    fis = fistool.read(screen.download("System", tmp_path))
    assert (fistool.evaluate(fis, [5, 8])[1], fis.rules[3].weight) == (pytest.approx(0.5), 0.5)
    screen.tab("Rules")
    screen.type_rules(f"\n{TYPED[0]}")
    expect(screen.page.locator(".faulty[data-cause*=\"give 'output2' a term too\"]")).to_have_count(1)
