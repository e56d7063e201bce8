"""A second Python that has torch and transformers, which tests run as a subprocess.

Importing torch takes seconds, so a test module should do its torch work in one or two processes.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass
class TorchPython:
    path: Path

    @classmethod
    def find(cls):
        """The one that SLABD_TORCH_PYTHON names, or that `./run test` installed; else None."""
        if named := os.environ.get("SLABD_TORCH_PYTHON"):
            return cls(Path(named))
        installed = ROOT / "build/torch"
        return cls(installed / "bin/python") if (installed / "packages.txt").exists() else None

    def run(self, *arguments, env=None, **options):
        """What `python ARGUMENTS` prints. It must succeed, and may import from `tests`."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "PYTEST_"))}
        result = subprocess.run(
            [str(word) for word in (self.path, "-s", *arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=inherited | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"} | (env or {}),
            **options,
        )
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-6000:]
        return result.stdout
