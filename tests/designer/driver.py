"""Starting a designer and a browser, for the tests and the benchmark."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.systems import ROOT

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
#: In milliseconds. Only a failure waits this long.
PATIENCE = 90_000

_FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
]


@contextmanager
def designer(*arguments, stderr=None):
    """`fistool designer` in a process of its own. Gives its address."""
    words = [sys.executable, "-m", "fistool", "designer", *map(str, arguments), "--port", "0", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=stderr, text=True, cwd=ROOT) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS) as browser:
        yield browser


class Screen:
    """What a user does, in the page's own words."""

    def __init__(self, browser, address, width=1366, height=768):
        self.page = browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(PATIENCE)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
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
        self.page.locator(".q-select", has=self.page.get_by_text(label, exact=True)).first.click()
        self.page.get_by_role("option", name=option, exact=True).click()
        self.page.keyboard.press("Escape")
        self.page.locator(".q-menu").wait_for(state="detached")

    def fill(self, label, text, at=0):
        self.page.get_by_label(label).nth(at).fill(str(text))

    def start_training(self, method, epochs):
        """By one of MATLAB's methods."""
        self.tab("Train")
        self.choose("Method", method)
        self.sees("MATLAB's algorithm")
        self.fill("Epochs", epochs)
        self.click("Start training")

    def upload(self, button, file):
        with self.page.expect_file_chooser() as chooser:
            self.click(button)
        chooser.value.set_files(file)

    def download(self, item, folder):
        with self.page.expect_download() as started:
            self.menu("Download", item)
        started.value.save_as(folder / started.value.suggested_filename)
        return folder / started.value.suggested_filename

    def sees(self, text, within="body"):
        self.page.locator(within).get_by_text(text).first.wait_for()
