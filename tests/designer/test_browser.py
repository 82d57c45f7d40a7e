import numpy as np
import pytest

import fistool
from tests import systems
from tests.designer.driver import CHROMIUM, PATIENCE, Screen, chromium, designer

pytest.importorskip("nicegui")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=PATIENCE)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

TABS = ["Data", "Structure", "Train", "Variables", "Rules", "Inference", "Surface", "Script"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def screen(browser, tipper_file, tmp_path):
    """A designer with the tipper open. It must log no failure, and its page must ask for nothing elsewhere."""
    with (tmp_path / "log").open("w") as log, designer(tipper_file, stderr=log) as address:
        made = Screen(browser, address)
        yield made
        made.page.close()
    assert "Traceback" not in (tmp_path / "log").read_text()
    # Plotly complains when a tab closes while its chart is being resized.
    assert [error for error in made.errors if not error.startswith("Resize must")] == []
    assert [url for url in made.requests if not url.startswith((address, "data:", "blob:"))] == []


def answer(screen, fis, row):
    screen.tab("Inference")
    expect(screen.page.locator(".answer")).to_have_text(f"{fistool.evaluate(fis, row)[0]:.6g}")


def test_braking_from_upload_to_download_equals_the_api(screen, tmp_path):
    path = systems.ROOT / "examples/data.txt"
    screen.tab("Data")
    screen.upload("Upload training data", path)
    screen.sees("260 rows in use")
    screen.tab("Structure")
    screen.choose("Method", "Grid")
    screen.fill("Terms per input", 5)
    screen.choose("Consequents", "constant")
    screen.click("Generate")
    screen.sees("25 rules", ".network")
    screen.start_training("Hybrid", 40)

    data = np.loadtxt(path)
    X, y = data[:, :2], data[:, 2]
    result = fistool.train(fistool.generate(X, y, terms=5, consequent="constant"), X, y, method="hybrid", epochs=40)
    screen.sees(f"RMSE {result.train_rmse:.4g} on 260 training rows")
    expect(screen.page.locator(".errors .point")).to_have_count(40)
    assert fistool.read(screen.download("System", tmp_path)) == result.fis
    assert "method='hybrid', epochs=40" in screen.download("Script", tmp_path).read_text()


def test_editing_a_rule_and_a_term_changes_the_output(screen, tipper):
    page = screen.page
    screen.fill("service", 2)
    screen.fill("food", 1)
    expect(page.locator(".answer")).to_contain_text("7.016")  # MATLAB: 7.0169

    screen.tab("Rules")
    page.locator(".cm-line").nth(1).click()
    page.keyboard.press("End")
    page.keyboard.press("Control+Backspace")
    page.keyboard.type("genero", delay=80)
    expect(page.locator(".faulty[data-cause*=\"did you mean 'generous'\"]")).to_have_count(1)
    screen.reload()  # with the mistake still on its line
    page.locator(".faulty").click(position={"x": 5, "y": 5})
    page.keyboard.press("End")
    page.keyboard.type("us")
    expect(page.locator(".faulty")).to_have_count(0)
    ruled = tipper.with_rules([text.replace("average", "generous") for text in tipper.rule_texts()])
    answer(screen, ruled, [2, 1])

    screen.tab("Variables")
    screen.fill("Parameters", "1.5", at=1)
    screen.sees("gaussmf expects 2 parameters")
    page.keyboard.type(" 3.25", delay=170)
    page.wait_for_function(
        "() => { const t = document.querySelector('.chart').data?.[1]; return t?.x[t.y.indexOf(1)].toFixed(2) == 3.25 }"
    )
    answer(screen, ruled.with_term("service", "good", params=(1.5, 3.25)), [2, 1])
    page.keyboard.press("Control+z")
    answer(screen, ruled, [2, 1])
    screen.click("Undo")
    answer(screen, tipper, [2, 1])

    page.get_by_role("slider").first.press("ArrowRight")
    answer(screen, tipper, [2.01, 1])
    page.locator(".verdict").click()
    screen.sees("'tip' reaches about", ".findings")


def test_a_broken_file_is_a_message_and_loses_nothing(screen, tipper, tmp_path):
    screen.tab("Variables")
    screen.fill("System name", "mine")
    screen.sees("mine: Mamdani")
    (tmp_path / "broken.fis").write_text(fistool.dumps(tipper).replace("[1.5 5]", "[1,5 5]"))
    screen.upload("Open", tmp_path / "broken.fis")
    screen.sees("broken.fis, line 19", ".notices")
    screen.reload()
    assert fistool.read(screen.download("System", tmp_path)) == tipper.replace(name="mine")

    (tmp_path / "rows.csv").write_bytes("длина,цена\n1,2\n3,4\n".encode("cp1251"))
    screen.tab("Data")
    screen.upload("Upload training data", tmp_path / "rows.csv")
    screen.page.get_by_role("button", name="How to read it").click()
    screen.sees("How to read rows.csv")
    screen.fill("encoding", "cp1251")
    screen.click("Read again")
    screen.sees("длина", ".preview")


def test_a_name_full_of_html_stays_text(screen, tipper, tmp_path):
    page, name = screen.page, "<a href=/x>&lt;</a></svg></script><img src=x onerror=window.ran=1>`${window.ran=1}`"
    fis = tipper.replace(name=name).with_variable(1, name=name).with_term(1, 1, name=name)
    fistool.write(fis.with_variable(3, name="<b>t</b>"), tmp_path / "html.fis")
    screen.upload("Open", tmp_path / "html.fis")
    screen.sees(name, ".headline")
    screen.tab("Data")
    content = f"{name},food,<b>t</b>\n1,2,3\n4,5,7\n".encode()
    screen.upload("Upload training data", {"name": "<img src=x>.csv", "mimeType": "text/csv", "buffer": content})
    screen.sees(name, ".preview")
    screen.reload()
    shown = {"Train": "<b>t</b>", "Surface": "<b>t</b>", "Rules": name, "Script": "html.fis"}
    for tab in TABS:
        screen.tab(tab)
        if tab == "Surface":
            screen.choose("View", "Contour")
        screen.sees(shown.get(tab, "<a href"), ".content :is(svg, .preview, .rules, .script)")
        assert page.eval_on_selector_all(".app :is(img, a, b, script)", "all => all.map(e => e.outerHTML)") == []
    assert page.evaluate("window.ran") is None


def test_the_page_works_during_training_which_survives_a_reload_and_stops(screen, tmp_path):
    page = screen.page
    screen.menu("New", "Braking")
    screen.sees("260 rows in use")
    screen.tab("Train")
    screen.click("Convert to Sugeno")
    screen.sees("tipper: Sugeno")
    screen.sees("expected a column for 'service', 'food'")
    screen.tab("Data")
    page.locator(".q-select", has_text="Inputs").first.click()  # opening and closing the list confirms the columns
    expect(page.get_by_role("option").first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("option")).to_have_count(0)
    screen.tab("Train")
    screen.sees("It takes distance as service")
    screen.start_training("Backpropagation", 10**8)
    page.wait_for_function("() => document.querySelector('.errors .chart').data?.[0]?.y.length > 5")
    screen.tab("Inference")
    screen.fill("service", 2)
    screen.fill("food", 1)
    answer(screen, fistool.to_sugeno(systems.tipper()), [2, 1])
    screen.reload()
    screen.click("Stop")
    screen.tab("Train")
    screen.sees("it was asked to stop")


def test_chosen_columns_checking_data_and_clustering_equal_the_api(screen, tmp_path):
    X = np.random.default_rng(0).uniform(0, 1, (90, 2)).round(3)
    y = (np.sin(3 * X[:, 0]) + X[:, 1]).round(3)
    np.savetxt(tmp_path / "train.csv", np.c_[y, X][:60], "%.3f", ",", header="z,a,b", comments="")
    np.savetxt(tmp_path / "check.csv", np.c_[X[:, ::-1], y][60:], "%.3f", ";", header="b;a;z", comments="")
    screen.tab("Data")
    screen.upload("Upload training data", tmp_path / "train.csv")
    screen.sees("60 rows in use")
    for label, column, classes in [("Outputs", "z", "output"), ("Inputs", "b", "input")]:
        screen.choose(label, column)  # a column that joins one side leaves the other
        expect(screen.page.locator(f"th.is-{classes}", has_text=column)).to_have_count(1)
    screen.upload("Upload checking data", tmp_path / "check.csv")
    screen.sees("30 rows in use")
    screen.tab("Structure")
    screen.choose("Method", "Fuzzy c-means")
    screen.fill("Clusters", 3)
    screen.click("Generate")
    screen.sees("3 rules", ".network")
    screen.tab("Train")
    screen.fill("Epochs", 5)
    screen.click("Start training")

    start = fistool.generate(X[:60], y[:60], method="fcm", clusters=3, input_names=["a", "b"], output_names="z")
    result = fistool.train(start, X[:60], y[:60], epochs=5, validation=(X[60:], y[60:]))
    screen.sees(f"RMSE {result.validation_rmse:.4g} on 30 checking rows")
    assert fistool.read(screen.download("System", tmp_path)) == result.fis


def test_a_system_from_nothing(screen, tmp_path):
    screen.menu("New", "Empty Sugeno")
    screen.sees("0 rules", ".headline")
    screen.click("Add term")
    expect(screen.page.locator(".term")).to_have_count(4)
    screen.tab("Rules")
    screen.choose("input1", "not term4")
    screen.choose("output1", "high")
    screen.click("Add rule")
    screen.sees("and 1 rule", ".headline")
    screen.tab("Surface")
    screen.page.locator(".surface canvas").first.wait_for()
    eye = "document.querySelector('.surface .chart').layout.scene.camera.eye.x"
    before = screen.page.evaluate(eye)
    ends = {"source_position": {"x": 400, "y": 300}, "target_position": {"x": 550, "y": 300}}
    screen.page.drag_and_drop(".surface .chart", ".surface .chart", **ends, steps=4)
    screen.page.wait_for_function(f"() => Math.abs({eye} - {before}) > 0.01")
    rules = fistool.read(screen.download("System", tmp_path)).rule_texts()
    assert rules == ["if input1 is not term4 then output1 is high"]
