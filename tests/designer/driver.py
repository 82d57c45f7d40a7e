"""Starting a designer and a browser, for the tests and the benchmark."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tests.systems import ROOT

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
#: In milliseconds. Only a failure waits this long.
PATIENCE = int(os.environ.get("FISTOOL_TEST_PATIENCE", "90000"))

_MARKS = count(1)
_FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
]


class Designer:
    """A designer in a process of its own, which keeps its log and its unsaved work in the folder."""

    def __init__(self, folder, *words):
        self.log, self.work = Path(folder, "log"), Path(folder, "unsaved")
        environment = os.environ | {"FISTOOL_WORK_FOLDER": str(self.work)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with self.log.open("w") as log:
            words = [sys.executable, "-m", *map(str, words)]
            self.process = subprocess.Popen(words, stderr=log, cwd=ROOT, env=environment, **pipes)
        self.address = re.search(r"http://\S+", self.process.stdout.readline())[0]

    @classmethod
    def command(cls, folder, *arguments):
        return cls(folder, "fistool", "designer", *arguments, "--port", "0", "--no-browser")

    @classmethod
    def shared(cls, folder):
        """One that can `start_afresh`."""
        return cls(folder, "tests.designer.host")

    def start_afresh(self, screen, model=""):
        """With this model or none, and as if the screen had just been opened."""
        print(mark := next(_MARKS), model, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline()
        screen.page.wait_for_function(f"() => window.started == {mark}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS) as browser:
        yield browser.new_context(viewport={"width": 1280, "height": 720})  # one, so that its pages share a cache


class Screen:
    """What a user does, in the page's own words."""

    def __init__(self, browser, address):
        self.page = browser.new_page()
        self.page.set_default_timeout(PATIENCE)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda line: line.text.startswith("TypeError") and self.errors.append(line.text))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(address)
        self._await_connection()

    def _await_connection(self):
        self.page.wait_for_function("() => window.socket?.connected && window.did_handshake")

    def reload(self):
        self.page.reload()
        self._await_connection()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        self.page.get_by_role("tabpanel", name=name).wait_for()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def menu(self, name, item):
        self.page.locator(".bar .q-btn-dropdown", has_text=name).click()
        self.page.locator(".q-menu").get_by_text(item).click()
        self.page.locator(".q-menu").wait_for(state="detached")

    def choose(self, label, option):
        control = self.page.locator(".q-select", has=self.page.get_by_text(label, exact=True)).first
        control.click()
        takes_several = "q-select--multiple" in control.get_attribute("class")
        self.page.get_by_role("option", name=option, exact=True).click()
        if takes_several:
            self.page.keyboard.press("Escape")
        self.page.locator(".q-menu").wait_for(state="detached")

    def fill(self, label, text, at=0):
        self.field(label, at).fill(str(text))

    def field(self, label, at=0):
        return self.page.get_by_role("textbox", name=label).nth(at)

    def type_rules(self, text):
        """At the end of the text."""
        self.page.locator(".cm-content").focus()
        self.page.keyboard.press("Control+End")
        self.page.keyboard.insert_text(text)

    def paste_rules(self, text):
        """At the end of the text."""
        self.page.locator(".cm-content").focus()
        self.page.keyboard.press("Control+End")
        self.page.locator(".cm-content").evaluate(
            """(editor, text) => {
              const clipboardData = new DataTransfer();
              clipboardData.setData("text/plain", text);
              editor.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
            }""",
            text,
        )

    def drag(self, target, by):
        area = target.bounding_box()
        x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + by, y, steps=4)
        self.page.mouse.up()

    def ask_for_grid(self, terms):
        """Fill in the form, short of Generate."""
        self.tab("Structure")
        self.choose("Method", "Grid")
        self.fill("Terms per input", terms)

    def start_training(self, method, epochs):
        self.tab("Train")
        self.choose("Method", method)
        self.sees("MATLAB's algorithm" if method in ("Hybrid", "Backpropagation") else "A search")
        self.fill("Epochs", epochs)
        self.click("Start training")

    def upload(self, button, file):
        with self.page.expect_file_chooser() as chooser:
            self.click(button)
        chooser.value.set_files(file)

    def download(self, item, folder, then=None):
        """`then` is the button of the dialog that follows."""
        if not then:
            return self._saved(folder, self.menu, "Download", item)
        self.menu("Download", item)
        return self.download_by(then, folder)

    def download_by(self, button, folder):
        return self._saved(folder, self.click, button)

    def _saved(self, folder, action, *arguments):
        with self.page.expect_download() as started:
            action(*arguments)
        started.value.save_as(path := folder / started.value.suggested_filename)
        return path

    def sees(self, text, within="body"):
        self.page.locator(within).get_by_text(text).first.wait_for()
