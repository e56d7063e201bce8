"""The Python client on frames, against the `ase.Atoms` that went in."""

import pickle
from types import SimpleNamespace

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixCartesian

import slabd
from tests.support.pages import Reader, blocks_of, write_demo
from tests.support.relay import Relay
from tests.support.server import Server, wait_until

PER_ELEMENT = {1: -13.6, 6: -1030.25, 8: -2043.5}


def make_atoms(number):
    rng = np.random.default_rng(number)
    size = 1 + number % 9
    atoms = Atoms(rng.choice(list(PER_ELEMENT), size), rng.normal(0, 3, (size, 3)))
    atoms.info = {"number": number, "config_type": ["bulk", "a dimer"][number % 2]}
    atoms.arrays["weight"] = rng.random(size)
    labels = {"forces": rng.normal(0, 1, (size, 3))}
    labels["energy"] = sum(PER_ELEMENT[z] for z in atoms.numbers) + rng.normal(0, 0.1)
    if number % 3 == 0:
        atoms.cell, atoms.pbc = rng.random((3, 3)) + 9 * np.eye(3), [True, True, False]
        atoms.constraints = [FixCartesian(0, [True, False, True]) if number % 2 else FixAtoms([0])]
        labels["stress"] = rng.normal(0, 1, 6)
    atoms.calc = SinglePointCalculator(atoms, **labels)
    return atoms


IMAGES = [make_atoms(number) for number in range(150)]


def forces_of(atoms):
    return atoms.get_forces(apply_constraint=False)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(None, tmp_path_factory.mktemp("client") / "store") as server:
        client = slabd.connect(server.url)
        client.upload("a/frames", iter(IMAGES[:100]))
        client.upload("b", IMAGES[100:])
        client.freeze("all", where=["forces", "natoms>0"], description="everything")
        yield server


@pytest.fixture(params=["selection", "dataset"])
def open_frames(request):
    def open_frames(url, **form):
        client = slabd.connect(url)
        return (
            client.frames(**form) if request.param == "selection" else client.dataset("all", **form)
        )

    return open_frames


def test_frames_are_exactly_what_was_uploaded(server, open_frames):
    frames = pickle.loads(pickle.dumps(open_frames(server.url)))
    assert frames.natoms.tolist() == [len(atoms) for atoms in IMAGES]
    for frame, atoms in zip(frames, IMAGES, strict=True):
        np.testing.assert_array_equal(frame["positions"], atoms.positions)
        np.testing.assert_array_equal(frame["forces"], forces_of(atoms))
        np.testing.assert_array_equal(frame["numbers"], atoms.numbers)
        np.testing.assert_array_equal(frame["cell"], atoms.cell)
        assert frame["energy"] == atoms.get_potential_energy()
    assert (frames[-1]["trajectory"], frames[np.int64(7)]["trajectory"]) == ("b", "a/frames")
    with pytest.raises(IndexError):
        frames[len(IMAGES)]


def test_a_batch_is_one_request_on_one_connection(server, open_frames):
    with Relay(server) as relay:
        fields = ["positions", "weight", "number", "config_type"]
        frames, picks = open_frames(relay.url, fields=fields, dtype=np.float32), [107, 2, 2, 9]
        before = relay.requests
        batch, each = frames.batch(picks), frames.__getitems__(picks)
        assert (relay.requests - before, relay.connections) == (2, 1)
    positions = np.concatenate([IMAGES[n].positions for n in picks]).astype("f4")
    np.testing.assert_array_equal(batch["positions"], positions, strict=True)
    assert np.diff(batch["ptr"]).tolist() == [len(IMAGES[n]) for n in picks]
    assert batch["config_type"] == [IMAGES[n].info["config_type"] for n in picks]
    for frame, n in zip(each, picks, strict=True):
        assert sorted(frame) == sorted(fields) and frame["number"] == n
        np.testing.assert_array_equal(frame["weight"], IMAGES[n].arrays["weight"], strict=True)


def test_a_frame_of_one_atom_has_the_shapes_of_any_other(server, open_frames):
    frames = open_frames(server.url, fields=["weight", "number", "O", "numbers"])
    for number in 9, 10:
        shapes = {name: value.shape for name, value in frames[number].items()}
        rows = (len(IMAGES[number]),)
        assert shapes == {"weight": rows, "numbers": rows, "number": (), "O": ()}


def test_a_mask_or_a_slice_is_no_index(server, open_frames):
    frames = open_frames(server.url)
    for wrong in [True, False], frames.natoms > 2, [slice(2)], [1.0]:
        with pytest.raises(slabd.Error, match="is an integer"):
            frames.batch(wrong)


def test_an_upload_changes_nothing_silently(serve):
    client = slabd.connect(serve().url)
    for name, values in ("Z", [8]), ("pos", [[1.0, 2, 3]]), ("species", ["O"]):
        atoms = Atoms("H")
        atoms.arrays[name] = np.array(values)
        with pytest.raises(slabd.Error, match=f"frame 0: the array '{name}'"):
            client.upload("run", atoms)
    with pytest.raises(slabd.Error, match="'k='"):
        client.upload("run", Atoms("H", info={"k=": 2}))
    moved = make_atoms(1)
    moved.positions += 1
    moved.info["converged"] = None
    with pytest.warns(UserWarning, match="other positions"):
        client.upload("run", moved)
    assert "converged" not in client.frames().atoms(0).info


def test_atoms_come_back_with_their_info_labels_and_constraints(server, open_frames):
    frames = open_frames(server.url)
    for number in 0, 1, 3, 104:
        ours, theirs = frames.atoms(number), IMAGES[number]
        assert ours == theirs and theirs.info.items() <= ours.info.items()
        np.testing.assert_equal(ours.calc.results, theirs.calc.results)
        np.testing.assert_array_equal(ours.get_forces(), theirs.get_forces())
        np.testing.assert_array_equal(ours.arrays["weight"], theirs.arrays["weight"])


def test_atoms_keep_wide_integers_and_numbers_that_are_not_finite(serve):
    client, atoms = slabd.connect(serve().url), Atoms("H2")
    atoms.info = {"gap": np.nan, "low": -np.inf, "seed": 2**64 - 3, "words": "NaN or not"}
    atoms.info |= {"row": np.array([1, np.nan]), "rows": np.array([[1, np.inf], [np.nan, 2]])}
    atoms.arrays |= {"key": np.array([2**62 + 1, -5]), "pairs": np.array([[2**40, 1], [2, 3]])}
    atoms.arrays |= {"atom_id": np.array([2**40, 7], np.uint64), "tags": np.array([1, 2])}
    atoms.arrays["code"] = np.array(["01", "02"], object)
    client.upload("run", atoms)
    ours = client.frames().atoms(0)
    for name, value in atoms.info.items():
        np.testing.assert_array_equal(ours.info[name], value, name, strict=True)
    for name, value in atoms.arrays.items():
        np.testing.assert_array_equal(ours.arrays[name], value, name, strict=True)


def test_reference_energies_take_in_the_elements_of_later_pages(server, monkeypatch):
    monkeypatch.setattr("slabd.frames.PAGE", 4)
    frames = slabd.connect(server.url).frames(sort="H", where="natoms<4")
    images = [atoms for atoms in IMAGES if len(atoms) < 4]
    counts = [[(atoms.numbers == z).sum() for z in PER_ELEMENT] for atoms in images]
    fit = np.linalg.lstsq(counts, [atoms.get_potential_energy() for atoms in images])[0]
    assert frames.reference_energies() == pytest.approx(dict(zip(PER_ELEMENT, fit, strict=True)))


def test_statistics_and_reference_energies_equal_numpys(server, open_frames):
    frames, energies = open_frames(server.url), [a.get_potential_energy() for a in IMAGES]
    assert frames.stats()["keys"]["energy"]["std"] == pytest.approx(np.std(energies))
    counts = [[(atoms.numbers == z).sum() for z in PER_ELEMENT] for atoms in IMAGES]
    fit = np.linalg.lstsq(counts, energies)[0]
    assert frames.reference_energies() == pytest.approx(dict(zip(PER_ELEMENT, fit, strict=True)))


def test_a_selection_takes_the_servers_parameters(server):
    client = slabd.connect(server.url)
    lowest = client.frames(where="config_type=bulk", sort="energy", limit=5)
    bulk = sorted(atoms.get_potential_energy() for atoms in IMAGES[::2])
    assert [frame["energy"] for frame in lowest] == bulk[:5]
    assert lowest.stats()["keys"]["energy"]["max"] == bulk[4]
    assert len(client.frames(split=(0, 0.5))) + len(client.frames(split="0.5:1")) == len(IMAGES)
    assert list(client.frames(where="Au")) == []
    with Relay(server) as relay:
        sizes = [len(slabd.connect(relay.url).frames(limit=limit)) for limit in (0, 1, 3)]
        assert (sizes, relay.requests) == ([0, 1, 3], 4)
    assert lowest.batch([])["positions"].shape == (0, 3)


def test_a_selection_outlives_growth_and_fails_on_a_replacement(serve):
    server = serve(env={"SLABD_WRITE_TOKEN": "w" * 32})
    writer = slabd.connect(server.url, "w" * 32)
    writer.upload("run", IMAGES[1:3], append=True)
    frames = slabd.connect(server.url).frames()
    writer.upload("run", IMAGES[4], append=True)
    energies = [atoms.get_potential_energy() for atoms in IMAGES[1:3]]
    assert [frame["energy"] for frame in frames] == energies
    assert frames.stats()["keys"]["energy"]["mean"] == pytest.approx(np.mean(energies))
    assert len(writer.frames()) == 3
    writer.upload("run", IMAGES[4:9], replace=True)
    for read in lambda: frames[0], frames.stats:
        with pytest.raises(slabd.Error) as caught:
            read()
        assert caught.value.status == 409


def test_a_file_is_uploaded_and_a_bad_one_names_its_fault(serve, tmp_path):
    server, file = serve("--max-upload", "100K"), tmp_path / "run.xyz"
    client = slabd.connect(server.url)
    ase.io.write(file, IMAGES[1:3])
    assert client.upload("run", file)["frames"] == 2
    assert client.get("/v1/trajectories/run/file") == file.read_bytes()
    for text, status, words in [
        (b"2\n\nH 0 0 0\nH 0 x 0\n", 422, "line 4"),
        (bytes(200_000), 413, "max-upload"),
    ]:
        file.write_bytes(text)
        with pytest.raises(slabd.Error, match=words) as caught:
            client.upload("bad", file)
        assert caught.value.status == status
    with pytest.raises(slabd.Error, match="cannot read"):
        client.upload("bad", tmp_path / "absent")


def test_an_upload_streams_and_is_dropped_if_its_source_fails(serve):
    server = serve()

    def images():
        yield from IMAGES * 10
        arrived = (server.store / "uploads").glob
        wait_until(lambda: any(file.stat().st_size for file in arrived("*")), "the first frames")
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        slabd.connect(server.url).upload("run", images())
    wait_until(lambda: not any((server.store / "uploads").glob("*")), "the upload to go")
    assert server.json("/v1/trajectories")["total"] == 0


@pytest.mark.parametrize(("count", "world"), [(0, 2), (1, 3), (5, 4), (97, 1), (500, 7)])
@pytest.mark.parametrize("budget", [10, 100])
def test_the_sampler_gives_ranks_equal_steps_within_the_budget(count, world, budget):
    frames = SimpleNamespace(natoms=np.random.default_rng(count).integers(1, 30, count))
    samplers = [slabd.AtomBudgetSampler(frames, budget, rank, world, 5) for rank in range(world)]
    epochs = []
    for epoch in 0, 1:
        for sampler in samplers:
            sampler.set_epoch(epoch)
        assert len({len(list(sampler)) for sampler in samplers} | {len(samplers[0])}) == 1
        batches = [batch for sampler in samplers for batch in sampler]
        assert all(len(batch) == 1 or frames.natoms[batch].sum() <= budget for batch in batches)
        seen = [index for batch in batches for index in batch]
        assert set(seen) == set(range(count)) and all(batches)
        assert len(seen) == count or all(len(batch) == 1 for batch in batches)
        epochs.append(seen)
    assert count < 50 or epochs[0] != epochs[1]


def test_the_guide_runs_on_the_demo(serve, data, tmp_path):
    """test_client_torch.py covers the blocks that install the client, and that need torch."""
    write_demo(data)
    reader = Reader(f"127.0.0.1:{serve().port}", tmp_path)
    reader.follow(block for block in blocks_of("docs/guides/python.md") if block[0] == "python")
    made = reader.variables
    assert made["share"]["encoder.layer.0.output.dense.weight"].shape == (64, 64)
    assert made["server"].get("/v1/trajectories/round3")["frames"] == 6
    assert len(made["paper"]) == len(made["server"].frames(where="forces", unique="structure"))
