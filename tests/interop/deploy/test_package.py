"""The Debian package, unpacked into a folder of its own."""

import re
import shutil
import subprocess

import pytest

from tests.support.deployed import check_main_job
from tests.support.server import BIN, Server

BUILD = BIN.parent


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    need("dpkg-shlibdeps", "file")
    if "SLABD_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("a sanitized build is not packaged")
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("slabd_*.deb")
    run("dpkg-deb", "--raw-extract", package, folder / "root")
    return folder / "root"


def test_package_depends_on_its_libraries_and_on_mpirun(root):
    depends = re.search("^Depends: (.*)", (root / "DEBIAN/control").read_text(), re.M)[1]
    names = [entry.split()[0] for entry in depends.split(", ")]
    wanted = "libbz2 libdeflate libexpat libjansson liblmdb liblzma libmicrohttpd libopenmpi"
    wanted += " libunistring libxxhash libyaml libsqlite3 libzip libzstd openmpi-bin zlib"
    for start in wanted.split():
        assert any(name.startswith(start) for name in names), depends


def test_unpacked_server_ingests_with_the_worker_beside_it(root, data, tmp_path):
    class Installed(Server):
        program = root / "usr/bin/slabd"

    worker = root / "usr/bin/slabd-ingest"
    with Installed(data, tmp_path / "store", "--no-scan", ranks=2) as server:
        check_main_job(server, data)
        away = worker.rename(tmp_path / "worker")
        job = server.upload("late", b"1\n\nH 0 0 0\n")
        away.rename(worker)
    assert job["state"] == "failed"


@pytest.mark.parametrize("program", ["slabd", "slabd-ingest"])
def test_manual_has_every_command_and_flag(root, program):
    need("groff")
    page = root / f"usr/share/man/man1/{program}.1"
    shown = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", page)
    assert not shown.stderr
    manual = " ".join(shown.stdout.split())
    usage = run(BIN / program, "--help").stdout
    commands = re.findall(r"^  ([a-z]+) ", usage, re.M)
    helps = [run(BIN / program, command, "--help").stdout for command in commands] or [usage]
    lines = re.findall(r"^(?:usage: |  (?=--))(.*)", "".join(helps), re.M)
    assert len(lines) > 10
    for line in lines:
        assert " ".join(line.split()) in manual


def test_systemd_accepts_the_unit(root):
    need("systemd-analyze")
    # It looks for a unit's program and dependencies in the same root.
    (root / "usr/lib/systemd/system/sysinit.target").write_text("[Unit]\n")
    checked = run("systemd-analyze", "verify", "--man=no", f"--root={root}", "slabd.service")
    assert checked.stdout + checked.stderr == ""
