"""Runs the code in the README and the docs as it is written, but on a test's own port."""

import io
import re
import subprocess
from contextlib import chdir, redirect_stdout

from tests.support.server import BIN, ROOT, clean_environment

# Any failure ends the script, an HTTP error included. Variables are exported, to be kept.
STRICT = 'set -aeo pipefail; curl() { command curl -sS --fail-with-body "$@"; }\n'


def blocks_of(page):
    """The language and the text of each block of code in a page."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def write_demo(folder):
    subprocess.run([BIN / "slabd", "demo", folder], check=True, env=clean_environment())


class Reader:
    """Somebody who types a page's code into one shell and one Python, both in `folder`."""

    def __init__(self, address, folder):
        self.address, self.folder = address, folder
        self.variables = {}  # Python's; the shell's are in a file
        (folder / ".shell").write_text("")

    def shell(self, code):
        """Returns the finished process."""
        script = f"{STRICT}. ./.shell\n{self._redirect(code)}\nexport -p >.shell"
        return subprocess.run(["bash", "-c", script], cwd=self.folder, capture_output=True)

    def python(self, code):
        """Returns what it printed."""
        with chdir(self.folder), redirect_stdout(io.StringIO()) as printed:
            exec(self._redirect(code), self.variables)
        return printed.getvalue()

    def follow(self, blocks):
        """Runs blocks in order. A `text` block is what the Python just before it must print."""
        printed = None
        for language, code in blocks:
            if language == "sh":
                result, printed = self.shell(code), None
                assert result.returncode == 0, (code, result.stdout[:500], result.stderr)
            elif language == "python":
                printed = self.python(code)
            else:
                assert (language, code) == ("text", printed)

    def _redirect(self, code):
        return code.replace("localhost:8420", self.address)
