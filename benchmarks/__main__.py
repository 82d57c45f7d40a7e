"""uv run --isolated --group peers python -m benchmarks [SUITE ...]"""

import os
import pkgutil
import platform
import sys
import warnings
from importlib import import_module

import fistool
from benchmarks import harness, suites


def main(chosen: list[str]) -> int:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := set(chosen) - set(known):
        sys.exit(f"no suite is called {', '.join(sorted(unknown))}; known: {', '.join(known)}")
    warnings.simplefilter("ignore", fistool.FistoolWarning)
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    for name in chosen or known:
        harness.heading(name)
        import_module(f"benchmarks.suites.{name}").run()
    for label in harness.misses:
        print(f"below target: {label}")
    for label in harness.disagreements:
        print(f"ANSWERS DIFFER: {label}")
    return 1 if harness.disagreements else 0


sys.exit(main(sys.argv[1:]))
