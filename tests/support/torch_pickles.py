"""Writes PyTorch files opcode by opcode, valid or not, without torch."""

import io
import os
import pickle
import struct
import zipfile


def plain(value):
    """The opcodes that make a value of Python's own types."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file, 2)
    pickler.fast = True  # no memo
    pickler.dump(value)
    return file.getvalue()[2:-1]


def call(module, name, *arguments):
    return f"c{module}\n{name}\n(".encode() + b"".join(arguments) + b"tR"


def tensor(shape=(2, 3), strides=(3, 1), offset=0, key="0", elements=6, kind="FloatStorage"):
    storage = b"(" + plain("storage") + f"ctorch\n{kind}\n".encode()
    storage += plain(key) + plain("cpu") + plain(elements) + b"tQ"
    rest = map(plain, (offset, shape, strides, False, {}))
    return call("torch._utils", "_rebuild_tensor_v2", storage, *rest)


def mapping(items):
    return b"}(" + b"".join(plain(key) + value for key, value in items.items()) + b"u"


def pickled(opcodes):
    return b"\x80\x02" + opcodes + b"."


SIX_FLOATS = struct.pack("<6f", *range(6))


def zip_file(opcodes, data=SIX_FLOATS, method=zipfile.ZIP_STORED, **entries):
    file = io.BytesIO()
    entries = {"data.pkl": pickled(opcodes), "data/0": data, "version": "3\n"} | entries
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(f"archive/{name}", content)
    return file.getvalue()


def legacy_file(opcodes, data=SIX_FLOATS, keys=("0",), elements=6):
    start = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]
    pickles = [*map(plain, start), opcodes, plain(list(keys))]
    return b"".join(map(pickled, pickles)) + struct.pack("<Q", elements) + data


def write_sparse_zip(path, opcodes, sizes):
    """Storage N has sizes[N] bytes: a hole, and then N + 1 in its last. It has no CRC."""
    with open(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", pickled(opcodes))
        for number, size in enumerate(sizes):
            entry = zipfile.ZipInfo(f"archive/data/{number}")
            entry.file_size = entry.compress_size = size
            entry.header_offset, entry.CRC = file.tell(), 0
            file.write(entry.FileHeader(zip64=True))
            file.seek(size - 1, os.SEEK_CUR)
            file.write(bytes([number + 1]))
            archive.filelist.append(entry)
        archive.start_dir = file.tell()


def write_byte_tensors(path, sizes):
    """Tensor tN is all of storage N, as bytes."""
    tensors = {
        f"t{n}": tensor((size,), (1,), key=str(n), elements=size, kind="ByteStorage")
        for n, size in enumerate(sizes)
    }
    write_sparse_zip(path, mapping(tensors), sizes)
