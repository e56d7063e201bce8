"""TLS with peers that are slow, that pipeline, or that change their keys."""

import hashlib
import http.client
import socket
import ssl
import subprocess

import pytest

from tests.support.con import con_text
from tests.support.models import Tensor, safetensors_bytes, tensor_url, write, write_model
from tests.support.server import Server, make_certificate, read_reply, wait_until

WEIGHT = Tensor.random("U8", (2048, 4096))  # more than a socket holds
TEXT = con_text(100, 100)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("tls")
    write_model(root / "data/net", {"w": WEIGHT})
    write(root / "data/run.con", TEXT)
    certificate, key = make_certificate(root, "a")
    flags = "--tls-cert", certificate, "--tls-key", key
    with Server(root / "data", root / "store", *flags, ready=False) as server:
        server.certificate = certificate
        trust = ssl.create_default_context(cafile=certificate)
        server.connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=trust)
        wait_until(lambda: server.get("/readyz").status == 200, "the start-up scan")
        yield server


@pytest.fixture(params=[ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def wire(server, request):
    """A connection with little room, on which an end without TLS's own farewell is an error."""
    trust = ssl.create_default_context(cafile=server.certificate)
    trust.minimum_version = trust.maximum_version = request.param
    trust.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    plain = server.send(b"")
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with trust.wrap_socket(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False) as wire:
        yield wire


def digest(data):
    return len(data), hashlib.sha256(data).hexdigest()


def test_large_bodies_pass_both_ways_in_small_pieces(server, wire):
    name, body = wire.version(), safetensors_bytes({"w": WEIGHT})
    head = f"PUT /v1/ingest?name={name}&wait=true HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
    wire.sendall(head.encode())
    for start in range(0, len(body), 100_001):
        wire.sendall(body[start : start + 1])
        assert server.get("/healthz").status == 200  # the upload runs dry meanwhile
        wire.sendall(body[start + 1 : start + 100_001])
    assert read_reply(wire).json()["state"] == "done"

    wire.sendall(f"GET {tensor_url(name, 'w')} HTTP/1.0\r\n\r\n".encode())
    with wire.makefile("rb") as file:
        assert digest(file.read().partition(b"\r\n\r\n")[2]) == digest(WEIGHT.data)


def test_requests_that_share_a_record_are_all_answered(wire):
    rows = range(300)
    wire.sendall(
        "".join(f"GET {tensor_url('net', 'w')}?rows={n} HTTP/1.1\r\n\r\n" for n in rows).encode()
    )
    with wire.makefile("rb") as file:
        for row in rows:
            assert file.readline() == b"HTTP/1.1 200 OK\r\n"
            size = int(http.client.parse_headers(file)["Content-Length"])
            assert file.read(size) == WEIGHT.data[4096 * row : 4096 * (row + 1)]


def test_a_client_may_change_its_keys_between_requests(server):
    command = ["openssl", "s_client", "-tls1_3", "-connect", f"127.0.0.1:{server.port}", "-brief"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(["timeout", "60", *command], **pipes) as client:
        for letter in b"k", b"K":  # the second has the server change its own too
            client.stdin.write(letter + b"\n")
            client.stdin.flush()
            assert b"KEYUPDATE\n" in iter(client.stderr.readline, b"")
            client.stdin.write(b"GET /v1/trajectories/run/file HTTP/1.1\r\n\r\n")
            client.stdin.flush()
            assert b"\r\n" in iter(client.stdout.readline, b"")
            assert digest(client.stdout.read(len(TEXT))) == digest(TEXT)
