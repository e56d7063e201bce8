"""The programs that slabd is measured against."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.server import ROOT


def python_with(peer, *requirements):
    """The interpreter of an environment that has a peer's packages, or None if they cannot be
    installed. They are kept apart from the tests' packages, since they are large."""
    folder = Path(os.environ.get("SLABD_PEERS_VENV", ROOT / "build/peers"))
    python, installed = folder / "bin/python", folder / f"{peer}.installed"
    if not installed.exists():
        print(f"(installing {peer})", file=sys.stderr)
        subprocess.check_call([sys.executable, "-m", "venv", folder])
        if subprocess.call([python, "-m", "pip", "install", "--quiet", *requirements]):
            return None
        installed.touch()
    return python
