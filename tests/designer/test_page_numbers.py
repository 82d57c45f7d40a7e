"""In a browser: the page shows the library's numbers, and runs what it shows."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import fistool
from tests import systems
from tests.designer.driver import Screen
from tests.designer.samples import ROWS, columns, surface, table

expect = pytest.importorskip("playwright.sync_api").expect


def file(name, content):
    return {"name": name, "mimeType": "text/csv", "buffer": content}


def test_upload_to_download_equals_the_api_whatever_another_page_shows(browser, server, visit, tmp_path):
    screen, path = visit(), systems.ROOT / "examples/data.txt"
    screen.upload("Upload a table", path)
    screen.sees("260 rows in use")
    screen.ask_for_grid(5)
    screen.sees("That makes 25 rules")
    screen.choose("Consequents", "constant")
    other = Screen(browser, server.address)
    other.choose("Method", "Automatic")
    other.tab("Data")
    screen.click("Generate")
    screen.sees("25 rules", ".network")
    other.page.close()
    screen.start_training("Hybrid", 40)

    X, y = (data := np.loadtxt(path))[:, :2], data[:, 2]
    result = fistool.train(fistool.generate(X, y, terms=5, consequent="constant"), X, y, method="hybrid", epochs=40)
    screen.sees(f"RMSE {result.train_rmse:.4g} on 260 training rows")
    expect(screen.page.locator(".errors .point")).to_have_count(40)
    expect(screen.page.locator(".test .point").first).to_be_in_viewport()
    assert screen.page.locator(".test .chart").bounding_box()["height"] > 150
    downloaded = screen.download("System", tmp_path)
    assert (downloaded.name, fistool.read(downloaded)) == ("data.fis", result.fis.replace(name="data"))
    assert "method='hybrid', epochs=40" in screen.download("Script that", tmp_path).read_text()


def test_checking_data_follow_the_target_and_the_choice_survives_an_upload(visit, tmp_path):
    screen = visit()
    screen.upload("Upload a table", file("train.csv", surface(ROWS[:60], "wabz")))
    screen.sees("60 rows in use")
    screen.upload("Upload checking data", file("check.csv", surface(ROWS[60:], ["ID", "b", "a", "w"])))
    screen.sees("expected a column for 'z'", ".checking")
    screen.choose("Outputs", "w")  # a column that joins one side leaves the other
    screen.page.locator(".training .q-select", has_text="Outputs").click()
    screen.page.get_by_role("option", name="z", exact=True).click()
    expect(screen.page.locator(".checking th.is-output")).to_have_text(["w"])
    # The list is still open, and this first click beside it must count.
    screen.upload("Upload other training data", file("train.csv", surface(ROWS[:50], "abwz")))
    screen.sees("50 rows in use")
    screen.click("Next: make a system")
    screen.sees("It models 'w' from 'a', 'b'")
    screen.choose("Method", "Fuzzy c-means")
    screen.fill("Clusters", 3)
    screen.click("Generate")
    screen.sees("3 rules", ".network")
    screen.click("Next: train it")
    screen.fill("Epochs", 5)
    screen.click("Start training")

    y = columns(ROWS)["w"]
    start = fistool.generate(ROWS[:50], y[:50], method="fcm", clusters=3, input_names=["a", "b"], output_names="w")
    result = fistool.train(start, ROWS[:50], y[:50], epochs=5, validation=(ROWS[60:], y[60:]))
    screen.sees(f"RMSE {result.validation_rmse:.4g} on 20 checking rows")
    assert fistool.read(screen.download("System", tmp_path)) == result.fis.replace(name="train")
    screen.click("Scores")
    expect(screen.page.locator(".scores")).to_contain_text(["MAE", "MAE"])


def test_quick_ticks_of_columns_all_count(visit):
    screen = visit()
    screen.upload("Upload a table", file("rows.csv", surface(ROWS, "abwz")))
    screen.page.locator(".q-select", has_text="Inputs").click()
    screen.page.get_by_role("option", name="b", exact=True).wait_for()
    screen.page.get_by_role("option").evaluate_all("all => all.slice(0, 2).forEach((each) => each.click())")
    expect(screen.page.locator("th.is-input")).to_have_text(["w"])


def test_another_table_that_shares_a_name_with_the_system_needs_only_its_output(screen):
    screen.tab("Data")
    screen.upload("Upload training data", file("pets.csv", surface(ROWS, "abwz").replace(b"a,", b"food,", 1)))
    screen.sees("expected a column for 'service'", ".training")
    screen.choose("Outputs", "w")
    expect(screen.page.locator("th.is-input")).to_have_text(["food", "b", "z"])


def test_train_takes_the_columns_that_data_shows_or_asks(visit, tipper, tipper_file):
    screen, (a, b) = visit(), 10 * ROWS.T
    screen.upload("Upload a table", file("bare.csv", table("", [2 * a + 5, a, b])))
    screen.sees("80 rows in use")
    screen.choose("Outputs", "column1")
    screen.choose("Inputs", "column3")
    expect(screen.page.locator("th.is-output")).to_have_text(["column1"])
    screen.upload("Upload other training data", file("rows.json", b'[{"a": 1, "b": 2}, {"a": 3, "b": 4}]'))
    screen.sees("found JSON", ".notices")
    screen.upload("Open", tipper_file)
    screen.sees("tipper", ".headline")
    screen.tab("Train")
    screen.sees("It takes column2 as service, column3 as food, column1 as tip")
    screen.sees(f"RMSE {systems.quietly(fistool.score, tipper, 10 * ROWS, 2 * a + 5).rmse:.4g} on 80 training rows")

    screen.tab("Data")
    screen.upload("Upload other training data", file("named.csv", table("service,food,tip,cost", [a, b, a + b, a * b])))
    screen.sees("named.csv, 80 rows")
    screen.choose("Outputs", "cost")
    screen.choose("Outputs", "tip")
    expect(screen.page.locator("th.is-output")).to_have_text(["cost"])
    screen.tab("Train")
    screen.sees("the system is for 'tip', but another column is chosen in its place")
    expect(screen.page.get_by_role("button", name="Start training")).to_be_disabled()
    screen.click("Take cost as tip")
    screen.sees("It takes cost as tip")


def test_mistakes_show_where_they_are_made_and_dated_rows_are_held_out_last(visit):
    screen, days = visit(), np.datetime64("2024-12-31") - np.arange(30)
    colours, sizes = np.where(ROWS[:30, 1] > 0.5, "red", "blue"), 20000 * ROWS[:30, 0]
    screen.upload("Upload a table", file("log.csv", table("day,colour,size,y", [days, colours, sizes, ROWS[:30, 0]])))
    screen.sees("30 rows in use")
    screen.upload("Upload checking data", file("new.csv", table("colour,size,y", [["red", "teal"], [1, 2], [3, 4]])))
    screen.sees("'colour' has no category 'teal'", ".checking")
    screen.click("Remove checking data")
    screen.sees("Optional")
    screen.tab("Structure")
    screen.fill("Most rules", 0)
    screen.click("Generate")
    screen.sees("“Most rules”: expected a whole number from 1", ".notices")
    screen.fill("Most rules", 2)
    screen.click("Generate")
    screen.sees("in time order, by column 'day'", ".result")
    screen.tab("Script")
    screen.sees(re.compile(r"fistool.fit\(X\[::-1\], y\[::-1\], max_rules=2, .*ordered=True\)"))
    screen.tab("Surface")
    screen.choose("X", "size")
    screen.sees(re.compile("^10000$"), ".surface .xaxislayer-above")


def test_a_lost_symmetry_names_the_box_that_keeps_it(visit):
    screen, (a, b) = visit(), 6 * ROWS.T - 3
    screen.menu("New", "PD controller")
    screen.sees("49 rules", ".headline")
    screen.tab("Data")
    screen.upload("Upload training data", file("loop.csv", table("error,change,command", [a, b, 1 + a / 2])))
    screen.sees("80 rows in use")
    screen.tab("Train")
    screen.fill("Epochs", 2)
    screen.click("Start training")
    screen.sees("“Keep it symmetric” prevents that", ".result")


def test_a_download_during_training_gives_the_system_that_is_asked_for(screen, tipper, tmp_path):
    page = screen.page
    screen.menu("New", "Braking")
    screen.sees("260 rows in use")
    screen.tab("Train")
    screen.sees("expected a column for 'service', 'food'")
    screen.click("Take distance as service, speed as food, brake as tip")
    screen.sees("It takes distance as service")
    screen.start_training("Particle swarm", 10**8)
    page.wait_for_function("() => document.querySelector('.errors .chart')?.data?.[0]?.y.length > 1")
    screen.tab("Script")  # a chart that keeps moving would slow the browser down
    screen.click("Undo")
    screen.sees("Training is still running")
    assert fistool.read(screen.download("System", tmp_path, then="The one from before")) == tipper
    trained = systems.quietly(fistool.read, screen.download("System", tmp_path, then="Stop, and take the best so far"))
    X, y = (data := np.loadtxt(systems.ROOT / "examples/data.txt"))[:, :2], data[:, 2]
    before, after = (systems.quietly(fistool.score, fis, X, y).rmse for fis in (tipper, trained))
    assert (after < before, trained.type) == (True, "mamdani")
    screen.tab("Train")
    screen.sees(f"RMSE {after:.4g} on 260 training rows")
    screen.sees("it was asked to stop")
    expect(page.get_by_text("still running")).to_have_count(0)
    screen.click("Terms before and after")
    page.wait_for_function("() => document.querySelector('.test .chart')?.data?.length == 6")

    screen.click("Start training")
    screen.tab("Script")
    screen.menu("Download", "Script that")
    screen.click("The result, when it ends")
    screen.sees("The download starts when it ends")
    screen.reload()  # the new page takes the download over
    assert screen.download_by("Stop", tmp_path).read_text().count("fistool.train(") == 2


def test_readable_rules_are_learnt_for_classes(visit):
    screen, kinds = visit(), np.where(ROWS[:, 0] > 0.5, "ripe", "raw")
    screen.upload("Upload a table", file("fruit.csv", table("size,mass,kind", [*ROWS.T, kinds])))
    screen.click("Next: make a system")
    screen.sees("the output 'kind' holds text; learn its classes with “Readable rules”", ".complaint")
    expect(screen.page.get_by_role("button", name="Generate")).to_be_disabled()
    screen.choose("Method", "Readable rules")
    screen.fill("Most conditions", 1)
    screen.page.get_by_role("checkbox", name="Count every class the same").click()
    screen.click("Generate")
    screen.sees("then kind is ripe", ".learnt")
    screen.sees("balanced accuracy", ".test")
    screen.tab("Inference")
    screen.fill("size", 0.9)
    expect(screen.page.locator(".answer")).to_have_text("ripe")
    screen.tab("Script")
    screen.sees("class_weight='balanced'")


def test_typed_inputs_and_the_surface_read_as_evaluate_does(visit, tipper, tmp_path):
    gappy = fistool.to_type2(tipper.with_rules("if food is rancid and service is good then tip is cheap"))
    fistool.write(gappy, tmp_path / "gappy.fis")
    screen = visit(tmp_path / "gappy.fis")
    page = screen.page
    screen.fill("food", "2,5")
    expect(page.locator(".answer")).to_have_text(f"{fistool.evaluate(gappy, [5, 2.5])[0]:.6g}")
    page.get_by_role("slider", name="food").press("ArrowRight")
    expect(screen.field("food")).to_have_value("2.51")
    screen.fill("service", 12)
    screen.sees("12 is outside the range, 0 to 10")
    screen.fill("service", "1,000")
    screen.sees("write 1000 or 1.000; it is still 12")

    screen.tab("Surface")
    page.locator(".surface .contour").first.wait_for(state="attached")
    area = page.locator(".surface .nsewdrag").bounding_box()
    for y, expected in (2, f"5, 2: {fistool.evaluate(gappy, [5, 2])[0]:.6g}"), (8, "5, 8: 15 (no rule fires)"):
        page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] * (10.05 - y) / 10.1, steps=2)
        expect(page.locator(".hovertext")).to_have_text(expected)
    screen.choose("View", "Curve")
    expect(page.locator(".surface .js-fill")).to_have_count(1)  # the band of the type-2 interval


def test_downloads_open_in_other_programs(screen, tipper, tmp_path):
    screen.menu("Download", "Lookup table")
    screen.fill("Points per input", "")
    screen.click("Make the table")
    screen.sees("Give the points per input, or the worst error", ".asking")
    screen.fill("Points per input", "3 5")
    screen.click("Make the table")
    screen.sees("A lookup table of 3 x 5 points", ".asking")
    path = screen.download_by("Download tipper.csv", tmp_path)
    assert (path.name, len(systems.quietly(fistool.read_table, path))) == ("tipper.csv", 15)
    expect(screen.page.locator(".notices .notice")).to_have_count(0)
    screen.menu("New", "Cascade")
    screen.sees("2 systems", ".headline")  # and the menu has the entries for a tree
    screen.menu("Download", "IEC")
    screen.sees(re.compile(r"moves by up to [\d.]+% of its range"), ".asking")
    screen.click("Cancel")
    screen.click("Undo")
    screen.sees("tipper", ".headline")
    if not (shutil.which("octave-cli") and shutil.which("pdflatex")):
        pytest.skip("the rest needs pdflatex, octave and octave-fuzzy-logic-toolkit")
    screen.download("LaTeX", tmp_path)
    subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "tipper.tex"], cwd=tmp_path, check=True, capture_output=True
    )
    screen.menu("New", "PD controller")
    screen.sees("49 rules", ".headline")
    screen.tab("Structure")
    screen.click("To Sugeno")
    screen.sees("Sugeno", ".headline")
    fis = fistool.read(screen.download("System", tmp_path))
    script = "pkg load fuzzy-logic-toolkit; printf('%.17g', evalfis([1.3 -0.6], readfis('controller.fis')))"
    printed = subprocess.check_output(["octave-cli", "--norc", "--eval", script], cwd=tmp_path, text=True)
    assert float(printed) == pytest.approx(fistool.evaluate(fis, [1.3, -0.6])[0])
