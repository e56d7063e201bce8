"""The routes that describe the service, and openapi.yaml against the route table."""

import pytest
import yaml
from openapi_spec_validator import validate

from tests.support.server import ROOT, Server

SPEC_TEXT = (ROOT / "openapi.yaml").read_bytes()
SPEC = yaml.safe_load(SPEC_TEXT)
METHODS = ("get", "put", "post", "delete", "patch")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(None, tmp_path_factory.mktemp("store")) as started:
        yield started


def resolve(node):
    if "$ref" not in node:
        return node
    target = SPEC
    for key in node["$ref"].split("/")[1:]:
        target = target[key]
    return target


def query_names(*owners):
    parameters = [resolve(each) for owner in owners for each in owner.get("parameters", [])]
    return sorted(each["name"] for each in parameters if each["in"] == "query")


def test_spec_is_valid_and_is_served(server):
    validate(SPEC)
    assert server.read("/openapi.yaml") == SPEC_TEXT
    assert server.json("/")["version"] == SPEC["info"]["version"]


def test_spec_has_the_routes_and_parameters_of_the_route_table(server):
    documented = {
        (method.upper(), path): query_names(item, item[method])
        for path, item in SPEC["paths"].items()
        for method in METHODS
        if method in item
    }
    routes = server.json("/")["routes"]
    assert documented == {(r["method"], r["path"]): sorted(r["parameters"]) for r in routes}


def test_every_link_answers_get_and_head(server):
    links = server.json("/")["links"]
    assert {"openapi", "healthz", "readyz", "metrics"} <= links.keys()
    for url in links.values():
        head, get = server.request("HEAD", url), server.get(url)
        assert (head.status, get.status) == (200, 200), url
        assert head.headers["Content-Type"] == get.headers["Content-Type"]


def test_metrics_show_buffers_being_used_again(server):
    server.read("/")
    before = server.metrics()
    for _ in range(10):
        server.read("/")
    after = server.metrics()
    assert after["slabd_pool_hits_total"] >= before["slabd_pool_hits_total"] + 10
    assert after["slabd_pool_misses_total"] == before["slabd_pool_misses_total"]
    assert after["slabd_pool_used_bytes"] == after["slabd_pool_drops_total"] == 0
    assert after["slabd_pool_idle_bytes"] > 0
