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
    assert fistool.read(screen.download("System", tmp_path, then="Download without them")) == tipper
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
    screen.page.locator(".cm-content").focus()
    screen.page.keyboard.press("Control+End")
    screen.page.locator(".cm-content").evaluate(
        """(editor, text) => {
          const clipboardData = new DataTransfer();
          clipboardData.setData("text/plain", text);
          editor.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
        }""",
        lines,
    )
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
        screen.tab("Variables")
        screen.fill("System name", "unfinished")
        screen.sees("unfinished: Mamdani")
        screen.page.close()
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait() == 0
    assert "The next `fistool designer` offers it" in first.log.read_text()
    screen = visit()
    screen.page.locator(".earlier .line", has_text="unfinished: Mamdani").get_by_role("button", name="Restore").click()
    screen.sees("unfinished: Mamdani", ".headline")
    assert fistool.read(screen.download("System", tmp_path)) == tipper.replace(name="unfinished")
