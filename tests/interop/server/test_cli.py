"""The command line of slabd."""

import http.client
import re
import signal
import socket
import subprocess
from contextlib import closing

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.support.server import BIN, clean_environment, wait_until


def run(folder, *words, **env):
    return subprocess.run(
        [BIN / "slabd", *words],
        cwd=folder,
        env=clean_environment(**env),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "usage: slabd"),
        ("sevre", 'no command "sevre"'),
        ("serve --prot 1", "no flag --prot"),
        ("serve -x", "no flag -x"),
        ("serve extra", 'unexpected argument "extra"'),
        ("serve -- --no-scan", 'unexpected argument "--no-scan"'),
        ("serve --store", "--store needs a value"),
        ("serve --store --no-scan", "--store needs a value"),
        ("serve --store=", "--store: the value is empty"),
        ("serve --no-scan=maybe", "neither true nor false"),
        ("serve --shards 0", "from 1 to 64"),
        ("serve --shards=65", "from 1 to 64"),
        ("serve --rescan -1", "--rescan"),
        ("serve --pool-bytes 1.5G", "such as 512M"),
        ("serve --pool-bytes 99999999999T", "such as 512M"),
        ("serve --pool-bytes 1K", "at least 65536"),
        ("serve --listen 8420", "HOST:PORT"),
        ("serve --listen ::1:8420", "HOST:PORT"),
        ("serve --listen 127.0.0.1:65536", "HOST:PORT"),
        ("serve --data missing", "missing"),
        ("serve --data . --data .", "NAME="),
        ("serve --sto here", "no flag --sto"),
        ("serve --hel", "no flag --hel"),
        ("serve --help=1", "no flag --help"),
        ("serve -hh", "no flag -hh"),
        ("serve -h=1", "no flag -h"),
        ("serve --no-scan false", 'unexpected argument "false"'),
    ],
)
def test_usage_error_exits_2_and_touches_nothing(tmp_path, line, message):
    done = run(tmp_path, *line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("env", "message"),
    [({"SLABD_MAX_UPLOAD": "lots"}, "SLABD_MAX_UPLOAD"), ({"SLABD_DATA": "a=.,b=gone"}, "gone")],
)
def test_bad_variable_is_a_usage_error(tmp_path, env, message):
    done = run(tmp_path, "serve", **env)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("--help", r"serve +serve the models"),
        ("serve --help", r"--pool-bytes SIZE .*\(default 1G\)"),
        ("--version", r"^slabd \d+\.\d+\.\d+$"),
    ],
)
def test_help_and_version_exit_0(tmp_path, line, pattern):
    done = run(tmp_path, *line.split())
    assert done.returncode == 0 and re.search(pattern, done.stdout)


@pytest.mark.parametrize(
    ("flags", "env", "size"),
    [
        ([], {}, 2**30),
        ([], {"SLABD_POOL_BYTES": "3m"}, 3 * 2**20),
        (["--pool-bytes=5G"], {"SLABD_POOL_BYTES": "unread"}, 5 * 2**30),
    ],
)
def test_flag_beats_variable_beats_default(serve, flags, env, size):
    assert f"slabd_pool_cap_bytes {size}\n".encode() in serve(*flags, env=env).read("/metrics")


def test_port_in_use_exits_1_before_the_store_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run(tmp_path, "serve", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert done.returncode == 1 and "already in use" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("host", "stop"), [("localhost", "SIGTERM"), ("[::1]", "SIGINT")])
def test_it_serves_the_address_that_it_prints_until_a_signal(tmp_path, host, stop):
    if host == "[::1]":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    command = [BIN / "slabd", "serve", "--listen", f"{host}:0"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=clean_environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            address = process.stdout.readline().removeprefix("listening on http://").strip()
            assert address.startswith(host)
            with closing(http.client.HTTPConnection(address, timeout=60)) as kept_open:
                kept_open.request("GET", "/healthz")
                assert kept_open.getresponse().status == 200
                process.send_signal(signal.Signals[stop])
                assert process.wait(60) == 0
        finally:
            process.kill()
    assert (tmp_path / ".slabd").is_dir()


def is_refusing(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_sigterm_lets_an_open_reply_finish(serve, data):
    values = np.arange(2**24, dtype=np.int32)  # more than the sockets and the pool hold
    save_file({"w": values}, data / "m.safetensors")
    server = serve("--pool-bytes", "1M")
    server.connection.request("GET", "/v1/models/m/tensors/w")
    reply = server.connection.getresponse()
    server.process.terminate()
    wait_until(lambda: is_refusing(server.port), "the listening socket to close")
    assert server.process.poll() is None
    assert np.array_equal(np.frombuffer(reply.read(), np.int32), values)
    assert server.process.wait(60) == 0, server.log()
