"""A campaign of molecular dynamics as CON files: H2 over a copper slab, with forces.

The free atoms wander about their sites as a damped random walk, so the last digits of each number
are noise, as they are in a real run.
"""

import itertools
import json
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from ase.data import atomic_numbers

from tests.bench.inputs import digest, kept
from tests.bench.report import require

FILES, FRAMES = 8, 4096
TITLE = "Synthetic campaign\n"
TYPES = {"Cu": range(216), "H": range(216, 218)}
FIXED_ATOMS = 72
AMPLITUDE = 0.08  # angstrom
CORRELATION = 0.9  # between one frame and the next
SPRING = 5.0  # eV / angstrom^2
FORCE_NOISE = 0.05  # eV / angstrom


def sites():
    layer, row, column = np.indices((6, 6, 6)).reshape(3, -1)
    x = 0.6394 + 2.5576 * column + 1.2788 * (layer % 2)
    y = 0.9045 + 3.617 * row + 1.8085 * (layer % 2)
    molecule = [[8.6823, 9.947, 11.733], [7.9421, 9.947, 11.733]]
    return np.vstack([np.column_stack([x, y, 1.2788 * layer]), molecule])


def frame_template(decimals):
    """A whole frame as one format, of the energy, the index, the positions and the forces."""
    vector = " ".join([f"%{decimals + 5}.{decimals}f"] * 3)
    lines = [
        '{"con_spec_version":2,"sections":["forces"],"energy":%r,"frame_index":%d}',
        *["15.345600 21.702000 100.000000", "90.000000 90.000000 90.000000", "0 0", "0 0 0"],
        *["2", "216 2", "63.546000 1.007930"],
    ]
    for label in "Coordinates", "Forces":
        for component, (symbol, atoms) in enumerate(TYPES.items(), 1):
            lines += [symbol, f"{label} of Component {component}"]
            lines += [f"{vector} {7 if atom < FIXED_ATOMS else 0} {atom:4}" for atom in atoms]
        lines.append("")
    return (TITLE + "\n".join(lines)).encode()


def write_run(path, seed, decimals, frames=FRAMES):
    rng, rest, template = np.random.default_rng(seed), sites(), frame_template(decimals)
    step = AMPLITUDE * (1 - CORRELATION**2) ** 0.5
    offset = AMPLITUDE * rng.standard_normal(rest.shape)
    with path.open("wb") as out:
        for index in range(frames):
            kick, noise = rng.standard_normal((2, *rest.shape))
            offset = CORRELATION * offset + step * kick
            offset[:FIXED_ATOMS] = 0
            energy = round(SPRING / 2 * float(np.square(offset).sum()) - 700, 8)
            values = np.concatenate([rest + offset, FORCE_NOISE * noise - SPRING * offset], None)
            out.write(template % (energy, index, *values.tolist()))


def read_run(path):
    """The numbers, positions, forces and energy of each frame of a file that write_run() made."""
    numbers = np.array([atomic_numbers[symbol] for symbol, atoms in TYPES.items() for _ in atoms])
    is_row = [line.startswith(b"%") for line in frame_template(0).splitlines()]
    with path.open("rb") as file:
        while lines := list(itertools.islice(file, len(is_row))):
            rows = np.loadtxt(itertools.compress(lines, is_row), usecols=range(3))
            yield numbers, *np.split(rows, 2), json.loads(lines[1])["energy"]


def campaign(decimals=6):
    """The folder of its files."""

    def generate(folder):
        paths = [folder / f"run{n:03}.con" for n in range(FILES)]
        with ProcessPoolExecutor() as pool:
            list(pool.map(write_run, paths, itertools.count(), itertools.repeat(decimals)))

    return kept(f"campaign-{FILES}x{FRAMES}-{decimals}-decimals", generate)


def ingest_all(server):
    """Has a server, started with --no-scan on an empty store, ingest the campaign with one rank."""
    job = server.ingest(server.data, ranks=1)
    require(job["state"] == "done" and job["frames"] == FILES * FRAMES, f"ingest failed: {job}")


def check_stored(server):
    for path in server.data.iterdir():
        server.connection.request("GET", f"/v1/trajectories/{path.stem}/file")
        with path.open("rb") as original:
            same = digest(server.connection.getresponse()) == digest(original)
        require(same, f"{path.name} did not come back as it was")
