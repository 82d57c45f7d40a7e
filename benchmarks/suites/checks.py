"""`check` on systems and trees, from Python and from the shell. No peer has such a check."""

import tempfile
from functools import partial
from pathlib import Path

import fistool
from benchmarks import workloads
from benchmarks.harness import ROOT, command, growth, race
from fistool import Tree


def chain(members: int) -> Tree:
    """Controllers of 49 rules, each of which takes the output of the one before and an input of its own."""
    systems = [workloads.named()["C"].replace(name=f"m{at}") for at in range(members)]
    return fistool.tree(systems, [(f"m{at}/y", f"m{at + 1}/x0") for at in range(members - 1)])


def run() -> None:
    tipper, huge = ROOT / "examples/tipper.fis", workloads.huge()
    race("check, 4 rules", partial(fistool.check, fistool.read(tipper)))
    growth("check, 6 inputs", "rules", 1555, lambda n: partial(fistool.check, workloads.thinned(huge, n / 15_552)))
    growth("check, 10 inputs, clusters", "rules", 100, lambda n: partial(fistool.check, workloads.scattered(10, n)))
    growth("check, a tree", "members", 4, lambda n: partial(fistool.check, chain(n)))
    with tempfile.TemporaryDirectory() as folder:
        fistool.write(huge, large := Path(folder, "large.fis"))
        fistool.write(chain(40), tree := Path(folder, "chain.fistree"))
        for label, path in ("4 rules", tipper), ("15,552 rules", large), ("40 members", tree):
            race(f"`fistool check`, {label}", command("check", path, "--fail-on", "error"), budget=0)
