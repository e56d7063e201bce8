"""A store of each released format still opens whole."""

import tarfile

import pytest
import xxhash

from tests.support.con import read_con
from tests.support.ingest import by_path, names
from tests.support.server import ROOT
from tests.support.store import assert_verifies
from tests.support.xyz import assert_serves_as_ase_reads

ARCHIVES = sorted((ROOT / "tests/stores").glob("format-*.tar.gz"))


def test_there_is_a_store_of_every_format_before_todays(serve):
    newest = int((serve().store / "format").read_text().split()[3])
    assert {path.name for path in ARCHIVES} >= {f"format-{n}.tar.gz" for n in range(1, newest)}


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_an_old_store_gives_back_all_that_went_in(serve, tmp_path, archive):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path / "old")
    sources = tmp_path / "old/data"
    server = serve("--no-scan", store="old/store")
    assert_verifies(server.store)

    texts = {p: p.read_bytes() for p in sources.glob("*.[cx]*") if p.name != "bad.con"}
    assert names(server) == sorted(path.stem for path in texts)
    for path, text in texts.items():
        assert server.read(f"/v1/trajectories/{path.stem}/file") == text
        if path.suffix == ".xyz":
            assert_serves_as_ase_reads(server, path.stem, text)
        for frame in read_con(text) if path.suffix == ".con" else []:
            served = server.json(f"/v1/frames/{xxhash.xxh3_128_hexdigest(frame.text)}")
            assert served["positions"] == frame.positions
            assert served["forces"] == frame.sections["forces"]
    low = [frame.metadata["energy"] < -15 for frame in read_con(texts[sources / "two_groups.con"])]
    assert server.json("/v1/trajectories/two_groups/frames", where="energy<-15")["total"] == sum(
        low
    )

    assert names(server, "models") == ["m", "uploaded"]
    assert server.items("/v1/models/m/tensors")[0]["shape"] == [6]
    weights = (sources / "m.safetensors").read_bytes()[-24:]
    assert server.read("/v1/models/uploaded/tensors/w") == weights
    assert server.read("/v1/caches/val/7") == b"sample" * 50
    assert by_path(server.json("/v1/jobs/1"))["bad.con"]["line"] == 3
    assert server.upload("again", texts[sources / "two_groups.con"])["groups_new"] == 0
