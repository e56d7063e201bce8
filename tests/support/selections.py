"""Random selections with NumPy's result for each, and casts that round only once."""

import ml_dtypes
import numpy as np

from tests.support.models import BITS, NUMPY_DTYPES, Tensor, random_index

TARGETS = ["F64", "F32", "F16", "BF16"]
REAL = [name for name in BITS if name != "C64" and not name.startswith("F6")]
KERNELS = {"best": [], "portable": ["--portable-kernels"]}


def cast(array, target):
    with np.errstate(all="ignore"):
        if array.dtype.itemsize == 1:  # exact, and ml_dtypes lacks some direct casts
            array = array.astype(np.float32)
        return array.astype(NUMPY_DTYPES[target])


def assert_same_values(found, expected, context=None):
    """Bit for bit, but any NaN stands for another. Takes a Tensor and an array."""
    wanted = Tensor.of(expected)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), context
    if found.data != wanted.data:
        assert found.dtype in TARGETS, context
        with np.errstate(invalid="ignore"):
            nan = np.isnan(expected)
            assert np.array_equal(np.isnan(found.array()), nan), context
        bits = f"u{expected.dtype.itemsize}"
        np.testing.assert_array_equal(
            found.array()[~nan].view(bits), expected[~nan].view(bits), str(context)
        )


def random_shape(rng):
    """Always of an even number of elements or of rank 0, and now and then past a reply's window."""
    if rng.random() < 0.04:
        return rng.choice([(300, 500), (4, 40000), (30, 6, 700), (70000,)])
    shape = [rng.choice([0, *range(1, 13), *range(1, 13)]) for _ in range(rng.randint(0, 4))]
    return (*shape[:-1], 2 * shape[-1]) if shape else ()


def random_part(rng, array, axis):
    size = array.shape[axis]
    cuts = sorted(rng.randint(0, size) for _ in range(rng.choice([0, 0, 1, 2])))
    sections = np.split(array, cuts, axis)
    sizes = [section.shape[axis] for section in sections]
    parts = rng.choice([1, 2, 2, 3, 4, 7])
    part = rng.randrange(parts)
    query = {"part": f"{part}/{parts}"}
    if cuts:
        query["sections"] = ",".join(map(str, sizes))
    if any(size % parts for size in sizes):
        query["uneven"] = "true"
    pieces = [np.array_split(section, parts, axis)[part] for section in sections]
    return query, np.concatenate(pieces, axis)


def random_rows(rng, array, axis):
    size = array.shape[axis]
    rows = [rng.randrange(-size, size) for _ in range(rng.randint(0, 20) if size else 0)]
    return {"rows": ",".join(map(str, rows))}, array.take(np.array(rows, int), axis)


def random_selection(rng, tensor):
    """A query, and the array that it selects."""
    query, array = {}, tensor.array()
    if array.ndim and rng.random() < 0.7:
        axis = rng.randrange(-array.ndim, array.ndim)
        query, array = rng.choice([random_rows, random_part])(rng, array, axis)
        if axis:
            query["axis"] = axis
    if rng.random() < 0.6:
        index, query["slice"] = random_index(rng, array.shape)
        array = np.asarray(array[index])
    splits_a_byte = array.dtype == ml_dtypes.float4_e2m1fn and array.size % 2
    if splits_a_byte or (tensor.dtype in REAL and rng.random() < 0.5):
        query["dtype"] = rng.choice(TARGETS)
        array = cast(array, query["dtype"])
    return query, array


def random_tensors(rng, count):
    dtypes = [*REAL, "C64"]
    tensors = {}
    for number in range(count):
        dtype, shape = dtypes[number % len(dtypes)], random_shape(rng)
        tensors[f"t{number}"] = Tensor.random(dtype, shape or (2,) * (dtype == "F4"), number)
    return tensors
