"""The installed library, called from C and from Fortran on split communicators."""

import json
import shutil
import subprocess
import tarfile

import numpy as np
import pytest
import zstandard

from tests.support.con import con_text
from tests.support.ingest import MPIRUN, fill, names, tiny_model
from tests.support.server import BIN, ROOT, Server, clean_environment
from tests.support.store import assert_verifies, slabd
from tests.support.xyz import ase_frames

SOURCES = ROOT / "tests/mpi_client"
OK, JOB_FAILED, CALL_FAILED = range(3)
SANITIZED = "SLABD_SANITIZE:BOOL=ON" in (BIN.parent / "CMakeCache.txt").read_text()
FLAGS = ["-fsanitize=address,undefined"] * SANITIZED
C_FLAGS = [*FLAGS, "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
FORTRAN_FLAGS = [*FLAGS, "-std=f2018", "-fcheck=all", "-ffpe-trap=invalid,zero,overflow"]
# The first is more than one chunk, and the second rank has nothing.
TEXTS = [con_text(seed=1, atoms=200) * 50, b"", con_text(seed=2, atoms=200) * 30]
CON = con_text()


def run(*command, cwd=None, **variables):
    result = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        cwd=cwd,
        env=clean_environment(**variables),
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BIN.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def build_with_cmake(prefix, folder, language):
    flags = " ".join(C_FLAGS if language == "C" else FORTRAN_FLAGS)
    settings = [f"-DLANGUAGE={language}", f"-DCMAKE_{language}_FLAGS={flags}"]
    run("cmake", "-S", SOURCES, "-B", folder, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", *settings)
    run("cmake", "--build", folder)


def build_with_pkg_config(prefix, folder, language, source="simulation.c"):
    def ask(*questions):
        [file] = prefix.rglob("slabd.pc")
        return run("pkg-config", *questions, "slabd", PKG_CONFIG_PATH=file.parent).stdout.split()

    link = [*ask("--cflags", "--libs"), "-lm", "-Wl,-rpath," + ask("--variable=libdir")[0]]
    if language == "C":
        command = ["mpicc", *C_FLAGS, SOURCES / source]
    else:
        module = ask("--variable=fortran_module")
        command = ["mpifort", *FORTRAN_FLAGS, *module, SOURCES / "simulation.f90"]
    run(*command, *link, "-o", "simulation", cwd=folder)


def simulate(folder, **variables):
    result = run(*MPIRUN, "-n", 4, "./simulation", cwd=folder, **variables)
    assert not result.stdout and not result.stderr
    assert not any((folder / "store/uploads").iterdir())
    assert_verifies(folder / "store")


def locale_with_a_decimal_comma(folder):
    if not shutil.which("localedef"):
        pytest.skip("localedef is missing")
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "comma")
    return {"LOCPATH": str(folder), "LC_ALL": "comma"}


def read_log(path):
    rows = (line.split("\t") for line in path.read_text().splitlines())
    return {step: (int(code), error, job and json.loads(job)) for step, code, error, job in rows}


CALLS = {
    "bad store": (CALL_FAILED, "text-0"),
    "unopened": (CALL_FAILED, "text-0"),
    "no place": (CALL_FAILED, "NULL"),
    "no handle": (CALL_FAILED, "NULL"),
    "open": (OK, ""),
    "unknown option": (CALL_FAILED, "the options are exclude"),
    "bad value": (CALL_FAILED, "atomic must be false or true"),
    "exclude": (OK, ""),
    "files": (OK, ""),
    "bad file": (JOB_FAILED, "b.xyz: line 4"),
    "missing file": (CALL_FAILED, "absent"),
    "bomb": (JOB_FAILED, "more than 200 times"),
    "bad limit": (CALL_FAILED, "max_inflation must be"),
    "lower limit": (JOB_FAILED, "more than 1000 bytes"),
    "nothing": (CALL_FAILED, "no rank has appended"),
    "bad name": (CALL_FAILED, "cannot be a name"),
    "text": (OK, ""),
    "taken name": (JOB_FAILED, "if_exists=replace"),
    "replaced": (OK, ""),
    "other version": (JOB_FAILED, "and not 0123"),
    "appended": (OK, ""),
    "bad number": (CALL_FAILED, "rank 2: atom 0 has the atomic number 200"),
    "bad energy": (CALL_FAILED, "frame 0 has an energy that is not finite"),
    "arrays": (OK, ""),
    "caller": (OK, "0,5"),
}


def check_arrays(text, arrays):
    *frames, bare = ase_frames(text)
    positions, cells, energies, forces = np.split(arrays, [45, 72, 75], axis=1)
    assert len(frames) == 9
    assert all(list(frame.numbers) == [29, 1, 8, 1, 79] for frame in frames)
    assert all(list(frame.pbc) == [True, False, True] for frame in frames)
    assert np.array_equal([frame.positions for frame in frames], positions.reshape(9, 5, 3))
    assert np.array_equal([frame.cell[:] for frame in frames], cells.reshape(9, 3, 3))
    assert np.array_equal([frame.get_potential_energy() for frame in frames], energies.ravel())
    assert np.array_equal([frame.get_forces() for frame in frames], forces.reshape(9, 5, 3))
    assert np.array_equal(bare.positions.ravel(), positions[1, :6])
    assert not bare.pbc.any() and not bare.cell.any() and bare.calc is None


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])
def test_a_c_program_ingests_files_text_and_arrays(prefix, tmp_path, build):
    build(prefix, tmp_path, "C")
    rng = np.random.default_rng(0)
    arrays = rng.standard_normal((3, 120)) * 10.0 ** rng.integers(-20, 5, (3, 120))
    fill(tmp_path, {f"text-{rank}": text for rank, text in enumerate(TEXTS)})
    fill(tmp_path, {f"arrays-{rank}": row.tobytes() for rank, row in enumerate(arrays)})
    fill(tmp_path, {"good/a.con": CON, "good/skipped.con": CON, "bad/b.xyz": b"2\n\nH 0 0 0\nH\n"})
    bomb = zstandard.compress(CON) + zstandard.compress(bytes(1 << 24)) * 16
    fill(tmp_path, {"bomb.con.zst": bomb})
    simulate(tmp_path, **locale_with_a_decimal_comma(tmp_path))

    log, *others = (read_log(tmp_path / f"log-{rank}") for rank in range(3))
    assert others == [log, log] and list(log) == list(CALLS)
    for step, (code, error, _) in log.items():
        assert code == CALLS[step][0] and CALLS[step][1] in error, (step, error)
        assert bool(error) == bool(CALLS[step][1])
    assert log["bad file"][2]["state"] == "partial" and not log["missing file"][2]
    with Server(None, tmp_path / "store") as server:
        assert server.json(log["text"][2]["url"]) == log["text"][2]
        assert log["text"][2]["ranks"] == 3
        assert names(server) == ["a", "arrays", "runs/a", "text"]
        assert server.read("/v1/trajectories/a/file") == CON
        assert server.read("/v1/trajectories/text/file") == b"".join(TEXTS)
        assert server.read("/v1/trajectories/runs%2Fa/file") == 3 * TEXTS[2]
        check_arrays(server.read("/v1/trajectories/arrays/file"), arrays)


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])
def test_two_halves_of_a_fortran_program_share_a_store(prefix, tmp_path, build):
    build(prefix, tmp_path, "Fortran")
    fill(tmp_path, {"a.con": CON, "partial.con": CON + CON[:200]})
    simulate(tmp_path, ASAN_OPTIONS="detect_leaks=0")

    with Server(None, tmp_path / "store") as server:
        assert server.read("/v1/trajectories/partial/file") == CON
        for half, ranks in {"even": (0, 2), "odd": (1, 3)}.items():
            text = server.read(f"/v1/trajectories/text%2F{half}/file")
            assert text == b"1\n\nH 0 0 %d\n1\n\nH 0 0 %d\n" % ranks + 2 * b"1\n\nO 0 0 0\n"
            *frames, bare = ase_frames(server.read(f"/v1/trajectories/{half}/file"))
            values = np.array([100 * rank + np.arange(1, 13) for rank in ranks]) / 7
            assert np.array_equal([frame.positions for frame in frames], values.reshape(4, 2, 3))
            assert np.array_equal([-f.get_forces() for f in frames], values.reshape(4, 2, 3))
            assert [frame.get_potential_energy() for frame in frames] == [-1.5, -2.5] * 2
            assert np.array_equal(frames[1].cell.ravel(), np.arange(10, 19) ** 2)
            assert list(frames[0].pbc) == [True, True, False] and not bare.pbc.any()
            assert bare.get_chemical_symbols() == ["O", "H"]


def test_the_library_exports_only_its_entries_and_cannot_start_or_end_mpi(prefix):
    [library] = prefix.rglob("libslabd.so")

    def symbols(which):
        listing = run("nm", "--dynamic", "--format=just-symbols", which, library).stdout
        return {symbol.split("@")[0] for symbol in listing.split()}

    header, exported = (prefix / "include/slabd.h").read_text(), symbols("--defined-only")
    assert "slabd_open" in exported and all(f"{name}(" in header for name in exported)
    banned = {"MPI_Init", "MPI_Init_thread", "MPI_Finalize", "MPI_Abort", "exit", "setlocale"}
    assert not symbols("--undefined-only") & (banned | {"stdout", "stderr", "printf", "puts"})


def test_the_installed_server_finds_its_worker(prefix, serve, data, monkeypatch):
    monkeypatch.setattr("tests.support.server.Server.program", prefix / "bin/slabd")
    fill(data, {"a.con": CON})
    server = serve()
    assert server.process.args[0] == str(prefix / "bin/slabd")
    assert server.read("/v1/trajectories/a/file") == CON


def test_opening_a_moved_copied_or_older_store_keeps_its_uploads(prefix, serve, tmp_path):
    with serve() as server:
        server.upload("uploaded", tiny_model())
    assert slabd("backup", "--store", server.store, tmp_path / "backup").returncode == 0
    server.store.rename(tmp_path / "moved")
    with tarfile.open(ROOT / "tests/stores/format-1.tar.gz") as files:
        files.extractall(tmp_path / "old")
    stores = ["moved", "backup", "old/store"]
    build_with_pkg_config(prefix, tmp_path, "C", "open_store.c")
    run(*MPIRUN, "-n", 2, "./simulation", *stores, cwd=tmp_path)
    for store in stores:
        assert "format 2" in (tmp_path / store / "format").read_text()
        server = serve("--no-scan", store=store)
        assert server.read("/v1/models/uploaded/tensors/w") == tiny_model()[-24:]
