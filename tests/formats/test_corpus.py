"""Files that people saved, each against its verdict."""

import json

import numpy as np
import pytest

import fistool
from tests.systems import corpus, quietly, random_rows


def each_file(*verdicts):
    return pytest.mark.parametrize("path", corpus(*verdicts), ids=lambda path: f"{path.parent.name}/{path.name}")


def read_and_round_trip(path):
    fis = quietly(fistool.read, path)
    assert fistool.loads(quietly(fistool.dumps, fis)) == fis
    assert fis.with_rules(fis.rule_texts()) == fis
    return fis


@pytest.fixture(scope="module")
def probes(shared):
    lines = (shared / "fis-corpus" / "probes.jsonl").read_text(encoding="utf-8").splitlines()
    return {shared / "fis-corpus" / probe["file"]: probe for probe in map(json.loads, lines)}


@each_file("evaluates", "type2")
def test_evaluates(path, probes):
    fis = read_and_round_trip(path)
    assert np.isfinite(quietly(fistool.evaluate, fis, random_rows(fis, 60))).all()
    if probe := probes.get(path):
        outputs = quietly(fistool.evaluate, fis, probe["inputs"])
        np.testing.assert_allclose(outputs, probe["outputs"], rtol=0, atol=1e-9)


@each_file("loads")
def test_loads_and_says_what_is_missing(path):
    fis = read_and_round_trip(path)
    with pytest.raises(fistool.ModelError, match="no rules|user-defined function"):
        fistool.evaluate(fis, random_rows(fis, 1))


@each_file("refused", "either")
def test_is_refused_with_the_line_or_the_missing_function(path):
    if path.stem.endswith("AllTerms"):  # fuzzylite's shapes, which test_foreign_corpus.py checks
        read_and_round_trip(path)
        return
    with pytest.raises(fistool.FistoolError, match=r"line \d+: .+|user-defined function"):
        fistool.explain(fis := quietly(fistool.read, path), random_rows(fis, 1))
