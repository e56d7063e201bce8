"""Casts and columns against plain reads, scattered rows against nginx, statistics against NumPy."""

import math
import random
import time
from contextlib import ExitStack
from functools import partial
from statistics import median

import ml_dtypes
import numpy as np
from safetensors.numpy import load_file, save_file

from tests.bench.inputs import fresh_server, kept, random_model
from tests.bench.peers.nginx import nginx
from tests.bench.report import Row, interleave, require
from tests.bench.wrk import Load

# The BF16 matrices of a model of 8 billion parameters, and a small model's F32 embeddings.
SHAPES = {"attention": (4096, 4096), "down": (4096, 14336), "embedding": (32768, 768)}
COPIES, ROWS, ROW_LISTS = 2, 1024, 16


def generate(folder):
    rng, tensors = np.random.default_rng(0), {}
    for kind, shape in SHAPES.items():
        dtype = np.float32 if kind == "embedding" else ml_dtypes.bfloat16
        for n in range(COPIES):
            tensors[f"{kind}.{n}"] = (0.02 * rng.standard_normal(shape, np.float32)).astype(dtype)
    save_file(tensors, folder / "weights.safetensors")


def url_of(name):
    return f"/v1/models/weights/tensors/{name}"


def delivery(server, arrays, queries, settings):
    """Checks the replies to `queries`, and returns a function that measures their MB/s."""
    cases = [(name, query) for name in arrays for query in queries]
    load = Load(server.port, [(f"{url_of(name)}?{query}", "") for name, query in cases])
    for (name, query), body in zip(cases, load.bodies(), strict=True):
        require(body == queries[query](arrays[name]).tobytes(), f"{name}?{query} is wrong")
    return lambda: load.bytes_rate(1, settings.seconds) / 1e6


def against_plain_reads(label, server, arrays, queries, target, settings):
    sides = {"ours": queries, "plain": {"": lambda array: array}}
    runs = {side: delivery(server, arrays, each, settings) for side, each in sides.items()}
    rates = interleave(runs, settings.repeats)
    return Row(label, "MB/s", rates["ours"], "a plain read", rates["plain"], at_least=target)


def scattered_rows(server, data, settings):
    rng, (count, columns) = random.Random(0), SHAPES["embedding"]
    tensors = server.items("/v1/models/weights/tensors", match="embedding.*")
    gathers, ranges, size = [], [], 4 * columns
    for tensor in rng.choices(tensors, k=ROW_LISTS):
        rows = rng.choices(range(count), k=ROWS)
        gathers.append((f"{tensor['url']}?rows={','.join(map(str, rows))}", ""))
        starts = (tensor["start"] + row * size for row in rows)
        ranges += [("/weights.safetensors", f"bytes={at}-{at + size - 1}") for at in starts]
    with ExitStack() as stack:
        loads = {"slabd": Load(server.port, gathers)}
        for setting in ("on", "off"):
            port = stack.enter_context(nginx(data, sendfile=setting == "on", reply_bytes=size))
            loads[f"nginx, sendfile {setting}"] = Load(port, ranges)
        bodies = {b"".join(load.bodies()) for load in loads.values()}
        require(len(bodies) == 1, "slabd and nginx differ on scattered rows")
        runs = {name: partial(load.rate, 1, settings.seconds) for name, load in loads.items()}
        rates = interleave(runs, settings.repeats)
    ours = [rate * ROWS for rate in rates.pop("slabd")]
    best = max(rates, key=lambda name: median(rates[name]))
    return Row("1,024 scattered rows", "rows/s", ours, best, rates[best], at_least=10)


def numpy_figures(array, histogram):
    """Starts from an array in memory, and stays in F32, where NumPy is fastest."""
    values = array.astype(np.float32, copy=False).ravel()
    finite, nan = np.isfinite(values), 0
    if not finite.all():
        nan, values = np.count_nonzero(np.isnan(values)), values[finite]
    mean = values.mean()
    figures = {"count": values.size, "nan": nan, "inf": array.size - values.size - nan}
    figures |= {"zeros": np.count_nonzero(values == 0), "min": values.min(), "max": values.max()}
    figures |= {"mean": mean, "std": values.std(mean=mean)}
    figures["l2"] = math.sqrt(values.size * (figures["std"] ** 2 + mean**2))
    if histogram:
        figures["counts"] = np.histogram(values, 32, (figures["min"], figures["max"]))[0]
    return figures


def milliseconds(work):
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def statistics(label, server, name, array, histogram, settings):
    def ours():
        if histogram:
            return server.json(f"{url_of(name)}/stats")
        return server.json("/v1/models/weights/stats", match=name)["items"][0]

    theirs, found = partial(numpy_figures, array, histogram), ours()
    for key, value in theirs().items():
        if key == "counts":
            same = abs(found["histogram"][key] - value).sum() <= 1e-4 * array.size
        else:
            same = math.isclose(found[key], value, rel_tol=1e-4, abs_tol=1e-8)
        require(same, f"slabd and NumPy differ on the {key} of {name}")
    runs = {"ours": partial(milliseconds, ours), "theirs": partial(milliseconds, theirs)}
    times = interleave(runs, settings.repeats)
    return Row(label, "ms", times["ours"], "NumPy, in memory", times["theirs"], at_most=0.5)


def one_rank(settings):
    """One quarter of more rows than the server keeps mapped, so no mapping is used twice."""
    data = random_model(20, 4096, 2048)
    arrays = load_file(data / "weights.safetensors")
    quarter = {"part=1/4&axis=1": lambda array: np.hsplit(array, 4)[1]}
    with fresh_server(data) as server:
        return against_plain_reads(
            "a quarter, one rank alone", server, arrays, quarter, 0.6, settings
        )


def measure(settings):
    data = kept("model-selections", generate)
    weights = load_file(data / "weights.safetensors")
    kinds = {kind: {k: v for k, v in weights.items() if k.startswith(kind)} for kind in SHAPES}
    widen = {"dtype=F32": lambda array: array.astype(np.float32)}
    quarters = {f"part={n}/4&axis=1": lambda a, n=n: np.hsplit(a, 4)[n] for n in range(4)}
    with fresh_server(data) as server:
        yield against_plain_reads("BF16 to F32", server, kinds["attention"], widen, 0.7, settings)
        for kind, arrays in kinds.items():
            label = f"a quarter of {SHAPES[kind][1]:,} columns"
            yield against_plain_reads(label, server, arrays, quarters, 0.6, settings)
        yield one_rank(settings)
        yield scattered_rows(server, data, settings)
        for dtype, name in [("BF16", "attention.0"), ("F32", "embedding.0")]:
            for histogram in (False, True):
                label = f"{dtype} statistics" + ", histogram" * histogram
                yield statistics(label, server, name, weights[name], histogram, settings)
