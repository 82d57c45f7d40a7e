import pytest

import fistool


@pytest.mark.parametrize(
    ("words", "name", "start"),
    [
        (["terms", "food", "3"], "a.png", b"\x89PNG"),
        (["surface", "-x", "food", "--points", 9], "a.PDF", b"%PDF"),
        (["contour"], "a.svg", b"<?xml"),
        (["rules", "2", "7"], "a.pdf", b"%PDF"),
        (["structure"], "a.png", b"\x89PNG"),
    ],
)
def test_each_kind_is_written_in_the_format_of_its_suffix(cli, tipper_file, words, name, start):
    result = cli("plot", tipper_file, *words, "-o", tipper_file.with_name(name), "--dpi", 50)
    assert (result.exit_code, result.output) == (0, "")
    assert tipper_file.with_name(name).read_bytes().startswith(start)


def test_held_values_and_data_reach_the_picture(cli, tipper_file):
    picture = tipper_file.with_name("a.svg")
    cli("plot", tipper_file, "curve", "-x", "2", "service=8", "-o", picture)
    assert "service\xa0=\xa08" in picture.read_text(encoding="utf-8")
    cli("plot", tipper_file, "data", "-", "-o", picture, stdin="tip,food,service\n17,5,5\n13,5,5\n")
    assert "RMSE 2 on 2 rows" in picture.read_text(encoding="utf-8")
    cli("plot", tipper_file, "terms", "--before", tipper_file, "-o", picture)
    assert "<!-- before -->" in picture.read_text(encoding="utf-8")


def test_standard_output_takes_a_png(cli, tipper_file):
    assert cli("plot", tipper_file, "curve", "-o", "-").stdout_bytes.startswith(b"\x89PNG")


def test_a_picture_too_large_for_memory_is_refused(cli, tipper, tipper_file):
    fistool.write(tipper.with_rules(tipper.rules * 30), tipper_file)
    result = cli("plot", tipper_file, "rules", "--top", 90, "--dpi", 1200, "-o", "-")
    assert "past the limit of 300,000,000 in all; give a smaller --dpi" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["surface", "-o", "a.docx"], "expected a name that ends in"),
        (["rules", "-x", "food", "-o", "a.png"], "rules does not take -x"),
        (["terms", "fod", "-o", "a.png"], "did you mean 'food'"),
        (["data", "-o", "a.png"], "expected one table"),
        (["curve", "--pionts", "3", "-o", "a.png"], "--points"),
        (["curve"], "name a file"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_the_old_picture(cli, tipper_file, monkeypatch, words, message):
    monkeypatch.chdir(tipper_file.parent)
    tipper_file.with_name("a.png").write_text("old")
    result = cli("plot", tipper_file, *words)
    assert result.exit_code
    assert message in result.stderr
    assert tipper_file.with_name("a.png").read_text() == "old"
