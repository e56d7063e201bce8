"""Statistics and differences on both sets of kernels, against NumPy and exact arithmetic."""

import math
import random
import socket
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from tests.support.models import Tensor, entry, framed, tensor_url, write, write_model
from tests.support.selections import KERNELS, cast, random_selection, random_tensors
from tests.support.server import Server, wait_until

RNG = np.random.default_rng(0)
NOISE, LARGEST = RNG.normal(size=5003), np.finfo("f8").max
RANDOM = random_tensors(random.Random(5), 200)
RANDOM = {name: each for name, each in RANDOM.items() if each.dtype not in ("C64", "F64")}
HARD = {
    "large mean": 1e15 + NOISE,
    "large mean in F32": (1e6 + NOISE).astype("f4"),
    "last bit": 1 + (NOISE > 0) * 2.0**-52,
    "constant": np.full(5003, 0.1),
    "constant and huge": np.full(9, 1e300),
    "huge": NOISE * 1e300,
    "tiny": NOISE * 1e-300,
    "subnormal": np.round(NOISE * 1000) * 5e-324,
    "extremes": np.array([LARGEST, -LARGEST, 0.0, LARGEST] * 700),
    "rising": np.geomspace(1e-300, 1e300, 5003),
    "spoiled": np.concatenate([[np.nan] * 1500, NOISE, [np.inf, -np.inf, 0.0, -0.0, np.nan]]),
    "cancelling": np.arange(-3000, 3001, dtype="i2"),
}
SIX = Tensor.random("F6_E3M2", (8,))
ODD = {
    "nan": Tensor.of(np.full(3, np.nan, "f2")),
    "complex": Tensor.random("C64", (2,)),
    "six": SIX,
}

BASE = RNG.normal(size=100_003).astype("f4")
MASKED = np.array([3.0, -np.inf, np.nan, 4.0])
# Each row is the tensor here, the one there, the status, max_abs and rel_l2.
PAIRS = {
    "same": (BASE, BASE, "same", 0, 0),
    "widened": (BASE, BASE.astype("f8"), "same", 0, 0),
    "zeros": (np.zeros(2), -np.zeros(2), "same", 0, 0),
    "nan": (MASKED, MASKED.astype("f2"), "same", 0, 0),
    "empty": (np.zeros((0, 2)), np.zeros((0, 2), "i1"), "same", 0, 0),
    "f4": (Tensor("F4", (2,), b"\x72"), np.array([1, 6], "i8"), "same", 0, 0),
    "six": (SIX, SIX, "same", 0, 0),
    "six changed": (SIX, Tensor.random("F6_E3M2", (8,), 1), "changed", None, None),
    "masked": (MASKED, MASKED + np.eye(4)[0], "changed", 1, 0.2),
    "new nan": (np.ones(2), np.array([1, np.nan]), "changed", "NaN", "NaN"),
    "new infinity": (np.ones(2), np.array([1, np.inf]), "changed", "Infinity", "Infinity"),
    "from zero": (np.zeros(2), np.ones(2), "changed", 1, "Infinity"),
    "huge": (NOISE * 2.0**1000, NOISE * 2.0**999, "changed", abs(NOISE).max() * 2.0**999, 0.5),
    "tiny": (NOISE * 2.0**-900, NOISE * 2.0**-901, "changed", abs(NOISE).max() * 2.0**-901, 0.5),
    "opposite": (np.full(9, LARGEST), np.full(9, -LARGEST), "changed", "Infinity", 2),
    "integers": (np.array([2**60], "i8"), np.array([2**60 + 1], "u8"), "changed", 1, 2.0**-60),
    "signs": (np.array([-1], "i8"), np.array([2**64 - 1], "u8"), "changed", 2.0**64, 2.0**64),
    "complex": (np.array([6 + 8j], "c8"), np.array([3 + 4j], "c8"), "changed", 5, 0.5),
    "transposed": (np.ones((2, 3)), np.ones((3, 2)), "reshaped", None, None),
    "a, here": (np.ones(1), None, "only_here", None, None),
    "b, there": (None, np.ones(1), "only_there", None, None),
    "zz, there": (None, np.ones(1), "only_there", None, None),
    "zzz, there": (None, np.ones(1), "only_there", None, None),
}
for label, tuned in [("rounded", cast(BASE, "BF16")), ("last", np.append(BASE[:-1], BASE[0]))]:
    gap = BASE.astype("f8") - tuned.astype("f8")
    ratio = np.linalg.norm(gap) / np.linalg.norm(BASE.astype("f8"))
    PAIRS[label] = (BASE, tuned, "changed", abs(gap).max(), ratio)


def tensors_of(arrays):
    return {k: v if isinstance(v, Tensor) else Tensor.of(v) for k, v in arrays if v is not None}


@pytest.fixture(scope="module", params=KERNELS)
def server(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("statistics")
    write_model(root / "data/m", RANDOM | tensors_of(HARD.items()) | ODD)
    for side, model in enumerate(["here", "org/there"]):
        write_model(root / "data" / model, tensors_of((k, v[side]) for k, v in PAIRS.items()))
    with Server(root / "data", root / "store", *KERNELS[request.param]) as server:
        yield server


def check_plain_figures(found, array):
    """Returns the finite values."""
    values = cast(array, "F64").ravel()
    finite = values[np.isfinite(values)]
    expected = {"count": finite.size, "nan": np.isnan(values).sum(), "inf": np.isinf(values).sum()}
    expected["zeros"] = (finite == 0).sum()
    expected["min"], expected["max"] = (finite.min(), finite.max()) if finite.size else (None, None)
    assert {key: found[key] for key in expected} == expected
    return finite


def test_random_selections_have_numpys_figures(server):
    rng = random.Random(6)
    for name in rng.choices(list(RANDOM), k=600):
        query, array = random_selection(rng, RANDOM[name])
        found = server.json(tensor_url("m", name) + "/stats", **query)
        finite = check_plain_figures(found, array)
        assert found["l2"] == pytest.approx(np.linalg.norm(finite), rel=1e-12, abs=0)
        if not finite.size:
            assert found["mean"] is found["std"] is None
        else:
            slack = 1e-13 * abs(finite).max()
            assert found["mean"] == pytest.approx(finite.mean(), abs=slack)
            assert found["std"] == pytest.approx(finite.std(), abs=slack)
        if finite.size and finite.min() == finite.max() and abs(finite[0]) > 2**40:
            continue  # NumPy refuses to make bins narrower than its numbers' spacing
        counts, edges = np.histogram(finite, 32)
        assert found["histogram"] == {"edges": edges.tolist(), "counts": counts.tolist()}


def exact_root(square):
    return float((Decimal(square.numerator) / square.denominator).sqrt())


@pytest.mark.parametrize("name", HARD)
def test_hard_values_have_the_figures_of_exact_arithmetic(server, name):
    found = server.json(tensor_url("m", name) + "/stats")
    finite = check_plain_figures(found, HARD[name])
    values = [Fraction(value) for value in finite.tolist()]
    mean, squares = sum(values) / len(values), sum(value * value for value in values)
    std, l2 = exact_root(squares / len(values) - mean * mean), exact_root(squares)
    assert found["mean"] == pytest.approx(float(mean), rel=2e-16, abs=1e-14 * std)
    assert found["std"] == pytest.approx(std, rel=1e-13, abs=0)
    assert found["l2"] == ("Infinity" if l2 == math.inf else pytest.approx(l2, rel=1e-13, abs=0))
    edges = found["histogram"]["edges"]
    assert edges == sorted(edges) and edges[0] <= finite.min() and finite.max() <= edges[-1]
    bins = np.searchsorted(edges[1:-1], finite, side="right")
    assert found["histogram"]["counts"] == np.bincount(bins, minlength=32).tolist()


def test_a_models_list_has_each_tensors_figures(server):
    items = server.items("/v1/models/m/stats", limit=37)
    assert [item["name"] for item in items] == sorted(RANDOM | HARD | ODD)
    for item in items:
        name, alone = item.pop("name"), server.get(item.pop("url") + "/stats")
        if name in ("complex", "six"):
            assert set(item.values()) == {None} and "no statistics" in alone.problem(400)
        else:
            assert item == {key: v for key, v in alone.json().items() if key != "histogram"}
    page = server.json("/v1/models/m/stats", match=["large*", "nan"], limit=2)
    last = server.json(page["next"])
    assert (page["total"], last["total"], last["next"]) == (3, 3, None)
    assert [(item["name"], item["nan"]) for item in last["items"]] == [("nan", 3)]


@pytest.mark.parametrize("limit", [1, 5, 1000])
def test_a_diff_compares_values(server, limit):
    items = server.items("/v1/models/here/diff?with=org/there", limit=limit)
    assert [item["name"] for item in items] == sorted(PAIRS)
    for item in items:
        for key, value in zip(
            ["status", "max_abs", "rel_l2"], PAIRS[item["name"]][2:], strict=True
        ):
            close = pytest.approx(value, rel=1e-12, abs=0) if isinstance(value, float) else value
            assert item[key] == close, item
        assert server.request("HEAD", item["url"]).status == 200


def test_a_diff_takes_patterns_and_needs_another_model(server):
    page = server.json("/v1/models/org/there/diff?with=here", match="*here", limit=1)
    assert (page["total"], page["items"][0]["status"]) == (4, "only_there")
    assert "with=" in server.get("/v1/models/here/diff").problem(400)
    assert '"absent"' in server.get("/v1/models/here/diff?with=absent").problem(404)
    foreign = page["next"].replace("diff?with=here&", "stats?")
    assert "another list" in server.get(foreign).problem(400)


def test_pages_never_mix_two_versions(serve, data):
    for model in "ab":
        write_model(data / model, tensors_of([("x", np.ones(1)), ("y", np.ones(1))]))
    server = serve()
    page = server.json("/v1/models/a/diff?with=b", limit=1)
    write_model(data / "b", tensors_of([("y", np.zeros(2))]))
    server.ingest("b")
    assert "start again" in server.get(page["next"]).problem(409)


@pytest.mark.parametrize("route", ["tensors/w/stats", "stats", "diff?with=m"])
def test_long_work_holds_up_nobody_and_stops_when_its_client_leaves(serve, data, route):
    size = 2**41  # of holes, which take many minutes to read
    path = write(data / "m.safetensors", framed({"w": entry("U8", [size], 0, size)}))
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size + size)
    server = serve()

    def bytes_read():
        return int(Path(f"/proc/{server.process.pid}/io").read_text().split()[1])

    before = bytes_read()
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(f"GET /v1/models/m/{route} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        wait_until(lambda: bytes_read() > before + 2**24, "the work to begin")
        assert server.read(tensor_url("m", "w"), slice="-3:") == bytes(3)
        client.shutdown(socket.SHUT_WR)
        client.settimeout(60)
        assert client.recv(12) == b"HTTP/1.1 503"
