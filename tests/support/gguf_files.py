"""Writes GGUF files: valid ones with the gguf package, and any others by hand."""

import struct

import gguf
import numpy as np


def random_blocks(kind, shape, seed=0):
    """Any bits, as rows of bytes, so scales that are subnormal, infinite or NaN too."""
    shape = gguf.quant_shape_to_byte_shape(shape, gguf.GGMLQuantizationType[kind])
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def dequantised(kind, blocks):
    with np.errstate(all="ignore"):
        return gguf.dequantize(blocks, gguf.GGMLQuantizationType[kind])


def write_gguf(path, tensors, add_keys=None, **splitting):
    """`tensors` maps each name to an array, or to a type's name and its blocks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, "llama", **splitting)
    if add_keys:
        add_keys(writer)
    for name, tensor in tensors.items():
        if isinstance(tensor, tuple):
            writer.add_tensor(name, tensor[1], raw_dtype=gguf.GGMLQuantizationType[tensor[0]])
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def string(text):
    return struct.pack("<Q", len(text)) + text


def key(name, kind, value):
    return string(name) + struct.pack("<I", kind) + value


def info(name, dims, kind=0, offset=0):
    """`dims` are in the file's order."""
    return string(name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, kind, offset)


def gguf_bytes(infos=(), keys=(), data=bytes(64), version=3):
    header = b"GGUF" + struct.pack("<IQQ", version, len(infos), len(keys))
    header += b"".join([*keys, *infos])
    return header + bytes(-len(header) % 32) + data
