"""Writes safetensors files and indexes, valid or not, and checks replies against NumPy."""

import json
import math
import struct
from dataclasses import dataclass
from urllib.parse import quote

import ml_dtypes
import numpy as np
import safetensors

# The dtypes of a byte or more.
NUMPY_DTYPES = {
    "BOOL": np.bool_,
    "U8": np.uint8,
    "I8": np.int8,
    "U16": np.uint16,
    "I16": np.int16,
    "U32": np.uint32,
    "I32": np.int32,
    "U64": np.uint64,
    "I64": np.int64,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F32": np.float32,
    "F64": np.float64,
    "C64": np.complex64,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
}
BITS = {name: 8 * np.dtype(dtype).itemsize for name, dtype in NUMPY_DTYPES.items()}
BITS |= {"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6}


@dataclass
class Tensor:
    dtype: str
    shape: tuple
    data: bytes

    @classmethod
    def random(cls, dtype, shape, seed=0):
        size = math.prod(shape) * BITS[dtype] // 8
        values = np.random.default_rng(seed).integers(0, 2 if dtype == "BOOL" else 256, size)
        return cls(dtype, tuple(shape), values.astype(np.uint8).tobytes())

    @classmethod
    def of(cls, array):
        """F4 is packed two to a byte, low half first."""
        if array.dtype == ml_dtypes.float4_e2m1fn:
            codes = array.ravel().view(np.uint8)
            return cls("F4", array.shape, (codes[::2] | codes[1::2] << 4).tobytes())
        (name,) = (name for name, dtype in NUMPY_DTYPES.items() if array.dtype == dtype)
        return cls(name, array.shape, array.tobytes())

    def array(self):
        if self.dtype != "F4":
            return np.frombuffer(self.data, NUMPY_DTYPES[self.dtype]).reshape(self.shape)
        packed = np.frombuffer(self.data, np.uint8)
        codes = np.stack([packed & 15, packed >> 4], axis=1)
        return codes.view(ml_dtypes.float4_e2m1fn).reshape(self.shape)


def entry(dtype, shape, start, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def framed(header, data=b""):
    """A file of this header, a dict or its text, without padding and without any check."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def safetensors_bytes(tensors, **extra):
    """The data is in the order of `tensors`. `extra` goes in the header, as for __metadata__."""
    header, offset = dict(extra), 0
    for name, tensor in tensors.items():
        header[name] = entry(tensor.dtype, tensor.shape, offset, offset + len(tensor.data))
        offset += len(tensor.data)
    return framed(header, b"".join(tensor.data for tensor in tensors.values()))


def write(path, content):
    """Takes bytes, or anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def write_model(folder, tensors, **extra):
    return write(folder / "model.safetensors", safetensors_bytes(tensors, **extra))


def write_sharded(folder, shards, index="model.safetensors.index.json", **extra):
    """`shards` maps each file's name to its tensors. `extra` goes in the index."""
    for file, tensors in shards.items():
        write(folder / file, safetensors_bytes(tensors))
    weight_map = {name: file for file, tensors in shards.items() for name in tensors}
    return write(folder / index, {"weight_map": weight_map, **extra})


def tensor_url(model, name):
    return f"/v1/models/{model}/tensors/{quote(name, safe='')}"


def tensor_of(reply):
    """The tensor in a raw reply."""
    assert reply.status == 200, reply.body[:500]
    shape = reply.headers["Tensor-Shape"]
    dims = () if shape == "scalar" else tuple(int(dim) for dim in shape.split(","))
    return Tensor(reply.headers["Tensor-Dtype"], dims, reply.body)


def parsed(file):
    """The tensors of a file as the safetensors package reads them."""
    return {
        name: Tensor(found["dtype"], tuple(found["shape"]), bytes(found["data"]))
        for name, found in safetensors.deserialize(file)
    }


def random_index(rng, shape):
    """A basic index for this shape, from a random.Random, and the `slice=` that says the same."""

    def term(size):
        def bound():
            return rng.choice([None, rng.randint(-size - 2, size + 2), rng.randint(0, size)])

        if size and rng.random() < 0.2:
            return rng.randrange(-size, size)
        return slice(bound(), bound(), rng.choice([None, None, 1, -1, 2, -2, 7, -size - 1]))

    def text(term):
        if not isinstance(term, slice):
            return "..." if term is ... else str(term)
        return ":".join("" if n is None else str(n) for n in (term.start, term.stop, term.step))

    terms = [term(size) for size in shape]
    cut = rng.randint(0, len(terms))
    if rng.random() < 0.3:
        terms[cut : rng.randint(cut, len(terms))] = [...]
    elif rng.random() < 0.3:
        del terms[cut:]
    return tuple(terms), ",".join(map(text, terms))


def random_selection(rng, array):
    """The query of a selection of any kind, from a random.Random, and what it gives of `array`."""
    query, axis = {}, rng.randrange(array.ndim)
    size, kind = array.shape[axis], rng.random()
    if kind < 0.25:
        rows = [rng.randrange(-size, size) for _ in range(rng.randint(1, 6))]
        query, array = {"rows": ",".join(map(str, rows)), "axis": axis}, array.take(rows, axis)
    elif kind < 0.5:
        part = rng.randrange(parts := rng.randint(1, 5))
        query = {"part": f"{part}/{parts}", "axis": axis, "uneven": "true"}
        array = np.array_split(array, parts, axis)[part]
    if rng.random() < 0.7:
        index, query["slice"] = random_index(rng, array.shape)
        array = np.asarray(array[index])
        query["slice"] = query["slice"] or "..."
    return query, array


def assert_serves_values(servers, url, values, rng, rounds=25, **fixed):
    """Random selections, casts and ranges of them have the bits of the float32 `values`, but for
    those of a NaN. All the servers send the same bytes."""
    for number in range(rounds):
        query, selected = random_selection(rng, values) if number else ({}, values)
        dtype = rng.choice(["F32", "F32", "BF16", "F16", "F64"]) if number else "F32"
        query |= {"dtype": dtype, **fixed}
        with np.errstate(all="ignore"):
            expected = selected.astype(NUMPY_DTYPES[dtype])
        first, *others = (tensor_of(server.get(url, **query)) for server in servers)
        assert all(other == first for other in others), query
        assert (first.dtype, first.shape) == (dtype, expected.shape), query
        is_number = ~np.isnan(selected)
        assert np.array_equal(np.isnan(first.array()), ~is_number), query
        assert first.array()[is_number].tobytes() == expected[is_number].tobytes(), query
        if first.data:
            low, high = sorted(rng.randrange(len(first.data)) for _ in range(2))
            part = servers[0].get(url, {"Range": f"bytes={low}-{high}"}, **query)
            assert part.body == first.data[low : high + 1], query
