"""The main job, as any installed slabd must do it."""

import ase.io
import numpy as np
from ase.build import bulk
from safetensors.numpy import save_file


def check_main_job(server, data, headers=None):
    """Ingests new files in `data` with the server's two ranks, and reads a tensor and a frame."""
    weights = np.random.default_rng(0).normal(size=(40, 8)).astype("<f4")
    save_file({"weights": weights}, data / "small.safetensors")
    (data / "small.safetensors").chmod(0o644)
    frames = [bulk("Cu", a=3.5 + step / 1000).repeat(2) for step in range(200)]
    ase.io.write(data / "run.xyz", frames)

    body = {"paths": ["small.safetensors", "run.xyz"]}
    job = server.request("POST", "/v1/ingest", body, headers, wait="true").json()
    assert (job.get("state"), job.get("ranks")) == ("done", 2), job

    rows = server.read("/v1/models/small/tensors/weights", slice="10:20")
    assert rows == weights[10:20].tobytes()
    frame = server.json("/v1/trajectories/run/frames/150")
    assert frame["positions"] == ase.io.read(data / "run.xyz", 150).positions.tolist()
