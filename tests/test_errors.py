"""An error carries the options that would settle it."""

import pickle

import pytest

from fistool import FistoolWarning, FormatError
from fistool.errors import Option, warn


def test_each_interface_spells_the_options():
    error = FormatError("found '{sheet}'", "a.csv", 2, advice="give {header:2}, {decimal:,} or {matrix}")
    for each in error, pickle.loads(pickle.dumps(error)):
        assert each.options == (Option("header", "2"), Option("decimal", ","), Option("matrix"))
        assert str(each) == """a.csv, line 2: found '{sheet}'; give header=2, decimal="," or variable="""
        assert each.worded(lambda option: option.name.upper()).endswith("'{sheet}'; give HEADER, DECIMAL or MATRIX")


def test_advice_can_name_a_call(cli, tipper_file):
    assert str(FormatError("too many", advice="use {fistool.fit}")) == "too many; use fistool.fit"
    (rows := tipper_file.with_name("rows.csv")).write_text("1,2,3\n4,5,6\n7,8,8\n")
    result = cli("train", rows, "--fis", tipper_file, "--method", "hybrid")
    assert "convert the system with `fistool convert --to-sugeno`" in result.stderr


def test_warnings_carry_options_too():
    with pytest.warns(FistoolWarning, match="^a guess; encoding= overrules it$") as caught:
        warn("a guess", advice="{encoding} overrules it")
    assert caught[0].message.options == (Option("encoding"),)
