"""A mixed set of trajectories, and selection over it by brute force."""

import io
import json
import operator
import random
import re
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase

import ase.io
import numpy as np
import safetensors.numpy
import xxhash
from ase.data import atomic_masses, atomic_numbers

from tests.support.con import con_text, read_con

ELEMENTS = ["H", "C", "O", "Cu"]
TAGS = ["bulk", "slab", "a, b|c", 'say "hi"', "zeta"]


def xyz_frame(rng):
    """A few atoms, with each label and key present in only some frames."""
    symbols = rng.choices(ELEMENTS, k=rng.randint(1, 5))
    tag = rng.choice(TAGS).replace('"', '\\"')
    side = rng.choice([4, 5, 6])
    optional = [
        f"energy={rng.randint(-40, 0) / 2}",
        f'Lattice="{side} 0 0 0 {side} 0 0 0 8" pbc="T {rng.choice("TF")} F"',
        f"step={rng.randint(-3, 9)}",
        f'tag="{tag}"',
        f"done={rng.choice('TF')}",
        f"H={rng.randint(0, 3)}",
        f'shift="{rng.random():.3f} 2.0 3.0"',
        f'stress="{rng.random():.3f} 0.1 0.2 0.1 2.0 0.3 0.2 0.3 3.0"',
    ]
    columns = [("pos", 3), *(c for c in [("forces", 3), ("spin", 1)] if rng.random() < 0.7)]
    pairs = ["Properties=species:S:1" + "".join(f":{name}:R:{n}" for name, n in columns)]
    pairs += [pair for pair in optional if rng.random() < 0.7]
    width = sum(n for _, n in columns)
    rows = [" ".join([s, *(f"{rng.uniform(-3, 3):.4f}" for _ in range(width))]) for s in symbols]
    return "".join(f"{line}\n" for line in [len(symbols), " ".join(pairs), *rows]).encode()


def xyz_frames(count, seed):
    rng = random.Random(seed)
    return [xyz_frame(rng) for _ in range(count)]


def relabelled(text):
    """The same structure, with its atoms reversed and another label."""
    count, pairs, *rows = text.splitlines(keepends=True)
    return b"".join([count, b"theory=2 " + pairs, *reversed(rows)])


@dataclass
class Known:
    """A frame as ASE, or the CON reader of the tests, parses it."""

    text: bytes
    keys: dict
    arrays: dict
    structure: tuple

    @property
    def place(self):
        return self.keys["trajectory"], self.keys["frame"]


def _know(text, symbols, metadata, arrays):
    counts, free = Counter(symbols), ~arrays["fixed"]
    numbers = arrays["numbers"] = np.array([atomic_numbers[s] for s in symbols])
    order = sorted(counts, key=lambda symbol: (symbol != "C", symbol != "H", symbol))
    keys = {f"meta.{k}" if k == "H" else k: v for k, v in metadata.items()}
    keys |= {element: counts[element] for element in ELEMENTS}
    keys |= {name: True for name in ["forces", "stress"] if name in arrays}
    keys["hash"] = xxhash.xxh3_128_hexdigest(text)
    keys["nelements"] = len(counts)
    keys["natoms"], keys["mass"] = len(symbols), atomic_masses[numbers].sum()
    keys["formula"] = "".join(f"{s}{counts[s] if counts[s] > 1 else ''}" for s in order)
    keys["pbc"] = "".join("FT"[int(axis)] for axis in arrays["pbc"])
    if "energy" in arrays:
        keys["energy"], keys["energy_per_atom"] = arrays["energy"], arrays["energy"] / len(symbols)
    if "forces" in arrays:
        keys["fmax"] = np.linalg.norm(arrays["forces"] * free, axis=1).max()
    if volume := arrays["cell"].diagonal().prod():
        keys["volume"] = volume
    atoms = sorted(zip(symbols, arrays["positions"].round(3).tolist(), strict=True))
    return Known(text, keys, arrays, (repr(atoms), arrays["cell"].tobytes()))


def _know_xyz(text):
    atoms = ase.io.read(io.StringIO(text.decode()), format="extxyz")
    arrays = dict(atoms.calc.results) if atoms.calc else {}
    arrays |= {**atoms.arrays, "cell": atoms.cell.array, "pbc": atoms.pbc}
    arrays["fixed"] = np.zeros((len(atoms), 3), bool)
    if "stress" in arrays:
        arrays["stress"] = atoms.get_stress(voigt=False)
    metadata = {k: v.item() if isinstance(v, np.generic) else v for k, v in atoms.info.items()}
    return _know(text, atoms.get_chemical_symbols(), metadata, arrays)


def _know_con(frame):
    arrays = {"positions": frame.positions, "fixed": frame.fixed, **frame.sections}
    arrays = {name: np.array(values) for name, values in arrays.items()}
    arrays |= {"cell": np.diag(frame.lengths), "pbc": np.ones(3, bool)}
    arrays["energy"] = frame.metadata["energy"]
    return _know(frame.text, frame.symbols, frame.metadata, arrays)


def ingest_mixed_set(server):
    """Two jobs, so that the order of ingest is not that of the names. Returns the frames in it."""
    first, second = xyz_frames(150, 1), xyz_frames(70, 2)
    jobs = [
        {"m/run.con": con_text(70, 3), "m/set.xyz": first, "z.xyz": second},
        {"a b.xyz": first[:40] + second[:5] * 2, "m/again.xyz": map(relabelled, first[20:90])},
    ]
    (server.data / "m").mkdir()
    frames = []
    for job in jobs:
        for path, content in job.items():
            is_con = path.endswith(".con")
            known = list(map(_know_con, read_con(content)) if is_con else map(_know_xyz, content))
            (server.data / path).write_bytes(b"".join(frame.text for frame in known))
            for index, frame in enumerate(known):
                frame.keys |= {"trajectory": path[:-4], "frame": index}
            frames += known
        assert server.ingest(*job)["state"] == "done"
    return frames


SIGNS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def holds(keys, key, sign=None, value=None):
    if key.startswith("!"):
        return not holds(keys, key[1:])
    if key not in keys:
        return False
    if sign == "~":
        return fnmatchcase(keys[key], value)
    if sign is None:
        return keys[key] > 0 if key in ELEMENTS else True
    if key == "trajectory":
        return fnmatchcase(keys[key], value) == (sign == "=")
    return getattr(operator, SIGNS[sign])(keys[key], value)


def spell(key, sign="", value=""):
    is_odd = isinstance(value, str) and re.search(r'[ ,|"]', value)
    return f"{key}{sign}{json.dumps(value) if is_odd else value}"


def first_of_each(frames, identity):
    firsts = {}
    for frame in frames:
        firsts.setdefault(identity(frame), frame)
    return list(firsts.values())


def in_order(frames, sort=None):
    frames = sorted(frames, key=lambda frame: (frame.place[0].encode(), frame.place[1]))
    key = sort and sort.removeprefix("-")
    having = [frame for frame in frames if key in frame.keys]
    having.sort(key=lambda frame: frame.keys[key], reverse=sort != key)
    return having + [frame for frame in frames if key not in frame.keys]


def random_term(rng, frames):
    sample, sign = rng.choice(frames).keys, rng.choice(list(SIGNS))
    equality = rng.choice(["=", "!="])
    exact = rng.choice(["natoms", "energy", "energy_per_atom", "volume", "frame", "step", "meta.H"])
    text = rng.choice(["formula", "pbc", "hash"])
    return rng.choice(
        [
            (rng.choice([*ELEMENTS, "energy", "forces", "stress", "volume", "tag", "shift"]),),
            ("!" + rng.choice([*ELEMENTS, "energy", "forces", "volume", "tag", "shift"]),),
            ("tag", "~", rng.choice(["*l*", "z???", "a, *", '*"hi"', "bulk"])),
            (rng.choice(["formula", "trajectory"]), "~", rng.choice(["*H2*", "C*", "m/*"])),
            ("nelements", sign, rng.randint(1, 4)),
            (rng.choice(ELEMENTS), sign, rng.randint(0, 2)),
            (exact, sign, sample.get(exact, 1)),
            (exact, sign, sample.get(exact, 1)),
            ("fmax", sign, rng.uniform(1, 4)),
            ("mass", sign, rng.uniform(1, 150)),
            (text, equality, sample[text]),
            ("tag", sign, rng.choice(TAGS)),
            ("done", equality, rng.choice([True, False])),
            ("trajectory", equality, rng.choice(["m/*", "a b", "?", "*e*"])),
        ]
    )


SORTS = "energy energy_per_atom natoms Cu formula pbc trajectory hash frame step tag done volume"
IDENTITIES = {"true": lambda frame: frame.text, "structure": lambda frame: frame.structure}


def unique(frames, query):
    keys = query["unique_by"].split(",") if "unique_by" in query else []
    step = -1 if query.get("keep") == "latest" else 1

    def identity(frame):
        return IDENTITIES[query["unique"]](frame), *map(frame.keys.get, keys)

    return first_of_each(frames[::step], identity)[::step]


def random_selection(rng, frames, training):
    """A query, and the frames that it must give."""

    def some(make, most, least=1):
        return [make() for _ in range(rng.randint(least, most))]

    wheres = some(lambda: some(lambda: some(lambda: random_term(rng, frames), 2), 3), 2, 0)
    query = {"where": ["|".join(",".join(spell(*t) for t in a) for a in w) for w in wheres]}
    for where in wheres:
        frames = [f for f in frames if any(all(holds(f.keys, *t) for t in a) for a in where)]
    if rng.random() < 0.2:
        banned = rng.choice(ELEMENTS)
        query["only"] = ",".join(element for element in ELEMENTS if element != banned)
        frames = [frame for frame in frames if not frame.keys[banned]]
    if rng.random() < 0.4:
        query["unique"] = rng.choice(list(IDENTITIES))
        keys = rng.sample(["energy", "tag", "theory", "done", "forces"], rng.randint(0, 2))
        if keys and query["unique"] == "structure":
            query["unique_by"] = ",".join(keys)
        if rng.random() < 0.6:
            query["keep"] = rng.choice(["earliest", "latest", "latest"])
        frames = unique(frames, query)
    if rng.random() < 0.3:
        query["split"] = "0:0.7"
        frames = [frame for frame in frames if frame.place in training]
    if rng.random() < 0.3:
        parts = rng.randint(1, 4)
        part = rng.randrange(parts)
        query["part"], frames = f"{part}/{parts}", frames[part::parts]
    if rng.random() < 0.7:
        query["sort"] = rng.choice(["", "-"]) + rng.choice(SORTS.split())
    return query, in_order(frames, query.get("sort"))


def places(items):
    return [(item["trajectory"], item["frame"]) for item in items]


def next_link(reply):
    link = reply.headers["Link"]
    return link and re.fullmatch(r'<(/[^>]+)>; rel="next"', link)[1]


def read_batch(body):
    """The arrays, and the names of the trajectories."""
    header = json.loads(body[8 : 8 + int.from_bytes(body[:8], "little")])
    return safetensors.numpy.load(body), json.loads(header["__metadata__"]["trajectories"])


def batch_places(body):
    arrays, names = read_batch(body)
    return [(names[t], int(f)) for t, f in zip(arrays["trajectory"], arrays["frame"], strict=True)]
