"""`fistool eval` on long files, beside pandas reading and writing the same rows; and on one row."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fistool
from benchmarks.harness import ROOT, best_times, command, figure, race, require_agreement

MODEL = ROOT / "examples" / "tipper.fis"
ROWS = 1_000_000
# A small parent, since a child's peak counts the memory of the process that started it.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def peak_megabytes(source: Path, answer: Path) -> float:
    words = [sys.executable, "-c", PEAK, sys.executable, "-m", "fistool", "eval", MODEL, source, "-o", answer]
    peak = int(subprocess.run(words, check=True, capture_output=True, cwd=ROOT).stdout)
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def long_file(label: str, frame: pd.DataFrame, source: Path, answer: Path, **dialect: str) -> None:
    frame.to_csv(source, index=False, **dialect)
    # Within twice pandas' time is a ratio of a half. Only fistool's time includes starting Python.
    race(
        f"eval, {ROWS:,} rows, {label}",
        command("eval", MODEL, source, "-o", answer),
        {"pandas": lambda: pd.read_csv(source, **dialect).to_csv(answer.with_stem("copy"), index=False)},
        tolerance=None,
        target=0.5,
        note="pandas only reads and writes",
        budget=3,
    )
    expected = fistool.evaluate(fistool.read(MODEL), frame)["tip"]
    require_agreement(label, pd.read_csv(answer)["tip"], expected, 1e-9)


def run() -> None:
    seconds = best_times({"one row": command("eval", MODEL, "service=2", "food=1")}, budget=3)[0]["one row"]
    figure("eval, one row, from the shell", f"{seconds:.2f} s", seconds < 1)

    generator = np.random.default_rng(0)
    exact = pd.DataFrame(generator.uniform(0, 10, (ROWS, 2)), columns=["service", "food"])
    rounded = exact.round(4)
    labelled = rounded.assign(guest=generator.choice(["Lee", "O'Neil, Pat", "Zoë"], ROWS), day="2024-03-01")
    with tempfile.TemporaryDirectory() as folder:
        source, answer = Path(folder, "rows.csv"), Path(folder, "tips.csv")
        long_file("with labels and dates", labelled, source, answer)
        long_file("with decimal commas", rounded, source, answer, sep=";", decimal=",")
        long_file("four decimals", rounded, source, answer)
        long_file("every digit", exact, source, answer)

        short = peak_megabytes(source, answer)
        body = source.read_bytes().partition(b"\n")[2]
        with source.open("ab") as stream:
            stream.writelines([body] * 4)
        long = peak_megabytes(source, answer)
        note = f"{short:.0f} MB for {ROWS:,} rows"
        figure(f"eval, peak memory for {5 * ROWS:,} rows", f"{long:.0f} MB", long < 1.25 * short, note)
