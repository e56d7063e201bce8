"""Drives the explorer in the system's Chromium, and notes everything that its console reports."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000

DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@contextmanager
def chromium():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser
        browser.close()


class Tab:
    """A page of its own profile. Closing it fails on any console error that was not expected."""

    def __init__(self, browser, **options):
        self.page = browser.new_page(**options)
        self.page.set_default_timeout(PATIENCE_MS)
        self.complaints, self.requests, self.refusals = [], [], set()
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("dialog", lambda dialog: self.complaints.append(f"dialog: {dialog.message}"))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def _note(self, message):
        status = re.match(r"Failed to load resource: .* status of (\d+)", message.text)
        if message.type == "error" and not (status and int(status[1]) in self.refusals):
            self.complaints.append(f"{message.text} at {message.location['url']}")

    def expect_refusals(self, *statuses):
        """Chromium logs each reply that is an error, also one that the page handles."""
        self.refusals.update(statuses)

    def open(self, server, view="", **query):
        self.page.goto(f"{server.url}/#/{view}" + (f"?{urlencode(query)}" if query else ""))
        return self.page

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def click(self, button):
        self.page.get_by_role("button", name=button, exact=True).click()

    def rows(self, title):
        """The text of each cell of a panel's table, once there is one."""
        rows = self.panel(title).locator("tbody tr")
        rows.first.wait_for()
        return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")

    def facts(self, title):
        terms = self.panel(title).locator("dt")
        terms.first.wait_for()
        pairs = "terms => terms.map(term => [term.textContent, term.nextSibling.textContent])"
        return dict(terms.evaluate_all(pairs))

    def lines(self, language):
        return self.page.locator(f"pre[data-language={language}]").text_content()

    def offers(self):
        """Chooses each thing that the Fetch panel offers, and yields its label."""
        select = self.page.get_by_label("What to fetch")
        select.wait_for()
        for label in select.locator("option").all_text_contents():
            select.select_option(label)
            yield label

    def run_python(self):
        """What the Python lines leave in `data`."""
        exec(self.lines("Python"), scope := {})
        return scope["data"]

    def run_curl(self, folder):
        """What the curl line prints or saves, when it is run in an empty folder."""
        printed = subprocess.check_output(self.lines("curl") + " -sS", shell=True, cwd=folder)
        for file in folder.iterdir():
            printed += file.read_bytes()
            file.unlink()
        return printed

    def download(self):
        with self.page.expect_download() as started:
            self.click("Download")
        return started.value.path().read_bytes()

    def drop(self, name, content):
        self.page.evaluate(DROP, [name, list(content)])

    def close(self):
        self.page.close()
        assert not self.complaints
