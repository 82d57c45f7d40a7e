"""Runs the code of the manual's pages. `python -m tests.manual [PAGE...]` also renews their output and pictures.

A `text` block right after a `python` or `sh` block shows that block's output. One that ends in a line of `...` shows
only the start. One that follows `<!-- varies -->` holds figures that differ between machines, such as those of a
search. A picture is renewed when a page's code saves a file of its name.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
from click.testing import CliRunner
from PIL import Image

from fistool.cli import main
from tests.systems import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n"
    r"(?:\n(?P<varies><!-- varies -->\n)?```text\n(?P<shown>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)


class Output(NamedTuple):
    block: re.Match
    printed: str


def commands(code):
    """The arguments of each fistool command that ends by itself."""
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith("fistool ") and not line.startswith("fistool designer"):
            yield shlex.split(line, comments=True)[1:]


def run_block(block, namespace):
    if block["language"] == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], namespace)
        return printed.getvalue()
    results = [CliRunner().invoke(main, words, catch_exceptions=False) for words in commands(block["code"])]
    printed = "".join(result.output for result in results)
    assert not any(result.exit_code for result in results), block["code"] + printed
    return printed


def run_page(text):
    """Run every block in the current folder, and give what those that show their output printed."""
    namespace, outputs = {}, []
    for block in BLOCK.finditer(text):
        lines = [line.rstrip() for line in run_block(block, namespace).rstrip().splitlines()]
        if block["shown"] is not None:
            if block["shown"].endswith("...\n"):
                lines[block["shown"].count("\n") - 1 :] = ["..."]
            outputs.append(Output(block, "".join(f"{line}\n" for line in lines)))
    plt.close("all")
    return outputs


def shrink(source, target):
    """Copy a picture at 100 dots an inch and in 256 colours, which keeps the repository small."""
    with Image.open(source) as image:
        small = image.convert("RGB").reduce(round(image.info["dpi"][0] / 100))
    small.quantize(256, Image.Quantize.MAXCOVERAGE).save(target)


def renew(page):
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(ROOT / "examples", "examples")
        for block, printed in reversed(run_page(text)):
            text = text[: block.start("shown")] + printed + text[block.end("shown") :]
        for picture in map(Path, re.findall(r"!\[.*?\]\((.+?)\)", text)):
            if Path(picture.name).exists():
                shrink(picture.name, page.parent / picture)
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    plt.switch_backend("agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        renew(page)
