"""Runs in the peers' environment: ingests a folder with readcon-db, and prints the seconds that
took. It then checks that the text comes back."""

import sys
import time
from pathlib import Path

from readcon_db import ConCorpus

folder, store = Path(sys.argv[1]), sys.argv[2]
paths = sorted(folder.iterdir())
start = time.perf_counter()
corpus = ConCorpus(store)
for number, path in enumerate(paths):
    corpus.append_trajectory(number, str(path))
print(time.perf_counter() - start)

last = len(paths) - 1
if "".join(corpus.get_frame_texts(corpus.select(traj_id=last))) != paths[last].read_text():
    sys.exit("readcon-db did not give the text back")
