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
