"""PyTorch files that are damaged, hostile, very old, very large or another program's."""

import gzip
import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import pytest

from tests.support.ingest import by_path, fill, names, tiny_model
from tests.support.models import Tensor, tensor_of, tensor_url, write
from tests.support.server import Server
from tests.support.torch_pickles import (
    SIX_FLOATS,
    call,
    legacy_file,
    mapping,
    pickled,
    plain,
    tensor,
    write_byte_tensors,
    zip_file,
)

W = Tensor.of(np.arange(6, dtype="f4").reshape(2, 3))
STATE = mapping({"w": tensor()})
ZIP, LEGACY = zip_file(STATE), legacy_file(STATE)


def doubled(opcodes, times):
    """A list that holds the one before it twice, so there are 2**times ways to the first."""
    return opcodes + b"q\0" + b"0](h\0h\0eq\0" * times


def tarred():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("sys_info"))
    return file.getvalue()


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, b"numbers")
    return file.getvalue()


def claiming_entries(count):
    record = b"PK\6\6" + struct.pack("<QHHIIQQQQ", 44, 45, 45, 0, 0, count, count, 0, 0)
    locator = b"PK\6\7" + struct.pack("<IQI", 0, len(ZIP) - 22, 1)
    return ZIP[:-22] + record + locator + ZIP[-22:]


def with_w(**changes):
    return zip_file(mapping({"w": tensor(**changes)}))


GOOD = {
    "zip": ZIP,
    "legacy": LEGACY,
    "python_2": legacy_file(call("collections", "OrderedDict", b"]](U\1w" + tensor() + b"ea")),
    "cycle": zip_file(b"}q\0(" + plain("w") + tensor() + plain("self") + b"h\0u"),
    "shared_lists": zip_file(mapping({"w": tensor(), "lists": doubled(b"]", 100)})),
    "hidden": zip_file(mapping({"w": tensor(), "other": call("mine", "Holder", tensor())})),
}
BAD = {
    "empty": (b"", "empty"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git-lfs pointer"),
    "page": (b"<!DOCTYPE html><html>", "HTML page"),
    "gzip": (gzip.compress(ZIP), "decompress it"),
    "tar": (tarred(), "tar archive"),
    "safetensors": (tiny_model(), "suffix .safetensors"),
    "cut_zip": (ZIP[:-30], "cut short"),
    "cut_zip_early": (ZIP[:20], "cut short"),
    "cut_pickle": (LEGACY[:90], "cut short"),
    "cut_data": (LEGACY[:-1], f"the file has {len(LEGACY) - 1}; was the download cut short"),
    "first_bytes": (b"XX" + ZIP[2:], "does not start as"),
    "flipped_bit": (ZIP.replace(b"K\x02K\x03", b"K\x01K\x03"), "CRC error"),
    "deflated": (zip_file(STATE, method=zipfile.ZIP_DEFLATED), '"archive/data/0" is compressed'),
    "entries": (claiming_entries(1 << 30), "claims 1073741824 entries"),
    "byte_order": (zip_file(STATE, byteorder="middle"), "byte order"),
    "short_storage": (zip_file(STATE, SIX_FLOATS[:-1]), "23 bytes, but the pickle needs 24"),
    "lost_storage": (with_w(key="1"), 'lacks "archive/data/1"'),
    "storage_type": (with_w(kind="OddStorage"), "unknown type"),
    "count": (legacy_file(STATE, elements=5), "5 elements, but the pickle needs 6"),
    "keys": (legacy_file(STATE, keys=["1"]), "list of storages"),
    "two_sizes": (zip_file(mapping({"a": tensor(), "b": tensor(elements=7)})), "two sizes"),
    "offset": (with_w(offset=1), 'tensor "w": it reaches past the 24 bytes'),
    "overflow": (with_w(shape=(5,), strides=(1 << 62,)), "reaches past"),
    "negative": (with_w(strides=(-3, 1)), "strides"),
    "rank": (with_w(shape=(1,) * 65, strides=(1,) * 65), "at most 64"),
    "elements": (with_w(shape=(1 << 40,) * 2, strides=(0, 0)), "too many elements"),
    "twice": (zip_file(mapping({"a.w": tensor(), "a": STATE})), '"a.w" twice'),
    "reserved": (zip_file(mapping({"__metadata__": tensor()})), "safetensors reserves"),
    "only_hidden": (zip_file(call("mine", "Holder", tensor())), "state_dict()"),
    "opcode": (zip_file(b"\x82\1"), "byte 2 of the pickle: opcode 0x82"),
    "stack": (zip_file(b"R"), "lacks its values"),
    "memo": (zip_file(b"Nr\xff\xff\xff\xff"), "far past"),
    "nesting": (zip_file(b"N" + b"\x85" * 100_000), "levels of nesting"),
    "names": (zip_file(mapping({"n" * 10**6: doubled(tensor(), 60)})), "bytes of tensors' names"),
    "ways": (zip_file(doubled(b"(" + tensor() + b"Nq\1" + b"h\1" * 10**5 + b"t", 60)), "ways"),
    "memory": (zip_file(b"N" * 10**7, method=zipfile.ZIP_DEFLATED), "512 MiB"),
}
FOREIGN = {
    "site.pth": b"/opt/torch/lib\nimport hooks\n",
    "jax.ckpt": pickle.dumps({"w": np.zeros(100)}),
    "keras.ckpt": b"\x89HDF\r\n\x1a\n" + bytes(range(100)),
    "arrays.ckpt": zipped("w.npy"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("pickles")
    fill(root / "data", {f"{name}.pt": content for name, content in GOOD.items()})
    fill(root / "data", {f"bad/{name}.ckpt": content for name, (content, _) in BAD.items()})
    fill(root / "data", FOREIGN | {"training_args.bin": ZIP})
    with Server(root / "data", root / "store") as server:
        server.job = server.json("/v1/jobs/1")
        yield server


def test_odd_files_are_read_and_bad_ones_refused_with_their_cause(server):
    files = by_path(server.job)
    assert sorted(names(server, "models")) == sorted(f"{name}.pt" for name in GOOD)
    for name in GOOD:
        assert [item["name"] for item in server.items(f"/v1/models/{name}.pt/tensors")] == ["w"]
        assert tensor_of(server.get(tensor_url(f"{name}.pt", "w"))) == W
        assert bool(files[f"{name}.pt"]["warnings"]) == (name == "hidden")
    for name, (_, cause) in BAD.items():
        assert cause in files[f"bad/{name}.ckpt"]["error"], name
    assert not files.keys() & FOREIGN.keys()
    assert server.job["skipped"] == {".bin": 1, ".ckpt": 3, ".pth": 1}


def test_a_pickle_that_would_run_a_command_runs_nothing(data, serve, tmp_path):
    witness = tmp_path / "witness"
    command = call("os", "system", plain(f"touch {witness}"))
    pickle.loads(pickled(command))
    witness.unlink()  # so Python does run it

    state = mapping({"w": tensor(), "payload": command})
    fill(data, {"zip.pt": zip_file(state), "legacy.pt": legacy_file(state)})
    fill(data, {"bare.pt": pickled(command)})
    server = serve()
    for model in ("zip.pt", "legacy.pt"):
        assert tensor_of(server.get(tensor_url(model, "w"))) == W
    assert "torch.save did not write" in by_path(server.json("/v1/jobs/1"))["bare.pt"]["error"]
    assert not witness.exists()


def test_an_upload_or_a_named_file_is_known_by_its_bytes(data, serve):
    server = serve()
    write(data / "weights.bin", LEGACY)
    server.ingest("weights.bin")
    server.upload("zip", ZIP)
    server.upload("legacy", LEGACY)
    for model in ("weights.bin", "zip", "legacy"):
        assert tensor_of(server.get(tensor_url(model, "w"))) == W


def test_a_scan_takes_them_only_if_the_formats_say_so(data, serve):
    fill(data, {"last.pt": ZIP, "net.safetensors": tiny_model()})
    with serve("--formats", "safetensors") as server:
        assert names(server, "models") == ["net"]
        assert server.json("/v1/jobs/1")["skipped"] == {".pt": 1}
    assert names(serve("--formats", "safetensors,pytorch"), "models") == ["last.pt", "net"]


def test_storages_past_4_gib_are_found(data, serve):
    write_byte_tensors(data / "large.pt", [5 << 30, 5 << 30, 3])
    server = serve()
    for number in range(3):
        assert server.read(tensor_url("large.pt", f"t{number}"), slice="-2:") == bytes(
            [0, number + 1]
        )
