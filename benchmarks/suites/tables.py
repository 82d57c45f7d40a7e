"""Tables: `fistool eval` on files, `read_table`, and the cost of matching a small frame's columns by name."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import fistool
from benchmarks import peers, workloads
from benchmarks.harness import ROOT, Job, best_times, command, figure, race, report, require_agreement

MODEL = ROOT / "examples" / "tipper.fis"
ROWS = 1_000_000

#: The whole job without fistool, with the fastest peer for a Mamdani system. Its system is `MODEL`.
SCRIPT = """import sys
import ferrifuzz as ff, pandas as pd
system = ff.FuzzySystem(resolution=100)
for add, name, high, terms in [
    (system.add_input, "service", 10, dict(poor=ff.mf.gaussian(0, 1.8), good=ff.mf.gaussian(5.5, 1.6),
        excellent=ff.mf.gaussian(10, 1.4))),
    (system.add_input, "food", 10, dict(rancid=ff.mf.trapezoid(-1, 0, 1.5, 4),
        delicious=ff.mf.trapezoid(6, 8.5, 10, 11))),
    (system.add_output, "tip", 25, dict(cheap=ff.mf.triangle(0, 4, 10), average=ff.mf.triangle(7, 12.5, 18),
        generous=ff.mf.triangle(15, 21, 25))),
]:
    variable = ff.Variable(name, 0, high)
    for term, shape in terms.items():
        variable[term] = shape
    add(variable)
system.add_rule("IF service IS poor OR food IS rancid THEN tip IS cheap")
system.add_rule("IF service IS good AND food IS NOT rancid THEN tip IS average")
system.add_rule("IF service IS excellent AND food IS NOT rancid THEN tip IS generous")
system.add_rule("IF food IS delicious THEN tip IS generous WITH 0.5")
source, answer, separator, decimal = sys.argv[1:]
frame = pd.read_csv(source, sep=separator, decimal=decimal)
frame["tip"] = system.compute_batch({name: frame[name].to_numpy() for name in ("service", "food")})["tip"]
frame.to_csv(answer, index=False)"""

# A small parent, since a child's peak counts the memory of the process that started it.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def script(*words: object) -> Job:
    return lambda: subprocess.run([sys.executable, "-c", *map(str, words)], check=True, capture_output=True).stdout


def uniform(rows: int, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (rows, len(names))), columns=names)


def write_csv(frame: pd.DataFrame, path: Path, separator: str = ",", decimal: str = ".") -> None:
    """By Arrow, as pandas would take most of the suite's time."""
    pyarrow.csv.write_csv(pa.table(frame), path, pyarrow.csv.WriteOptions(delimiter=separator))
    path.write_bytes(path.read_bytes().replace(b".", decimal.encode()))


def evaluate_file(label: str, frame: pd.DataFrame, folder: Path, separator: str = ",", decimal: str = ".") -> None:
    """Two peers: a script that does the whole job, and pandas, already started, merely reading and writing."""
    source, ours, theirs = (folder / f"{name}.csv" for name in ("rows", "ours", "theirs"))
    write_csv(frame, source, separator, decimal)
    jobs = {
        "fistool": command("eval", MODEL, source, "-o", ours),
        "pandas and ferrifuzz": script(SCRIPT, source, theirs, separator, decimal),
        "bare": lambda: pd.read_csv(source, sep=separator, decimal=decimal).to_csv(folder / "copy.csv", index=False),
    }
    times, _ = best_times(jobs, budget=1)
    seconds, bare = times.pop("fistool"), times.pop("bare")
    note = f"{bare / seconds:.2g}x of pandas' bare reading and writing" if len(frame) == ROWS else ""
    report(f"eval, {len(frame):,} rows, {label}", seconds, times, note=note)
    tips = [pd.read_csv(path, engine="pyarrow")["tip"] for path in (ours, theirs)]
    require_agreement(label, tips[0], fistool.predict(fistool.read(MODEL), frame), 1e-9)
    require_agreement(f"{label}, ferrifuzz", *tips, 0.5)  # it samples the output in another way


def evaluate_ten_times_more(folder: Path) -> None:
    """The rows of the last file, ten times over."""
    source = folder / "rows.csv"
    job = script(PEAK, sys.executable, "-m", "fistool", "eval", MODEL, source, "-o", folder / "ours.csv")
    body, results = source.read_bytes().partition(b"\n")[2], []
    for copies in 0, 9:
        with source.open("ab") as stream:
            stream.writelines([body] * copies)
        times, peaks = best_times({"eval": job}, budget=0)
        results.append((times["eval"], int(peaks["eval"]) / (1e6 if sys.platform == "darwin" else 1e3)))
    (short, small), (long, large) = results
    figure(f"eval, {10 * ROWS:,} rows", f"{long:.1f} s", long < 11 * short, f"{long / short:.1f} times as long")
    figure("its peak memory", f"{large:.0f} MB", large < 1.25 * small, f"{small:.0f} MB for {ROWS:,} rows")


def evaluate_files(folder: Path) -> None:
    report("eval, one row", best_times({"eval": command("eval", MODEL, "service=2", "food=1")})[0]["eval"], {})
    exact = uniform(ROWS, ["service", "food"])
    rounded = exact.round(4)
    guests = np.random.default_rng(0).choice(["Lee", "O'Neil, Pat", "Zoë"], ROWS)
    evaluate_file("four decimals", rounded[:100], folder)
    evaluate_file("with labels and dates", rounded.assign(guest=guests, day="2024-03-01"), folder)
    evaluate_file("with decimal commas", rounded, folder, ";", ",")
    evaluate_file("every digit", exact, folder)
    evaluate_file("four decimals", rounded, folder)
    evaluate_ten_times_more(folder)


def read_files(folder: Path) -> None:
    """From a file to arrays of five columns."""
    readers = {
        "csv": {
            "pandas": lambda path: pd.read_csv(path),
            "pandas with Arrow": lambda path: pd.read_csv(path, engine="pyarrow"),
        },
        "xlsx": {"pandas with Calamine": lambda path: pd.read_excel(path, engine="calamine")},
    }
    for suffix, sizes in {"csv": (100, ROWS // 10, ROWS), "xlsx": (100, 5_000, 50_000)}.items():
        for rows in sizes:
            frame, path = uniform(rows, list("abcdy")).round(4), folder / f"table.{suffix}"
            write_csv(frame, path) if suffix == "csv" else frame.to_excel(path, index=False)
            race(
                f"read_table and dataset, {rows:,} rows of .{suffix}",
                lambda path=path: np.hstack(fistool.read_table(path).dataset()[:2]),
                {name: lambda read=read, path=path: read(path).to_numpy() for name, read in readers[suffix].items()},
            )


def match_columns() -> None:
    """On so few rows, meeting the columns is much of the work. A peer is handed a frame's columns by name."""
    for name, fis in {"A": workloads.named()["A"], "20 inputs": workloads.scattered(20, 5)}.items():
        rows = workloads.rows(fis, 100)
        named = peers.columns(rows)
        frame, system = pd.DataFrame(named), peers.ferrifuzz_system(fis)

        def from_frame(frame: pd.DataFrame = frame, system: object = system) -> np.ndarray:
            return system.compute_batch({label: column.to_numpy() for label, column in frame.items()})["y"]

        race(
            f"evaluate, 100 rows of {name} as a dict",
            lambda fis=fis, named=named: fistool.evaluate(fis, named)["y"],
            peers.batch_jobs(fis, rows),
        )
        race(
            f"evaluate, 100 rows of {name} as a DataFrame",
            lambda fis=fis, frame=frame: fistool.evaluate(fis, frame),
            {"ferrifuzz": lambda job=from_frame, frame=frame: pd.DataFrame({"y": job()}, index=frame.index)},
        )
        race(
            f"predict, 100 rows of {name} as a DataFrame",
            lambda fis=fis, frame=frame: fistool.predict(fis, frame),
            {"ferrifuzz": from_frame},
        )


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        evaluate_files(Path(folder))
        read_files(Path(folder))
    match_columns()
