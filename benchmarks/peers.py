"""A fistool system restated for each peer. A system that a peer cannot state raises Unsupported."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, reduce
from operator import and_, or_
from pathlib import Path
from typing import Any

import numpy as np

import fistool
from fistool import FIS, Connective, Term
from fistool.engine.firing import lower_term


def term_coefficients(fis: FIS) -> np.ndarray:
    """(1 + terms, inputs + 1) for a Sugeno output, the constant last. Row 0, for no term, is zero."""
    rows = [(), *(term.params for term in fis.outputs[0].terms)]
    return np.array([(0.0,) * (len(fis.inputs) + 1 - len(row)) + row for row in rows])


class Unsupported(Exception):
    pass


def _named(table: dict[str, Any], name: str) -> Any:
    if name not in table:
        raise Unsupported(name)
    return table[name]


def _require_plain(fis: FIS) -> None:
    plain = all(type(index) is int for rule in fis.rules for index in rule.antecedent + rule.consequent)
    concluded = all(any(rule.antecedent) and rule.consequent[0] > 0 for rule in fis.rules)
    if not (plain and concluded and len(fis.outputs) == 1 and fis.defuzz_method != "wtsum"):
        raise Unsupported("hedges, several outputs or wtsum")


def _fill(variable: Any, terms: tuple[Term, ...], shapes: dict[str, Callable], interval: Callable) -> Any:
    for number, term in enumerate(terms, 1):
        function = _named(shapes, term.shape)(*term.params)
        if term.lower_lag:
            lower = lower_term(term)
            function = interval(function, _named(shapes, lower.shape)(*lower.params), term.lower_scale)
        variable[f"t{number}"] = function
    return variable


def columns(rows: np.ndarray) -> dict[str, np.ndarray]:
    """Rows as the peers take them: input k is called xk, and the output y."""
    return {f"x{at}": np.ascontiguousarray(column) for at, column in enumerate(rows.T)}


def _slopes(coefficients: np.ndarray) -> dict[str, float]:
    return {f"x{at}": slope for at, slope in enumerate(coefficients[:-1].tolist()) if slope}


def ferrifuzz_system(fis: FIS) -> Any:
    """Use .evaluate(row) or .compute_batch(columns(rows))["y"]."""
    import ferrifuzz as ff

    _require_plain(fis)
    sugeno = fis.type == "sugeno"
    if not sugeno and fis.agg_method != "max":
        raise Unsupported(fis.agg_method)
    shapes = {
        "trimf": ff.mf.triangle,
        "trapmf": ff.mf.trapezoid,
        "gaussmf": lambda sigma, c: ff.mf.gaussian(c, abs(sigma)),
        "gbellmf": lambda a, b, c: ff.mf.bell(c, abs(a), b),
        "sigmf": lambda a, c: ff.mf.sigmoid(c, a),
        "constant": ff.mf.singleton,
        "linear": lambda *params: ff.mf.singleton(params[-1]),
    }
    reduction = {"type_reduction": "cos" if sugeno else "km"} if fis.is_type2 else {}
    system = ff.FuzzySystem(
        and_method=_named({"min": "min", "prod": "product"}, fis.and_method),
        or_method=_named({"max": "max", "probor": "probor"}, fis.or_method),
        defuzz_method="weighted_average"
        if sugeno and not fis.is_type2
        else fis.defuzz_method.replace("wtaver", "centroid"),
        implication=_named({"min": "mamdani", "prod": "larsen"}, fis.imp_method),
        resolution=100,
        clamp_inputs=False,
        **reduction,
    )
    for at, variable in enumerate(fis.inputs):
        system.add_input(_fill(ff.Variable(f"x{at}", *variable.range), variable.terms, shapes, ff.mf.it2))
    (output,) = fis.outputs
    system.add_output(_fill(ff.Variable("y", *output.range), output.terms, shapes, ff.mf.it2))
    for number, coefficients in enumerate(term_coefficients(fis) if sugeno else []):
        if slopes := _slopes(coefficients):
            if fis.is_type2:
                raise Unsupported("linear type-2")
            system.add_consequent("y", f"t{number}", slopes, bias=coefficients[-1])
    for rule in fis.rules:
        clauses = [f"x{at} IS {'NOT ' * (k < 0)}t{abs(k)}" for at, k in enumerate(rule.antecedent) if k]
        condition = f" {rule.connective.name} ".join(clauses)
        system.add_rule(f"IF {condition} THEN y IS t{rule.consequent[0]} WITH {rule.weight}")
    return system


def fuzzytool_system(fis: FIS) -> Any:
    """Use system(**row) or .predict(**columns(rows))."""
    import fuzzytool as ft

    _require_plain(fis)
    shapes = {
        "trimf": ft.tri,
        "trapmf": ft.trap,
        "gaussmf": lambda sigma, c: ft.gauss(c, abs(sigma)),
        "gbellmf": ft.gbell,
        "sigmf": ft.sigmoid,
        "smf": ft.smf,
        "zmf": ft.zmf,
        "pimf": ft.pimf,
    }

    def interval(upper: Callable, lower: Callable, scale: float) -> Any:
        return ft.it2(lower if scale == 1 else lambda x: scale * lower(x), upper)

    def restated(name: str, variable: fistool.Variable) -> Any:
        return _fill(ft.Variable(name, variable.range, resolution=101), variable.terms, shapes, interval)

    norms = _named({"min": "min", "prod": "prod"}, fis.and_method), fis.or_method
    if fis.type == "sugeno":
        system = (ft.IT2TSK if fis.is_type2 else ft.TSK)(*norms)
        results = [{**_slopes(row), "const": row[-1]} if row[:-1].any() else row[-1] for row in term_coefficients(fis)]
    else:
        if fis.is_type2 or fis.agg_method == "sum":  # its type-2 Mamdani is centre-of-sets, another method
            raise Unsupported("type-2 Mamdani, or sum")
        system = ft.Mamdani(*norms, fis.imp_method, fis.agg_method, fis.defuzz_method)
        output = restated("y", fis.outputs[0])
        results = [None, *(output[name] for name in output.terms)]
    inputs = [restated(f"x{at}", variable) for at, variable in enumerate(fis.inputs)]
    for rule in fis.rules:
        pairs = zip(inputs, rule.antecedent, strict=True)
        clauses = [variable[f"t{k}"] if k > 0 else ~variable[f"t{-k}"] for variable, k in pairs if k]
        join = or_ if rule.connective is Connective.OR else and_
        system.rule(reduce(join, clauses), results[int(rule.consequent[0])], rule.weight)
    return system


def batch_jobs(fis: FIS, rows: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    """A job for each Python peer that can state the system."""
    named, jobs = columns(rows), {}
    for name, restate, run in (
        ("ferrifuzz", ferrifuzz_system, lambda system: system.compute_batch(named)["y"]),
        ("fuzzytool", fuzzytool_system, lambda system: system.predict(**named)),
    ):
        try:
            system = restate(fis)
        except (Unsupported, ValueError):
            continue
        jobs[name] = lambda run=run, system=system: run(system)
    return jobs


_LOOP = r"""
#include <chrono>
#include <cstdio>
#include <vector>
#include <fl/Headers.h>

int main(int, char** argv) {
    fl::fuzzylite::setMachEps(1e-300);  // or it drops rules that fire below 1e-6
    fl::Engine* engine = fl::FisImporter().fromFile(argv[1]);
    std::vector<double> values, outputs;
    for (double value; std::fread(&value, sizeof value, 1, stdin);) values.push_back(value);
    const std::size_t width = engine->numberOfInputVariables();
    outputs.reserve(values.size() / width + 1);
    auto start = std::chrono::steady_clock::now();
    for (std::size_t at = 0; at < values.size(); at += width) {
        for (std::size_t i = 0; i < width; ++i) engine->getInputVariable(i)->setValue(values[at + i]);
        engine->process();
        outputs.push_back(engine->getOutputVariable(0)->getValue());
    }
    outputs.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    std::fwrite(outputs.data(), sizeof(double), outputs.size(), stdout);
}
"""


@cache
def _fuzzylite_folder() -> tempfile.TemporaryDirectory | None:
    if not shutil.which("g++"):
        return None
    folder = tempfile.TemporaryDirectory()
    build = ["g++", "-O2", "-x", "c++", "-", "-o", f"{folder.name}/loop", "-lfuzzylite"]
    return folder if subprocess.run(build, input=_LOOP.encode(), capture_output=True).returncode == 0 else None


def fuzzylite_loop(fis: FIS, rows: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The best seconds per row of fuzzylite's C++ loop, and its first output; None without libfuzzylite-dev."""
    if (folder := _fuzzylite_folder()) is None:
        return None
    model = Path(folder.name, "model.fis")
    fistool.write(fis, model)
    loop = [f"{folder.name}/loop", model]
    runs = [np.frombuffer(subprocess.check_output(loop, input=rows.tobytes())) for _ in range(3)]
    return min(run[-1] for run in runs) / len(rows), runs[0][:-1]
