import os
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.ingest import MPIRUN_VARIABLES  # noqa: E402
from tests.support.server import Server  # noqa: E402
from tests.support.torch_python import TorchPython  # noqa: E402

os.environ |= MPIRUN_VARIABLES
# Each process that loads NumPy would start threads that spin, on cores that other tests need.
os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture
def data(tmp_path):
    """An empty data folder."""
    folder = tmp_path / "data"
    folder.mkdir()
    return folder


@pytest.fixture
def serve(data, tmp_path):
    """Starts a server on `data`. A later call uses the same store unless it names another."""
    with ExitStack() as servers:

        def start(*flags, data=data, store="store", **options):
            return servers.enter_context(Server(data, tmp_path / store, *flags, **options))

        yield start


@pytest.fixture(scope="session")
def samples():
    """A folder of public sample files, which are not part of the project."""
    if not os.environ.get("SLABD_SAMPLES"):
        pytest.skip("SLABD_SAMPLES does not name a folder of sample files")
    return Path(os.environ["SLABD_SAMPLES"])


@pytest.fixture(scope="session")
def torch_python():
    """A Python with torch and transformers, to run as a subprocess."""
    return TorchPython.find() or pytest.skip(
        "there is no torch: put micromamba on the PATH of ./run test, or set SLABD_TORCH_PYTHON"
    )
