"""Which kinds of file a scan takes, what it calls them, and what it says of the rest."""

import bz2
import gzip
import io
import lzma
import sqlite3
import tarfile
from contextlib import closing

import numpy as np

from tests.support.imports import labelled, write_kind
from tests.support.ingest import by_path, fill, names, run_worker, worker_job
from tests.support.server import ROOT

XYZ = b"1\n\nH 0 0 0\n"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def write(kind, folder):
    return write_kind(kind, folder, [labelled(np.random.default_rng(0), [1, 8])])


def test_new_kinds_keep_their_suffix_and_take_no_name_from_older_ones(data, serve):
    dump = write("lammps-dump", data).read_bytes()
    files = {
        "run.xyz": XYZ,
        "a.xyz.bz2": bz2.compress(XYZ),
        "a.xyz.gz": gzip.compress(XYZ),
        "b.xyz.xz": lzma.compress(XYZ),
        "c.LAMMPSTRJ.xz": lzma.compress(dump),
        "OUTCAR.xyz": XYZ,
        "xyz.dump": XYZ,
        "dump.water": dump,
    }
    fill(data, files)
    server = serve()
    job = server.json(server.items("/v1/jobs")[0]["url"])
    assert {path: file["name"] for path, file in by_path(job).items()} == {
        "run.dump": "run.dump",
        "run.xyz": "run",
        "a.xyz.bz2": "a.xyz.bz2",
        "a.xyz.gz": "a",
        "b.xyz.xz": "b",
        "c.LAMMPSTRJ.xz": "c.LAMMPSTRJ",
        "OUTCAR.xyz": "OUTCAR",
        "xyz.dump": "xyz.dump",
    }
    assert server.json("/v1/trajectories/xyz.dump")["imported_from"] is None
    fill(data, {"wrong.xyz": dump})
    assert "LAMMPS dump" in by_path(server.ingest("."))["wrong.xyz"]["error"]
    assert server.ingest("dump.water", "wrong.xyz")["counts"]["ingested"] == 2
    assert server.json("/v1/trajectories/dump.water")["imported_from"] == "lammps-dump"


def test_what_is_skipped_is_counted_and_what_is_broken_fails_by_name(data, serve):
    with closing(sqlite3.connect(data / "optuna.db")) as sql:
        sql.execute("CREATE TABLE trials (id)")
    array = io.BytesIO()
    np.save(array, np.zeros((2, 6)))
    skipped = {"a.h5": b"", "b.h5": b"", "c.h5.gz": b"", "INCAR": b"", "log.123456": b""}
    foreign = {"Thumbs.db": b"\xd0\xcf\x11\xe0" * 9, "pg.dump": b"PGDMP\1\2"}
    broken = {"lfs.db": POINTER, "page.dump": b"<!DOCTYPE html>\n", "amber.traj": b"CDF\2\0\0\0"}
    fill(data, skipped | foreign | broken | {"water/set.000/coord.npy": array.getvalue()})
    server = serve()
    job = server.json(server.items("/v1/jobs")[0]["url"])
    assert job["skipped"] == {"": 1, ".db": 2, ".dump": 1, ".h5": 2, ".h5.gz": 1, "*": 1}
    files = by_path(job)
    for path, cause in zip(broken, ["git lfs pull", "HTML", "NetCDF"], strict=True):
        assert cause in files[path]["error"]
    assert "DeePMD" in files["water/set.000/coord.npy"]["warnings"][0]
    line = "skipped: 1 without a suffix, 2 .db, 1 .dump, 2 .h5, 1 .h5.gz, 1 of other kinds\n"
    server.stop()
    assert line in server.log()
    again = serve()
    assert line in again.log() and len(again.items("/v1/jobs")) == 1
    assert again.json("/v1/jobs")["skipped_by_scan"] == job["skipped"]


def test_a_scan_takes_one_of_the_two_files_of_a_vasp_run(data, serve):
    write("vasp-outcar", data / "early")
    server = serve()
    for kind, folder in [("vasp-xml", "early"), ("vasp-outcar", "both"), ("vasp-xml", "both")]:
        write(kind, data / folder)
    assert server.ingest(".")["skipped"] == {".xml": 1, "OUTCAR": 1}
    assert names(server) == ["both/vasprun.xml", "early/OUTCAR"]
    assert server.ingest("both/OUTCAR")["counts"]["ingested"] == 1
    assert server.ingest("both")["counts"]["unchanged"] == 2


def test_a_migrated_store_takes_no_new_kind_until_it_is_told_to(data, serve, tmp_path):
    with tarfile.open(ROOT / "tests/stores/format-1.tar.gz") as archive:
        archive.extractall(tmp_path / "old")
    [store] = (path.parent for path in (tmp_path / "old").rglob("catalog.mdb"))
    write("ase-traj", data)
    write("vasp-xml", data)
    fill(data, {"new1.xyz.gz": gzip.compress(XYZ), "new2.xyz.xz": lzma.compress(XYZ)})
    fill(data, {"new1.allxyz": XYZ + b">\n" + XYZ})
    job = worker_job(store, data)
    assert list(by_path(job)) == ["new1.xyz.gz"]
    assert job["skipped"] == {".allxyz": 1, ".traj": 1, ".xml": 1, ".xyz.xz": 1}
    with serve("--formats", "xyz,allxyz,ase-traj", store=store) as server:
        assert {"new1.allxyz", "new2", "run.traj"} <= set(names(server))
    assert worker_job(store, data)["skipped"] == {".xml": 1}
    assert worker_job(store, "--formats", "all", data)["skipped"] == {}
    refusal = run_worker(store, "--formats", "xyz,traj", data)
    assert refusal.returncode and '"traj"' in refusal.stderr and "ase-traj" in refusal.stderr
