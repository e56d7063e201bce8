"""Starts a real slabd on a free loopback port, and talks to it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SLABD_BIN", ROOT / "build/bin")).resolve()


def is_sanitized():
    """A sanitizer's own memory hides the server's."""
    return bool(re.search(rb"lib[at]san\.so", (BIN / "slabd").read_bytes()))


def clean_environment(**extra):
    """This process's environment, less anything that would configure slabd."""
    return {k: v for k, v in os.environ.items() if not k.startswith("SLABD_")} | extra


def wait_until(condition, what, seconds=120):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return value


def make_certificate(folder, name):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=slabd"
    extra = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(command.split() + extra, check=True, capture_output=True)
    return certificate, key


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def problem(self, status):
        """Checks that this is a problem+json error with this status, and returns its detail."""
        assert self.status == status, self.body[:500]
        assert self.headers["Content-Type"] == "application/problem+json"
        problem = self.json()
        assert problem["status"] == status and problem["title"]
        return problem["detail"]


class Server:
    """`slabd serve`, ready for requests unless `ready` is false. A context manager."""

    program = BIN / "slabd"

    def __init__(self, data, store, *flags, ranks=1, env=None, ready=True, prefix=()):
        self.data, self.store = data and Path(data), Path(store)
        command = [*prefix, *self.command(data, store, ranks), *flags]
        self.connection = None
        self._log = tempfile.NamedTemporaryFile("ab", prefix="slabd-log-")  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env=clean_environment(**(env or {})),
        )
        try:
            self.port = int(wait_until(self._announced, "the server's address")[1])
            self.url = f"http://127.0.0.1:{self.port}"
            self.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
            if ready:
                wait_until(lambda: self.get("/readyz").status == 200, "the start-up scan")
        except BaseException:
            self.kill()
            raise

    def command(self, data, store, ranks):
        words = [self.program, "serve", "--store", store, "--listen", "127.0.0.1:0"]
        return words + ["--ranks", ranks, *(["--data", data] if data else [])]

    def _announced(self):
        assert self.process.poll() is None, self.log()
        return re.search(r"listening on https?://127\.0\.0\.1:(\d+)\D", self.log())

    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def metrics(self):
        """Each sample's value, by its name and labels."""
        lines = self.read("/metrics").decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def memory(self, field):
        """A size from the process's status, such as VmHWM, in bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10

    def send(self, text):
        """A new connection that has sent `text`, and takes little until it is read."""
        wire = socket.socket()
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        wire.settimeout(120)
        wire.connect(("127.0.0.1", self.port))
        wire.sendall(text if isinstance(text, bytes) else text.encode())
        return wire

    def request(self, method, path, body=None, headers=None, **query):
        """One request on a kept connection. A dict or list body is sent as JSON."""
        if query:
            path += ("&" if "?" in path else "?") + urlencode(query, doseq=True)
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        try:
            self.connection.request(method, path, body, headers or {})
            reply = self.connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        except BaseException:
            self.connection.close()
            raise

    def get(self, path, headers=None, **query):
        return self.request("GET", path, headers=headers, **query)

    def read(self, path, **query):
        """The body of a GET that must succeed."""
        reply = self.get(path, **query)
        assert reply.status == 200, reply.body[:500]
        return reply.body

    def json(self, path, **query):
        return json.loads(self.read(path, **query))

    def items(self, path, **query):
        """Every item of a list, following `next`."""
        page = self.json(path, **query)
        items = page["items"]
        while page["next"]:
            page = self.json(page["next"])
            items += page["items"]
        return items

    def ingest(self, *paths, **options):
        """Ingests paths in the data folder, and returns the ended job."""
        body = {"paths": [str(path) for path in paths], **options}
        return ended_job(self.request("POST", "/v1/ingest", body, wait="true"))

    def upload(self, name, content, **options):
        """Uploads a file, and returns the ended job."""
        reply = self.request("POST", "/v1/ingest", content, name=name, wait="true", **options)
        return ended_job(reply)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Stops it as an operator would. A sanitizer's report fails the test here."""
        if self.connection:
            self.connection.close()
        if self.process.returncode is not None:
            return
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(60) == 0, self.log()
            assert not re.search("Sanitizer|runtime error", self.log()), self.log()
        finally:
            self.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def read_reply(wire):
    """The next reply on a connection from Server.send()."""
    with http.client.HTTPResponse(wire) as reply:
        reply.begin()
        return Reply(reply.status, reply.headers, reply.read())


def ended_job(reply):
    job = reply.json()
    assert "state" in job, job
    assert reply.status == (200 if job["state"] == "done" else 422), job
    return job
