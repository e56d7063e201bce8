"""What the server makes of each MPI's mpirun, for which a script stands in."""

import os

import pytest

from tests.support.con import con_text
from tests.support.namespaces import confined

BANNER = "-" * 74 + "\n" + "A daemon has something long to say.\n" * 200


@pytest.fixture
def failure_under(serve, tmp_path):
    """The error of a job whose mpirun prints `version` when asked, and otherwise runs `script`."""

    def run(version, script, **options):
        mpirun = tmp_path / "bin/mpirun"
        mpirun.parent.mkdir()
        mpirun.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo "{version}"\n{script}\n')
        mpirun.chmod(0o755)
        server = serve(ranks=2, env={"PATH": f"{mpirun.parent}:{os.environ['PATH']}"}, **options)
        return server.upload("a", con_text())["error"]

    return run


@pytest.mark.parametrize(
    "version, wanted, refused",
    [
        ("mpirun (Open MPI) 4.1.4", ["plm isolated", "self,vader", "--oversubscribe"], []),
        ("mpirun (Open MPI) 5.0.11", ["self,sm", ":OVERSUBSCRIBE"], ["plm", "vader"]),
        ("HYDRA build details:\n    Version: 4.3.1", ["-launcher fork"], ["--mca"]),
        ("Another MPI 4.0", [": -n 2 /"], ["--mca", "-launcher"]),
    ],
    ids=["Open MPI 4", "Open MPI 5", "MPICH", "unknown"],
)
def test_each_mpirun_gets_its_own_flags(failure_under, version, wanted, refused):
    error = failure_under(version, 'echo "$*"; exit 1')
    assert [flag for flag in wanted + refused if flag in error] == wanted


def test_the_workers_error_is_picked_out_of_banners(failure_under):
    script = f"echo '{BANNER}slabd-ingest: the cause\n{BANNER}' >&2; exit 1"
    assert failure_under("mpirun (Open MPI) 5.0.11", script) == "slabd-ingest: the cause"


def test_a_crash_beside_a_tiny_dev_shm_names_it(failure_under):
    prefix = confined("mount -t tmpfs -o size=1m tmpfs /dev/shm")
    error = failure_under("HYDRA", "echo Bus error; exit 7", prefix=prefix)
    assert "/dev/shm too small" in error and "Bus error" in error


def test_the_mpirun_of_another_mpi_is_named_as_the_cause(failure_under):
    error = failure_under("Another MPI", 'shift 2; OMPI_MCA_ess_singleton_isolated=1 exec "$@"')
    assert "mpirun started 2 ranks, but each sees 1" in error
