"""What the server gives the explorer: its files, the spec as JSON, and levels of tensor names."""

import numpy as np
import pytest
import yaml

from tests.support.models import Tensor, write_model
from tests.support.server import ROOT, Server

FOLDER = ROOT / "api/explorer"
TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
NAMES = ["", "a", "a.", "a.b.c.x", "a.b.c.y", "a.b.d", "ab.only", "k/l/1", "k/l/2", "z"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    write_model(root / "data/m", {name: Tensor.of(np.zeros((1, 3), np.uint8)) for name in NAMES})
    with Server(root / "data", root / "store") as started:
        yield started


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("text/html,application/xhtml+xml,*/*;q=0.8", TYPES[".html"]),
        ("*/*", "application/json"),
        ("application/json, text/html;q=0.5", "application/json"),
    ],
)
def test_the_root_is_the_explorer_when_html_is_preferred(server, accept, expected):
    reply = server.get("/", {"Accept": accept})
    assert reply.headers["Content-Type"] == expected
    assert "Accept" in reply.headers["Vary"].split(", ")


def test_each_file_is_served_as_it_is_and_can_be_revalidated(server):
    files = [path for path in FOLDER.rglob("*") if path.is_file()]
    tags = set()
    for path in files:
        url = f"/ui/{path.relative_to(FOLDER)}"
        reply = server.get(url)
        assert (reply.body, reply.headers["Content-Type"]) == (
            path.read_bytes(),
            TYPES[path.suffix],
        )
        policy = reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none';") and "unsafe" not in policy
        assert server.get(url, {"If-None-Match": reply.headers["ETag"]}).status == 304
        tags.add(reply.headers["ETag"])
    assert len(tags) == len(files) > 0
    assert "nothing.js" in server.get("/ui/nothing.js").problem(404)


def test_the_spec_as_json_is_what_pyyaml_reads(server):
    assert server.json("/openapi.json") == yaml.safe_load((ROOT / "openapi.yaml").read_text())


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"under": ""}, ["", "a", ("a.", 4, 12), "ab.only", ("k/l/", 2, 6), "z"]),
        ({"under": "a."}, ["a.", ("a.b.", 3, 9)]),
        ({"under": "a.b."}, [("a.b.c.", 2, 6), "a.b.d"]),
        ({"under": "a"}, ["a", ("a.", 4, 12), "ab.only"]),
        ({"under": "", "match": "*.c.*"}, [("a.b.c.", 2, 6)]),
        ({"under": "q"}, []),
    ],
)
@pytest.mark.parametrize("limit", [1, 4])
def test_under_lists_one_level_of_names(server, query, expected, limit):
    url = "/v1/models/m/tensors"
    items = server.items(url, limit=limit, **query)
    assert [item["name"] if "name" in item else tuple(item.values()) for item in items] == expected
    assert all(item["shape"] == [1, 3] for item in items if "name" in item)
    assert server.json(url, limit=0, **query)["total"] == len(expected)
