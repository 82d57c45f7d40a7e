"""The .fll files that fistool writes, in pyfuzzylite 8. Run .ci/pyfuzzylite, which installs it."""

import json
import os
import subprocess

import numpy as np
import pytest

import fistool
from fistool import FormatError, Variable
from fistool.exchange.writing import text_in
from tests.formats.foreign import assert_same_outputs
from tests.systems import corpus, quietly, random_rows

PYTHON = os.environ.get("PYFUZZYLITE_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="needs PYFUZZYLITE_PYTHON, a Python that has pyfuzzylite 8")

#: Answers each line, which holds a file's text and rows of inputs, with a line of outputs.
PROGRAM = """
import json, sys
import fuzzylite, numpy

for line in sys.stdin:
    text, rows = json.loads(line)
    engine = fuzzylite.FllImporter().from_string(text)
    engine.input_values = numpy.array(rows, dtype=float)
    engine.process()
    columns = [numpy.broadcast_to(each.value, len(rows)) for each in engine.output_variables]
    print(json.dumps(numpy.column_stack(columns).tolist()), flush=True)
"""


@pytest.fixture(scope="module")
def in_pyfuzzylite():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([PYTHON, "-W", "ignore", "-c", PROGRAM], **pipes) as process:

        def outputs(text, rows):
            print(json.dumps([text, np.asarray(rows).tolist()]), file=process.stdin, flush=True)
            return np.array(json.loads(process.stdout.readline()))

        yield outputs


def two_terms(ends, first, second, **methods):
    x, y = Variable.partition("x", (0, 1), 2), Variable("y", ends, [("first", *first), ("second", *second)])
    return fistool.mamdani([x], [y], [[1, 1, 1, 1], [2, 2, 1, 1]], **methods)


def test_matlabs_published_tips(tipper, in_pyfuzzylite):
    found = in_pyfuzzylite(text_in(".fll", tipper), [[2, 1], [4, 5], [7, 8]])
    assert found[:, 0] == pytest.approx([7.0169, 14.4585, 20.3414], abs=7e-5)


def test_two_shoulders_balance(in_pyfuzzylite):
    fis = two_terms((0, 10), ("trimf", (0, 0, 2)), ("trimf", (8, 10, 10)))
    assert in_pyfuzzylite(text_in(".fll", fis), [[0.5]]) == pytest.approx(5, abs=1e-12)


@pytest.mark.parametrize("sampling", [None, (50, "ends"), (100, "starts"), (100, "middles")])
def test_vertical_edges_on_samples(sampling, in_pyfuzzylite):
    rng, rows = np.random.default_rng(0), [[0], [0.3], [1]]
    for _ in range(60):
        low = round(rng.uniform(-100, 100), rng.integers(3)) * rng.integers(2)
        ends = low, low + rng.choice([1, 0.7, 10, 30, 255, 1e4])
        a, b, c, d = np.linspace(*ends, 11)[[0, *sorted(rng.choice(range(1, 10), 2, replace=False)), 10]].round(9)
        shapes = [
            ("trimf", (a, a, b)),
            ("trimf", (c, d, d)),
            ("trapmf", (b, b, c, c)),
            ("zmf", (b, b)),
            ("linzmf", (c, c)),
            ("discretemf", (b, 0.2, b, 1, c, 0.5, c, 0)),
        ]
        fis = two_terms(ends, *(shapes[at] for at in rng.choice(len(shapes), 2)), sampling=sampling)
        assert_same_outputs(fis, rows, in_pyfuzzylite(text_in(".fll", fis), rows), 1e-9)


def test_an_input_on_a_vertical_edge(in_pyfuzzylite):
    fis = two_terms((0, 10), ("trimf", (0, 2, 4)), ("trimf", (6, 8, 10)))
    fis = fis.with_term("x", 1, shape="discretemf", params=(0.25, 0.1, 0.25, 1, 0.5, 0.8, 0.5, 0))
    rows = [[0.25], [0.5]]
    assert_same_outputs(fis, rows, in_pyfuzzylite(text_in(".fll", fis), rows), 1e-9)


@pytest.mark.parametrize("path", corpus("evaluates"), ids=lambda path: path.name)
def test_a_real_system_answers_the_same(path, in_pyfuzzylite):
    fis = quietly(fistool.read, path)
    try:
        text = quietly(text_in, ".fll", fis)
    except FormatError as error:
        pytest.skip(error.cause)
    assert_same_outputs(fis, rows := random_rows(fis, 20), in_pyfuzzylite(text, rows), 1e-9)
