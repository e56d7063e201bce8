"""A rank's whole share of a model in one batch: rest, optional and unit."""

import numpy as np
import pytest

from tests.support.models import Tensor, parsed, tensor_of, tensor_url, write_model
from tests.support.server import Server

SHAPES = {"0.q.weight": (48, 8), "0.o.weight": (8, 48), "0.norm.weight": (8,), "embed": (20, 8)}
MODEL = {name: Tensor.random("I32", shape, len(name)) for name, shape in SHAPES.items()}
Q = MODEL["0.q.weight"].array()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("shares")
    write_model(root / "data/m", MODEL)
    with Server(root / "data", root / "store") as server:
        yield server


def batch(server, *entries):
    return server.request("POST", "/v1/models/m/batch", {"tensors": list(entries)})


def test_one_request_gives_a_rank_its_whole_share(server):
    for rank in range(2):
        split = {"part": f"{rank}/2", "unit": 8}
        reply = batch(
            server,
            {"match": "*.q.weight", "as": "*.query", **split},
            {"match": "*.q.bias", "optional": True, **split},
            {"name": "head", "optional": True},
            {"match": "*.o.weight", "axis": 1, **split},
            {"match": "*", "rest": True},
            {"match": "*.weight", "rest": True},
        )
        assert parsed(reply.body) == {
            "0.query": Tensor.of(np.split(Q, 2)[rank]),
            "0.o.weight": Tensor.of(np.split(MODEL["0.o.weight"].array(), 2, 1)[rank]),
            "0.norm.weight": MODEL["0.norm.weight"],
            "embed": MODEL["embed"],
        }
    assert parsed(batch(server, {"match": "none", "optional": True}).body) == {}


@pytest.mark.parametrize("sections", [[48], [32, 8, 8], [20, 28]])
@pytest.mark.parametrize(("parts", "unit"), [(2, 4), (4, 8), (3, 7), (5, 2**64 - 1)])
def test_parts_are_cut_only_at_multiples_of_the_unit(server, sections, parts, unit):
    url = tensor_url("m", "0.q.weight")
    for part in range(parts):
        rows = []
        for section in np.split(np.arange(48), np.cumsum(sections)[:-1]):
            units = [section[at : at + unit] for at in range(0, len(section), unit)]
            mine = np.array_split(np.arange(len(units)), parts)[part]
            rows += [row for number in mine for row in units[number]]
        query = {"part": f"{part}/{parts}", "unit": unit, "sections": ",".join(map(str, sections))}
        assert tensor_of(server.get(url, uneven="true", **query)) == Tensor.of(Q[rows])
        if any(size % (parts * unit) for size in sections):
            assert f"in units of {unit}" in server.get(url, **query).problem(400)
        else:
            assert tensor_of(server.get(url, **query)) == Tensor.of(Q[rows])


@pytest.mark.parametrize(
    ("entry", "status", "words"),
    [
        ({"name": "embed", "rest": True}, 400, '"rest" goes with "match"'),
        ({"match": "none", "rest": True}, 404, "none"),
        ({"match": "none", "optional": False}, 404, "none"),
        ({"match": "*", "optional": 3}, 400, "optional"),
        ({"name": "embed", "optional": True, "rows": [99]}, 400, "out of range"),
        ({"name": "embed", "unit": 4}, 400, "needs a part"),
        ({"name": "embed", "part": "0/2", "unit": 0}, 400, "1 or more"),
        ({"name": "embed", "part": "0/2", "unit": -4}, 400, "1 or more"),
    ],
)
def test_a_wrong_entry_is_refused(server, entry, status, words):
    assert words in batch(server, entry).problem(status)
