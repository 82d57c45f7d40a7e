"""Timing side by side, and printing the rows as Markdown."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"

Job = Callable[[], Any]

misses: list[str] = []
disagreements: list[str] = []

_SHORTEST_SAMPLE = 0.02


def heading(title: str) -> None:
    print(f"\n## {title}\n\n| case | fistool | fastest peer | ratio | note |\n|---|---|---|---|---|", flush=True)


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}".replace("1e+03", "1000")


def _sample(job: Job, calls: int) -> tuple[float, Any]:
    start = time.perf_counter()
    for _ in range(calls):
        answer = job()
    return (time.perf_counter() - start) / calls, answer


def best_times(jobs: Mapping[str, Job], budget: float = 1.0) -> tuple[dict[str, float], dict[str, Any]]:
    """Each job's best time and its answer. Jobs take turns, so that a busy machine slows them alike."""
    first = {name: _sample(job, 1) for name, job in jobs.items()}
    best = {name: seconds for name, (seconds, _) in first.items()}
    spent = dict(best)
    for turn in range(30):
        for name, job in jobs.items():
            if spent[name] < budget or (turn < 2 and best[name] < 2 * budget):
                calls = max(1, int(_SHORTEST_SAMPLE / best[name]))
                seconds, _ = _sample(job, calls)
                best[name], spent[name] = min(best[name], seconds), spent[name] + seconds * calls
    return best, {name: answer for name, (_, answer) in first.items()}


def report(label: str, ours: float, peers: Mapping[str, float], target: float = 2, note: str = "") -> None:
    """A row from times in seconds, with the ratio to the fastest peer."""
    if not peers:
        print(f"| {label} | {duration(ours)} | | | {note} |", flush=True)
        return
    name = min(peers, key=peers.__getitem__)
    ratio = peers[name] / ours
    if ratio < target:
        misses.append(f"{label}: {ratio:.2g}x, target {target:g}x")
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2g}"
    print(f"| {label} | {duration(ours)} | {name} {duration(peers[name])} | {shown}x | {note} |", flush=True)


def require_agreement(label: str, ours: Any, theirs: Any, tolerance: float) -> None:
    gap = np.max(np.abs(np.ravel(ours) - np.ravel(theirs)))
    if not gap <= tolerance:
        disagreements.append(f"{label}: by {gap:.3g}")


def race(
    label: str,
    ours: Job,
    peers: Mapping[str, Job] | None = None,
    *,
    tolerance: float | Mapping[str, float] | None = 1e-9,
    target: float = 2,
    note: str = "",
    budget: float = 1.0,
) -> float:
    """Time fistool and any peers, check that the answers agree (unless `tolerance` is None), and print a row."""
    times, answers = best_times({"fistool": ours, **(peers or {})}, budget)
    seconds, answer = times.pop("fistool"), answers.pop("fistool")
    for name, theirs in answers.items():
        if tolerance is not None:
            allowed = tolerance.get(name, 1e-9) if isinstance(tolerance, Mapping) else tolerance
            require_agreement(f"{label}, {name}", answer, theirs, allowed)
    report(label, seconds, times, target, note)
    return seconds


def figure(label: str, value: str, met: bool = True, note: str = "") -> None:
    """A row that is no time: an error, a size, or why a case was skipped."""
    if not met:
        misses.append(f"{label}: {value}")
    print(f"| {label} | {value} | | | {note} |", flush=True)


def growth(label: str, unit: str, size: int, job_for: Callable[[int], Job], most: float = 15) -> None:
    """A row with a job's time at one size and at ten times that size, which may take `most` times as long."""
    times, _ = best_times({"small": job_for(size), "large": job_for(10 * size)}, budget=0.3)
    factor = times["large"] / times["small"]
    both = f"{duration(times['small'])} and {duration(times['large'])}"
    figure(f"{label}, {size:,} and {10 * size:,} {unit}", both, factor <= most, f"{factor:.1f} times as long")


def peak_megabytes(job: Job) -> float:
    """The most memory that Python and NumPy held for the job at once, its result included."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def command(*arguments: object) -> Job:
    """The command line in a process of its own."""
    words = [sys.executable, "-m", "fistool", *map(str, arguments)]
    return lambda: subprocess.run(words, check=True, capture_output=True, cwd=ROOT).stdout


def first_call(label: str, setup: str, call: str) -> None:
    """A row with the time of a call in a new process, with its imports: without machine code on disk, and with it."""
    timed = f"start = time.perf_counter(); {call}; print(time.perf_counter() - start)"
    words = [sys.executable, "-c", f"import time, fistool; {setup}; {timed}"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        first, *later = (float(subprocess.check_output(words, cwd=ROOT, env=environment)) for _ in range(3))
    figure(f"{label}, the first call of a process", duration(first), note=f"{duration(min(later))} in later runs")
