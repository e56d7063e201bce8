"""Tokens, other sites' pages, TLS, and paths that are swapped for links."""

import http.client
import itertools
import re
import shutil
import ssl
import subprocess

import pytest

from tests.support.con import con_text
from tests.support.models import Tensor, safetensors_bytes, tensor_url, write, write_model
from tests.support.server import BIN, clean_environment, make_certificate, read_reply

READ, WRITE = "read-5e1f0c", "write-9b27d4"
BOTH = {"SLABD_READ_TOKEN": READ, "SLABD_WRITE_TOKEN": WRITE}
NOTEBOOK = "http://localhost:8888"
WEIGHT = Tensor.random("F32", (512, 1024))


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


def statuses(server, headers):
    """Of a read and of a write, neither of which finds anything if it is let through."""
    return tuple(
        server.request(m, "/v1/models/x", headers=headers).status for m in ("GET", "DELETE")
    )


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (BOTH, {None: (401, 401), "x": (401, 401), READ: (404, 403), WRITE: (404, 404)}),
        (BOTH, dict.fromkeys([WRITE[:-1], WRITE * 2, WRITE.upper()], (401, 401))),
        ({"SLABD_WRITE_TOKEN": WRITE}, {None: (404, 401), "x": (404, 401), WRITE: (404, 404)}),
        ({"SLABD_READ_TOKEN": READ}, {None: (401, 401), READ: (404, 403)}),
        ({"SLABD_WRITE_TOKEN": ""}, {None: (404, 404), "x": (404, 404)}),
    ],
)
def test_tokens_decide_who_reads_and_writes(serve, env, expected):
    server = serve(env=env)
    assert {token: statuses(server, bearer(token)) for token in expected} == expected


def test_every_route_is_guarded_as_what_it_does(serve):
    server = serve(env=BOTH)
    for route in server.get("/", bearer(READ)).json()["routes"]:
        method, path = route["method"], re.sub("{.*?}", "1", route["path"])
        anonymous = server.request(method, path)
        if path in ("/healthz", "/readyz") or path.startswith("/ui"):
            assert anonymous.status not in (401, 403), route
            continue
        assert "Authorization" in anonymous.problem(401), route
        assert anonymous.headers["WWW-Authenticate"].startswith("Bearer ")
        is_read = method == "GET" or path.endswith(("/batch", "/paths-info/1"))
        assert (server.request(method, path, headers=bearer(READ)).status != 403) == is_read, route
    assert server.get("/no/such/route").status == 401
    assert server.get("/", {"Accept": "text/html,*/*;q=0.8"}).status == 200


def test_tokens_come_from_files_and_reach_no_log_and_no_job(serve, data, tmp_path):
    launcher = write(tmp_path / "launcher", f"#!/bin/sh\nenv > {tmp_path}/seen\n".encode())
    launcher.chmod(0o755)
    token_file = write(tmp_path / "token", f"{READ}\r\n".encode())
    env = {"SLABD_READ_TOKEN_FILE": str(token_file), "SLABD_WRITE_TOKEN": WRITE}
    server = serve("--access-log", "-", "--mpirun", launcher, env=env)
    assert statuses(server, {"authorization": f"bearer  {READ}"}) == (404, 403)
    assert server.get("/v1/models", bearer(READ), access_token=WRITE).status == 400
    server.request("POST", "/v1/ingest?wait=true", {"paths": ["."]}, bearer(WRITE))
    server.stop()
    assert "POST /v1/ingest?wait=true" in server.log()
    for text in server.log(), (tmp_path / "seen").read_text():
        assert READ not in text and WRITE not in text


@pytest.mark.parametrize("length", ["Content-Length: 9000000000", "Transfer-Encoding: chunked"])
def test_an_upload_is_refused_before_its_body(serve, length):
    server = serve(env=BOTH)
    before = set(server.store.rglob("*"))
    with server.send(f"POST /v1/ingest?name=a HTTP/1.1\r\n{length}\r\n\r\n") as wire:
        read_reply(wire).problem(401)
        assert set(server.store.rglob("*")) == before


def test_a_server_beyond_loopback_is_read_only(tmp_path):
    """In a network of its own, where nothing else can reach it."""
    isolated = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("ip") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this user may not make a network namespace")
    script = f"""
        ip link set lo up
        {BIN}/slabd serve --listen 0.0.0.0:8420 >&2 &
        for method in GET DELETE; do
            curl -s --retry 60 --retry-connrefused --retry-delay 1 --noproxy '*' -o reply \\
                -w '%{{http_code}} ' -X $method -H 'Host: lab' 127.0.0.1:8420/v1/models/x
        done
        kill $!; wait $!"""
    for env, codes in [({}, "404 403 "), ({"SLABD_WRITE_TOKEN": WRITE}, "404 401 ")]:
        command, env = [*isolated, "sh", "-c", script], clean_environment(**env)
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.stdout == codes, done.stderr


def test_a_loopback_server_without_a_token_takes_only_its_own_names(serve):
    server = serve("--allow-host", "Lab.example")
    taken = [
        "localhost",
        "LOCALHOST.:1",
        "127.0.0.2:80",
        "[::1]:80",
        "a.localhost",
        "lab.example:9",
    ]
    refused = ["evil.example", "127.0.0.1.evil.example", "localhost.evil.example", "0.0.0.0", "["]
    for host in taken + refused:
        assert statuses(server, {"Host": host}) == ((404, 404) if host in taken else (403, 403))
        assert server.get("/healthz", {"Host": host}).status == 200
    assert "--allow-host" in server.get("/", {"Host": "evil.example"}).problem(403)
    assert serve(env=BOTH, store="2").get("/", {"Host": "a.example"} | bearer(READ)).status == 200


@pytest.mark.parametrize("listed", [None, NOTEBOOK, "*"])
def test_another_site_reads_and_writes_only_as_listed(serve, listed):
    server = serve(*(["--cors", listed] if listed else []))
    assert statuses(server, {"Origin": server.url}) == (404, 404)
    for origin in NOTEBOOK, "http://localhost:88889", "http://127.0.0.1", "null":
        assert statuses(server, {"Origin": origin}) == (404, 404 if origin == listed else 403)
        shared = origin if listed in (origin, "*") else None
        reply = server.get("/v1/models", {"Origin": origin})
        assert reply.headers["Access-Control-Allow-Origin"] == shared
        assert reply.headers["Vary"] == ("Origin" if listed else None)


def test_a_listed_page_passes_its_preflight_and_sees_headers_and_errors(serve, data):
    write_model(data / "net", {"w": WEIGHT})
    server, url, page = (
        serve("--cors", NOTEBOOK, env=BOTH),
        tensor_url("net", "w"),
        {"Origin": NOTEBOOK},
    )
    asking = {
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "authorization",
    }
    reply = server.request("OPTIONS", url, headers=page | asking)
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (204, NOTEBOOK)
    assert reply.headers["Access-Control-Allow-Methods"] == "GET, HEAD"
    assert reply.headers["Access-Control-Allow-Headers"] == "authorization"
    assert "--cors" in server.request("OPTIONS", url, headers={"Origin": "null"} | asking).problem(
        403
    )
    reply = server.get(url, page | bearer(READ) | {"Range": "bytes=0-3"})
    exposed = set(reply.headers["Access-Control-Expose-Headers"].split(", "))
    assert {"Tensor-Dtype", "Tensor-Shape", "ETag", "Content-Range", "Slabd-Version"} <= exposed
    reply = server.get(url, page)
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (401, NOTEBOOK)
    assert statuses(server, page | bearer(READ)) == (404, 403)


def test_tls_carries_uploads_streams_and_refusals(serve, tmp_path):
    certificate, key = make_certificate(tmp_path, "a")
    server = serve("--tls-cert", certificate, "--tls-key", key, "--max-upload", "4M", ready=False)
    assert "listening on https://" in server.log()
    with pytest.raises((OSError, http.client.HTTPException)):
        server.get("/healthz")
    trust = ssl.create_default_context(cafile=certificate)
    server.connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=trust)
    text = con_text(100, 100)
    server.upload("net", safetensors_bytes({"w": WEIGHT}))
    server.upload("run", text)
    for _ in range(3):
        assert server.read(tensor_url("net", "w")) == WEIGHT.data
        assert server.read("/v1/trajectories/run/file") == text
    assert "--max-upload" in server.request("PUT", "/v1/ingest?name=b", bytes(5 << 20)).problem(413)


@pytest.mark.parametrize(
    ("flags", "env", "code", "words"),
    [
        ("--tls-cert a.crt", {}, 2, "both --tls-cert and --tls-key"),
        ("--tls-cert a.crt --tls-key gone", {}, 2, "--tls-key gone: cannot open"),
        ("--tls-cert a.crt --tls-key b.key", {}, 1, "belong together"),
        ("--cors http://a.example/", {}, 2, "no slash"),
        ("--allow-host a.example:80", {}, 2, "bare name"),
        ("--access-log-format xml", {}, 2, "plain or json"),
        ("--access-log gone/log", {}, 1, "cannot open the access log"),
        ("", {"SLABD_READ_TOKEN_FILE": "gone"}, 2, "SLABD_READ_TOKEN_FILE: cannot open"),
        ("", {"SLABD_READ_TOKEN_FILE": "/dev/null"}, 2, "must give 1 to"),
        ("", {"SLABD_READ_TOKEN": f"{READ} x"}, 2, "without spaces"),
        ("", {"SLABD_READ_TOKEN": READ, "SLABD_READ_TOKEN_FILE": "a.key"}, 2, "not both"),
    ],
)
def test_a_mistaken_guard_stops_the_start(tmp_path, flags, env, code, words):
    for name in "ab":
        make_certificate(tmp_path, name)
    command = [BIN / "slabd", "serve", "--listen", "127.0.0.1:0", *flags.split()]
    env = clean_environment(**env)
    done = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == code and words in done.stderr and READ not in done.stderr


def test_a_link_swapped_in_after_registration_exposes_nothing(serve, data, tmp_path):
    """The files outside are twins of those inside, in size, layout and time."""

    def fill(folder, word):
        write_model(folder, {"w": Tensor("U8", (6,), word)})
        write(folder / "config.json", word)

    cases = list(itertools.product(["folder", "files"], ["warm", "cold"]))
    for case in cases:
        fill(data / "-".join(case), b"public")
    server = serve()
    for swapped, warmth in cases:
        name = f"{swapped}-{warmth}"
        inside, outside = data / name, tmp_path / name
        urls = [tensor_url(name, "w"), f"/v1/models/{name}/batch"]
        urls += [f"/hub/{name}/resolve/main/{file.name}" for file in inside.iterdir()]
        if warmth == "warm":
            assert all(b"public" in server.read(url) for url in urls)
        fill(outside, b"secret")
        for file in list(inside.iterdir()):
            shutil.copystat(file, outside / file.name)
            file.unlink()
            if swapped == "files":
                file.symlink_to(outside / file.name)
        if swapped == "folder":
            inside.rmdir()
            inside.symlink_to(outside)
        for url in urls:
            assert server.get(url).status in (403, 404, 409), url
    server.request("POST", "/v1/ingest?wait=true", {"paths": ["."]})
    assert all(server.get(tensor_url("-".join(case), "w")).status in (404, 409) for case in cases)
