"""Runs the README's commands as they are written, but on a free port."""

import re
import signal
import subprocess

import pytest

from tests.support.pages import Reader, blocks_of
from tests.support.server import BIN, ROOT, clean_environment, wait_until

BLOCKS = [code for language, code in blocks_of("README.md") if language == "sh"]
COMMANDS = [line.split(" #")[0].strip() for block in BLOCKS for line in block.splitlines() if line]


def test_each_command_is_one_that_these_tests_or_ci_run():
    assert {command for command in COMMANDS if not command.startswith("curl ")} == {
        "./run serve",
        "./run test",
        "pip install .",  # test_client_torch.py installs it
    }
    assert "./run test" in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.skipif(BIN != ROOT / "build/bin", reason="./run serve always uses the plain build")
def test_the_examples_work_on_the_demo(tmp_path):
    log = tmp_path / "log"
    settings = clean_environment(SLABD_LISTEN="127.0.0.1:0", SLABD_STORE=str(tmp_path / "store"))
    with log.open("w") as out:
        server = subprocess.Popen(
            ["./run", "serve"], cwd=ROOT, env=settings, stdout=out, stderr=out
        )

    def announced():
        assert server.poll() is None, log.read_text()
        return re.search(r"listening on http://(\S+)\n", log.read_text())

    try:
        reader = Reader(wait_until(announced, "the server's address")[1], tmp_path)
        run = reader.shell
        wait_until(lambda: run("curl localhost:8420/readyz").returncode == 0, "the start-up scan")
        for command in COMMANDS:
            if command.startswith("curl "):
                result = run(command)
                assert result.returncode == 0, (command, result.stdout[:500], result.stderr)
                saved = re.search(r" -o (\S+)", command)
                assert (tmp_path / saved[1]).read_bytes() if saved else result.stdout, command
        reader.follow(block for block in blocks_of("README.md") if block[0] == "python")
        assert reader.variables["rows"].tobytes() == (tmp_path / "rows.bin").read_bytes()
    finally:
        server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
    assert (tmp_path / "band.con").read_bytes() == (ROOT / "build/demo/runs/neb.con").read_bytes()
