"""Requests that Schemathesis makes from openapi.yaml, and the replies held against it."""

import os
import shutil
import subprocess

import jsonschema
import pytest
import schemathesis
import yaml
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.support.server import BIN, ROOT, Server

SPEC = yaml.safe_load((ROOT / "openapi.yaml").read_text())
OPERATIONS = [(method, path) for path, item in SPEC["paths"].items() for method in item]
OPERATIONS = [(method, path) for method, path in OPERATIONS if method != "parameters"]
SEED = int(os.environ.get("SLABD_API_SEED", 1))
CASES = int(os.environ.get("SLABD_API_CASES", 15))
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo data and its store, with all that the spec's examples name."""
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run([BIN / "slabd", "demo", folder / "data"], check=True)
    (folder / "data/train.bin").write_bytes(bytes(16384))
    (folder / "data/tiny-bert/tokenizer").mkdir()
    (folder / "data/tiny-bert/tokenizer/tokenizer.json").write_text("{}")
    with Server(folder / "data", folder / "store") as server:
        assert server.request("PUT", "/v1/caches/features", {"config": "a"}).status == 201
        assert server.request("PUT", "/v1/caches/features/7", b"sample").json()["stored"]
        freezing = SPEC["paths"]["/v1/datasets/{dataset}"]["put"]["requestBody"]["content"]
        body = freezing["application/json"]["example"]
        assert server.request("PUT", "/v1/datasets/paper-v1", body).status == 201
    return folder


@pytest.fixture(scope="module")
def api():
    return schemathesis.openapi.from_dict(SPEC)


def examples_of(parameters):
    schemas = {each.name: each.definition["schema"] for each in parameters}
    return {name: each.get("examples") or each.get("enum") for name, each in schemas.items()}


def example_case(operation):
    """The least request that the spec's examples make."""
    names = {name: values[0] for name, values in examples_of(operation.path_parameters).items()}
    required = examples_of(each for each in operation.query if each.is_required)
    body = next((each for each in operation.body if "example" in each.definition), None)
    return operation.Case(
        path_parameters=names,
        query={name: values[0] for name, values in required.items()},
        **({"body": body.definition["example"], "media_type": body.media_type} if body else {}),
    )


@st.composite
def cases(draw, operation):
    """Made-up names and values are nearly all refused at once, so most give way to examples."""
    modes = [operation.as_strategy(mode) for mode in GenerationMode]
    case = draw(st.one_of(modes))
    if draw(st.integers(0, 4)) == 4:
        return case
    example = example_case(operation)
    query = {name: value for name, value in case.query.items() if draw(st.integers(0, 3)) == 3}
    for name, values in examples_of(operation.query).items():
        if values and draw(st.integers(0, 3)) == 3:
            query[name] = draw(st.sampled_from(values))
    case.path_parameters, case.query = example.path_parameters, example.query | query
    return case


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_every_reply_is_in_the_spec(api, demo, serve, tmp_path, method, path):
    shutil.copytree(demo / "store", tmp_path / "store")
    server = serve("--no-scan", data=demo / "data")
    operation = api[path][method]

    def send(case):
        return case.call_and_validate(base_url=server.url, checks=CHECKS, allow_redirects=False)

    @seed(SEED)
    @settings(
        max_examples=CASES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(cases(operation))
    def send_generated(case):
        send(case)

    # The job of the example has ended, so it cannot be cancelled.
    wanted = [409] if (method, path) == ("delete", "/v1/jobs/{id}") else range(200, 300)
    assert send(example_case(operation)).status_code in wanted
    send_generated()


def test_examples_of_replies_fit_their_schemas():
    schemas = SPEC["components"]["schemas"]
    examples = [(name, one) for name, each in schemas.items() for one in each.get("examples", [])]
    assert examples
    for name, example in examples:
        jsonschema.validate(example, {"$ref": f"#/components/schemas/{name}", **SPEC})
