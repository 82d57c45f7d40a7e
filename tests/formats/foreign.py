"""The FLL and FCL files of the reference data, and the fuzzylite program."""

import csv
import shutil
import subprocess

import numpy as np
import pytest

import fistool
from fistool.exchange.writing import text_in
from fistool.formats.files import FORMATS
from tests.systems import SHARED, quietly

FOLDER = SHARED / "other-formats"
needs_fuzzylite = pytest.mark.skipif(not shutil.which("fuzzylite"), reason="needs the fuzzylite program")


def index():
    """A dict for each file; none when the reference data are absent."""
    path = FOLDER / "index.tsv"
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t")) if path.exists() else []


def parsed(suffix, text):
    return FORMATS[suffix].read(text, f"test{suffix}")


def through(suffix, system, **options):
    """The system as it reads back."""
    return parsed(suffix, text_in(suffix, system, **options))


def in_fuzzylite(text, rows, folder):
    """(rows, outputs) from the program, for the text of an FLL file."""
    (folder / "system.fll").write_text(text)
    np.savetxt(folder / "rows.fld", rows, fmt="%.17g")
    words = "fuzzylite -i system.fll -of fld -d rows.fld -decimals 14 -dheader false -dinputs false"
    done = subprocess.run(words.split(), cwd=folder, capture_output=True, text=True, check=True)
    return np.array([line.split() for line in done.stdout.splitlines()], dtype=float)


def assert_same_outputs(system, rows, expected, tolerance):
    """Within a part of each output's range."""
    spans = np.array([np.ptp(variable.range) or 1 for variable in system.outputs])
    np.testing.assert_allclose(
        quietly(fistool.evaluate, system, rows) / spans, expected / spans, atol=tolerance, rtol=1e-12
    )
