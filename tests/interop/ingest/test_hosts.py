"""Ingest on two hosts, of which only one can see the store."""

import gzip
import json

import pytest

from tests.support.con import con_text
from tests.support.hosts import two_hosts
from tests.support.ingest import fill, worker_job
from tests.support.store import assert_verifies
from tests.support.xyz import molecules_text

SMALL = {f"run{n}.con": con_text(frames=70, seed=n) for n in range(6)}


@pytest.fixture
def store(tmp_path):
    (tmp_path / "local").mkdir()
    return tmp_path / "local/store"


@pytest.fixture
def cluster(tmp_path, store):
    with two_hosts(tmp_path) as cluster:
        cluster.far.hide(store.parent)
        yield cluster


def test_ranks_on_another_host_share_the_work_but_not_the_store(cluster, serve, data, store):
    texts = SMALL | {"large.xyz": molecules_text(frames=7, sizes=(200, 300)) * 120}
    # Only the store's host can inflate, and the names of some do not show that they need it.
    packed = {f"packed{n}.con" + ".gz" * (n < 2): con_text(seed=10 + n) for n in range(8)}
    fill(data, texts | {path: gzip.compress(text) for path, text in packed.items()})
    server = serve("--no-scan", store=store)

    result = cluster.ingest(["near", "far", "near", "far"], "--store", store, data)
    assert result.returncode == 0, result.stdout + result.stderr
    job = json.loads(result.stdout)
    assert job["ranks"] == 4 and job["counts"]["ingested"] == len(texts | packed)
    for path, text in (texts | packed).items():
        assert server.read(f"/v1/trajectories/{path.split('.')[0]}/file") == text
    listing = cluster.far.run("ls", "-A", store.parent)
    assert listing.returncode == 0 and not listing.stdout
    assert_verifies(store)
    assert worker_job(store, f"copy={data}")["groups_new"] == 0


def test_a_host_that_cannot_see_the_input_is_named(cluster, data, store):
    fill(data, SMALL)
    cluster.far.hide(data)
    result = cluster.ingest(["near", "far"], "--store", store, data)
    errors = [file["error"] for file in json.loads(result.stdout)["files"] if "error" in file]
    assert result.returncode == 1 and errors
    assert all("rank 1 on host far cannot see the file" in error for error in errors)
    assert_verifies(store)
    assert worker_job(store, data)["counts"]["ingested"] == len(errors)


def test_rank_0_away_from_the_store_makes_no_second_one(cluster, data, store):
    fill(data, SMALL)
    worker_job(store, data / "run0.con")
    result = cluster.ingest(["far", "near"], "--store", store, data)
    assert result.returncode == 1 and not result.stdout
    assert "rank 0 must run on the store's host" in result.stderr
    assert "host near has one" in result.stderr
    assert not cluster.far.run("ls", "-A", store.parent).stdout
