"""Runs in the peers' environment: serves a folder's .npy files with Tiled, on a given port.

The arrays are held in memory, which is Tiled's fastest source, and nothing is logged.
"""

import sys
from pathlib import Path

import numpy as np
import uvicorn
from tiled.adapters.array import ArrayAdapter
from tiled.adapters.mapping import MapAdapter
from tiled.config import Authentication
from tiled.server.app import build_app

paths = Path(sys.argv[1]).glob("*.npy")
tree = MapAdapter({path.stem: ArrayAdapter.from_array(np.load(path)) for path in paths})
app = build_app(tree, Authentication(allow_anonymous_access=True))
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error", access_log=False)
