"""Walks each view of the explorer in Chromium, and compares what it shows with the files."""

import io
import json
import os
import random
import re
import subprocess
import sys

import gguf
import ml_dtypes
import numpy as np
import pytest
import yaml
from ase.data import atomic_numbers
from ase.data.colors import jmol_colors
from playwright.sync_api import expect

from tests.support.browser import Tab, chromium
from tests.support.gguf_files import dequantised, random_blocks, write_gguf
from tests.support.ingest import store_locked
from tests.support.models import NUMPY_DTYPES, Tensor, parsed, random_index, write, write_model
from tests.support.server import BIN, ROOT, Server, wait_until
from tests.support.xyz import ase_frames, molecules_text, split_frames, xyz_frame

pytestmark = pytest.mark.skipif(
    BIN.parent.name == "sanitize", reason="it tests the page, which the sanitizers do not see"
)

MARKUP = "<img src=x onerror=alert(1)>"
RNG = np.random.default_rng(0)
WEIGHTS = {f"layer.{n}.{part}": RNG.normal(size=(4, 6)) for n in range(12) for part in "qk"}
WEIGHTS |= {
    "embedding": RNG.normal(size=(1000, 500)).astype(np.float32),
    "broken": np.array([[1, np.nan, -2], [np.inf, 0, 3]], np.float32),
    "counter": np.array(2**63 - 1),
    "empty": np.zeros((0, 3), np.float32),
    MARKUP: np.arange(3, dtype=np.int32),
}
TUNED = WEIGHTS | {f"layer.{n}.q": WEIGHTS[f"layer.{n}.q"] * (1 + n / 100) for n in (3, 11, 7)}
KINDS = {
    dtype: Tensor.of(RNG.uniform(1, 4, (3, 4)).astype(NUMPY_DTYPES[dtype]))
    for dtype in ("BF16", "F8_E4M3", "F8_E8M0", "C64")
}
KINDS |= {
    "F4": Tensor.of(RNG.uniform(1, 4, (3, 4)).astype(ml_dtypes.float4_e2m1fn)),
    "F6_E2M3": Tensor.random("F6_E2M3", (3, 4)),
}
DIVERGED = np.linspace(1, 1.0001, 3 * 300 * 40).reshape(3, 300, 40)
DIVERGED[1, 203, 31], DIVERGED[2, 1, 0] = np.nan, np.inf
MANY = 30_000
MOLECULES = molecules_text(60)
ATOMS = ase_frames(MOLECULES)
LONG = 5000
SLAB = xyz_frame(
    ["Cu 1 1 1 F", "O 4 4 4 T"],
    f'Lattice="5 0 0 0 6 0 0 0 7" Properties=species:S:1:pos:R:3:move_mask:L:1 by="{MARKUP}"',
)
PIXELS = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
PICTURE = "canvas => canvas.toDataURL()"
VIEWS = [
    ("", {}, "Job 1"),
    ("job", {"id": 1}, "line 3"),
    ("model", {"name": "org/base"}, "finite"),
    ("model", {"name": "org/base", "tensor": "embedding"}, "A sample of"),
    ("compare", {"name": "org/base", "with": "tuned"}, "3 changed"),
    ("frames", {}, "Previous"),
    ("trajectory", {"name": "molecules"}, "Hash"),
    ("api", {"route": "getTensor"}, "basic indexing"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("explorer")
    data = root / "data"
    for name, arrays in {"org/base": WEIGHTS, "tuned": TUNED}.items():
        tensors = {key: Tensor.of(array) for key, array in arrays.items()}
        write_model(data / name, tensors, __metadata__={MARKUP: MARKUP})
    write_model(data / "kinds", KINDS | {"diverged": Tensor.of(DIVERGED)})
    one = Tensor.of(np.ones(1, np.float32))
    write_model(data / "many", {f"experts.{n // 2}.w{n % 2}": one for n in range(MANY)})
    write(data / "molecules.xyz", MOLECULES)
    write(data / "long.xyz", b"".join(xyz_frame(["He 0 0 0"], f"energy={n}") for n in range(LONG)))
    write(data / f"{MARKUP}.xyz", SLAB)
    write(data / "bad.xyz", b"1\n\nH 0 zero 0\n")
    with Server(data, root / "store") as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def tab(browser):
    opened = Tab(browser)
    yield opened
    opened.close()


def number(text):
    return float(text.replace(",", ""))


def assert_shows_statistics(tab, array):
    expect(tab.panel("Statistics").locator("dd").first).to_have_text(f"{array.size:,}")
    shown, array = tab.facts("Statistics"), array.astype(np.float64)
    expected = {"Min": array.min(), "Max": array.max(), "Mean": array.mean(), "Std": array.std()}
    assert {key: number(shown[key]) for key in expected} == pytest.approx(expected, rel=1e-4)
    bars = tab.page.locator(".histogram title").all_text_contents()
    assert [number(bar.split(": ")[1]) for bar in bars] == list(np.histogram(array, 32)[0])


def test_overview_lists_entries_and_each_files_error(server, tab):
    page = tab.open(server)
    assert [row[:2] for row in tab.rows("Models")] == [
        ["kinds", str(len(KINDS) + 1)],
        ["many", "30,000"],
        ["org/base", str(len(WEIGHTS))],
        ["tuned", str(len(WEIGHTS))],
    ]
    assert [(row[0], row[2]) for row in tab.rows("Trajectories")] == [
        (MARKUP, "1"),
        ("long", "5,000"),
        ("molecules", "60"),
    ]
    expect(tab.panel("Jobs")).to_contain_text(re.compile("7 ingested, 1 failed.*bad.xyz line 3"))
    page.keyboard.press("/")
    page.keyboard.type("mol")
    expect(tab.panel("Trajectories").get_by_role("link")).to_have_text(["molecules"])
    page.get_by_role("link", name="Job 1").click()
    files = tab.rows("Files")
    assert len(files) == 8 and files[0][:2] == ["bad.xyz", "failed"] and "zero" in files[0][2]


def test_tree_leads_by_keyboard_to_a_tensors_values(server, tab):
    page = tab.open(server, "model", name="org/base")
    assert tab.facts("Parameters")["F64"] == str(24 * 24)
    page.locator("summary", has_text="layer.").focus()
    groups = page.locator("details details summary .name")
    expect(groups).to_have_text([f"{n}." for n in range(12)])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(page.locator("[data-name='layer.0.k']")).to_have_text("k4 × 6 F64192 B")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert_shows_statistics(tab, WEIGHTS["layer.0.k"])
    shown = np.array(tab.rows("First values"), float)[:, 1:]
    np.testing.assert_allclose(shown, WEIGHTS["layer.0.k"], rtol=1e-4)
    page.get_by_label("Search tensors").fill("1*.q")
    expect(page.get_by_text("0 matches")).to_be_visible()
    page.get_by_label("Search tensors").fill(".11.")
    expect(page.locator(".tree .name")).to_have_text(["layer.11.k", "layer.11.q"])
    page.locator("[data-name='layer.11.q']").click()
    expect(page.locator("h2.name")).to_have_text("layer.11.q")
    page.go_back()
    expect(page.locator("h2.name")).to_have_text("layer.0.k")
    page.locator("h1 a").click()
    expect(page.get_by_label("Search tensors")).to_have_value("")
    page.go_back()
    expect(page.locator(".tree .name")).to_have_text(["layer.11.k", "layer.11.q"])


def test_a_slice_is_drawn_fetched_and_kept_in_the_url(server, tab, tmp_path):
    page = tab.open(server, "model", name="org/base", tensor="embedding")
    assert_shows_statistics(tab, WEIGHTS["embedding"])
    page.get_by_label("Slice").fill("900:100:-2, 5:25")
    part = WEIGHTS["embedding"][900:100:-2, 5:25]
    assert_shows_statistics(tab, part)
    page.reload()
    assert_shows_statistics(tab, part)
    pixels = np.reshape(page.locator(".heat canvas").evaluate(PIXELS), (100, 20, 4))
    is_strong = abs(part[::4]) > 0.1
    assert ((pixels[..., 0] > pixels[..., 2]) == (part[::4] > 0))[is_strong].all()

    np.testing.assert_array_equal(np.load(io.BytesIO(tab.download())), part)
    np.testing.assert_array_equal(np.load(io.BytesIO(tab.run_curl(tmp_path))), part)
    np.testing.assert_array_equal(tab.run_python(), part)

    page.locator(".heat canvas").click(position={"x": 1, "y": 1})
    assert_shows_statistics(tab, part[:50, :16])
    page.go_back()
    assert_shows_statistics(tab, part)

    tab.expect_refusals(400)
    page.get_by_label("Slice").fill("1000")
    detail = server.get("/v1/models/org/base/tensors/embedding", slice="1000").problem(400)
    expect(page.get_by_role("alert")).to_have_text(detail)


def test_slices_are_rewritten_as_numpy_reads_them(server, tab):
    rng, array = random.Random(0), np.arange(5 * 7 * 3).reshape(5, 7, 3)
    cases = [case for _ in range(500) if array[(case := random_index(rng, array.shape))[0]].size]
    rewritten = tab.open(server).evaluate(
        """async ([slices, shape]) => {
          const {sliceOf, spansOf} = await import("/ui/models/slicing.js");
          return slices.map(slice => sliceOf(spansOf(slice, shape)));
        }""",
        [[text for _, text in cases], list(array.shape)],
    )
    assert len(cases) > 100
    for (index, text), other in zip(cases, rewritten, strict=True):
        assert eval(f"array[{other}]").tolist() == array[index].tolist(), text


def test_nans_stand_out_and_odd_tensors_are_shown(server, tab):
    page = tab.open(server, "model", name="org/base")
    assert tab.rows("Health of the tensors") == [["broken", "1", "1", "1"]]
    tab.panel("Health of the tensors").get_by_role("link").click()
    expect(tab.panel("First values").locator(".bad")).to_have_text(["NaN", "Infinity"])
    expect(tab.panel("Statistics").locator(".bad")).to_have_text(["1", "1"])
    pixels = np.reshape(page.locator(".heat canvas").evaluate(PIXELS), (2, 3, 4))
    assert ((pixels == [255, 0, 170, 255]).all(axis=2) == ~np.isfinite(WEIGHTS["broken"])).all()
    tab.open(server, "model", name="org/base", tensor="counter")
    expect(tab.panel("First values")).to_contain_text(str(2**63 - 1))
    tab.open(server, "model", name="org/base", tensor="empty")
    expect(tab.panel("Statistics")).to_contain_text("no elements")


def test_a_nan_that_the_heat_map_misses_is_found(server, tab):
    page = tab.open(server, "model", name="kinds", tensor="diverged", slice=":, ::-1")
    ticks = page.locator(".histogram .ticks span")
    expect(ticks).to_have_count(5)
    shown = [float(tick) for tick in ticks.all_text_contents()]
    np.testing.assert_allclose(shown, np.linspace(1, 1.0001, 5), atol=1e-6, rtol=0)
    expect(tab.panel("Heat map")).to_contain_text("A sample of")
    assert not page.locator(".ring").count()
    tab.click("Find the first NaN or infinity")
    expect(tab.panel("Heat map")).to_contain_text("1 NaN or infinite, at [1, 203, 31]")
    page.locator(".ring").hover(force=True)
    expect(page.locator(".readout")).to_have_text("[1, 203, 31] = NaN")


@pytest.mark.parametrize("dtype", ["BF16", "F8_E4M3", "F8_E8M0", "F4", "F6_E2M3", "C64"])
def test_every_line_offered_for_an_odd_dtype_fetches_it(server, tab, tmp_path, dtype):
    page, source = tab.open(server, "model", name="kinds", tensor=dtype), KINDS[dtype]
    labels = []
    for label in tab.offers():
        labels.append(label)
        body = tab.run_curl(tmp_path)
        if label.startswith("NPY"):
            fetched = tab.run_python()
            np.testing.assert_array_equal(fetched, source.array().astype(fetched.dtype))
        elif label == "Raw bytes":
            assert body == tab.run_python() == source.data
        elif label == "Statistics":
            assert tab.run_python()["max"] == source.array().astype(float).max()
        elif label == "JSON":
            assert tab.run_python()["shape"] == json.loads(body)["shape"] == list(source.shape)
        else:
            assert parsed(body) == {dtype: source}
            assert tab.run_python()[dtype].tobytes() == source.data
    assert {"safetensors", "Raw bytes"} <= set(labels)
    assert not page.locator(".warning").count()


def test_quantised_and_scaled_tensors_show_true_values_or_say_that_they_do_not(
    data, serve, tab, tmp_path
):
    blocks = gguf.quantize(
        RNG.normal(size=(4, 64)).astype(np.float32), gguf.GGMLQuantizationType.Q8_0
    )
    write_gguf(data / "q.gguf", {"w": ("Q8_0", blocks)})
    write_gguf(data / "iq.gguf", {"w": ("IQ1_S", random_blocks("IQ1_S", (2, 256)))})
    stored, scale = KINDS["F8_E4M3"], Tensor.of(np.array(300, np.float32))
    scaled = stored.array().astype(np.float32) * 300
    write_model(data / "fp8", {"w": stored, "w_scale": scale})
    write_model(data / "nvfp4", {"w": stored, "w_scale": scale, "w_scale_2": scale})
    write_model(data / "wide", {"w": Tensor.of(scaled)})
    server, downloads = serve(), tmp_path / "downloads"
    downloads.mkdir()
    for name, values in {"q.gguf": dequantised("Q8_0", blocks), "fp8": scaled}.items():
        page = tab.open(server, "model", name=name, tensor="w")
        assert_shows_statistics(tab, values)
        assert number(tab.rows("First values")[0][1]) == pytest.approx(values[0, 0], rel=1e-4)
        expect(tab.panel("Heat map").locator("canvas")).to_be_visible()
        for label in tab.offers():
            assert b'"status"' not in tab.run_curl(downloads)
            if label == "NPY":
                np.testing.assert_array_equal(tab.run_python(), values)

    tab.open(server, "model", name="q.gguf")
    page.get_by_label("What to fetch").select_option("Whole model as safetensors, in F32")
    np.testing.assert_array_equal(tab.run_python()["w"], dequantised("Q8_0", blocks))
    tab.open(server, "model", name="iq.gguf", tensor="w")
    expect(tab.panel("Statistics")).to_contain_text("IQ1_S is not read as real numbers")
    assert list(tab.offers()) == ["Raw bytes"]

    tab.open(server, "compare", name="fp8", **{"with": "wide"})
    expect(tab.panel("Tensors by change")).to_contain_text("1 unscaled")
    tab.click("Apply the scales")
    expect(tab.panel("Tensors by change")).to_contain_text("1 same")

    tab.expect_refusals(400)
    tab.open(server, "model", name="nvfp4", tensor="w")
    expect(page.locator(".warning")).to_contain_text(re.compile("unscaled.*NVFP4"))
    assert_shows_statistics(tab, stored.array())
    expect(tab.panel("Heat map").locator("canvas")).to_be_visible()


def test_markup_in_names_and_metadata_is_text(server, tab):
    page = tab.open(server, "model", name="org/base")
    assert tab.facts("Metadata") == {MARKUP: MARKUP}
    page.locator(".tree").get_by_text(MARKUP).click()
    expect(page.locator("h2.name")).to_have_text(MARKUP)
    assert tab.rows("First values") == [["0", "0", "1", "2"]]
    assert not page.locator("main img").count()
    tab.open(server, "trajectory", name=MARKUP)
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert tab.facts("Metadata")["by"] == MARKUP
    assert not page.locator("main img").count()


def test_a_second_model_ranks_the_tensors_by_change(server, tab):
    page = tab.open(server, "model", name="org/base")
    page.get_by_label("Second model").select_option("tuned")
    tab.click("Compare")
    expect(tab.panel("Tensors by change")).to_contain_text(f"3 changed{len(WEIGHTS) - 3} same")
    assert [(row[0], row[2]) for row in tab.rows("Tensors by change")] == [
        (f"layer.{n}.q", str(n / 100)) for n in (11, 7, 3)
    ]


def test_a_large_model_is_read_only_in_part_until_asked(server, tab):
    page = tab.open(server, "model", name="many")
    expect(page.get_by_role("button", name="Show more of 14,500")).to_be_visible()
    assert page.locator(".tree summary").count() == 501
    tab.click("Read the rest")
    expect(tab.panel("Health of the tensors")).to_contain_text("30,000 finite")
    tab.click("Show more of 14,500")
    expect(page.locator(".tree summary")).to_have_count(1001)
    assert len(tab.run_python()["items"]) == MANY
    tab.open(server, "model", name="many", tensor="experts.1040.w1")
    expect(page.locator(".tree [aria-current]")).to_be_in_viewport()


def test_where_counts_sorts_and_pages(server, tab):
    page = tab.open(server, "frames")
    expect(page.locator("output")).to_have_text(f"{LONG + 61:,} frames")
    page.get_by_label("Where").fill("O>0,energy<-20")
    matches = sorted(
        (atoms.get_potential_energy(), index)
        for index, atoms in enumerate(ATOMS)
        if "O" in atoms.symbols and atoms.get_potential_energy() < -20
    )
    expect(page.locator("output")).to_have_text(f"{len(matches)} frames")
    tab.click("Energy")
    expect(page.get_by_role("button", name="Energy ↑")).to_be_focused()
    tab.click("Next")
    expect(page.locator(".pager")).to_contain_text("26–")
    page.reload()
    assert [(row[1], row[4]) for row in tab.rows("Matches")] == [
        (str(index), f"{energy:.4f}") for energy, index in matches[25:50]
    ]
    page.get_by_label("What to fetch").select_option("All matches as extended XYZ, as written")
    assert tab.download() == b"".join(split_frames(MOLECULES)[index] for _, index in matches)

    tab.expect_refusals(400)
    page.get_by_label("Where").fill("enrgy<1")
    detail = server.get("/v1/frames", where="enrgy<1").problem(400)
    expect(page.get_by_role("alert")).to_have_text(detail)


def test_a_trajectory_is_plotted_and_plays(server, tab):
    page = tab.open(server, "trajectory", name="molecules", frame=7)
    shown = tab.facts("Frame")
    assert shown["Formula"] == ATOMS[7].get_chemical_formula("hill")
    assert shown["Energy"] == f"{ATOMS[7].get_potential_energy():.4f}"
    series = {
        "energy": np.array([atoms.get_potential_energy() for atoms in ATOMS]),
        "fmax": np.array([np.linalg.norm(atoms.get_forces(), axis=1).max() for atoms in ATOMS]),
    }
    for key, values in series.items():
        heights = re.findall(r",([^ML]+)", page.locator(f".{key} .line").get_attribute("d"))
        expected = 100 * (values.max() - values) / np.ptp(values)
        np.testing.assert_allclose(np.array(heights, float), expected, atol=1e-6)
    tab.click("Play")
    expect(page.locator("canvas")).to_have_attribute("aria-label", re.compile(r"Frame [1-5]\d:"))
    tab.click("Pause")
    index = int(page.get_by_label("Frame", exact=True).and_(page.locator("input")).input_value())
    expect(page).to_have_url(re.compile(f"frame={index}$"))
    page.get_by_label("What to fetch").select_option("This frame as extended XYZ")
    assert tab.download() == split_frames(MOLECULES)[index]


def test_a_long_trajectory_is_sampled_and_zooms(server, tab):
    page = tab.open(server, "trajectory", name="long", frame=3000)
    expect(page.locator(".plot .down span")).to_have_text(["4990", "0"])
    tab.click("Zoom to this frame")
    expect(page.locator(".plot .down span")).to_have_text(["3249", "2750"])
    page.get_by_label("What to fetch").select_option("Table of frames as JSON")
    assert [item["energy"] for item in tab.run_python()["items"]] == list(range(LONG))


def test_a_large_frame_is_read_when_asked_and_sampled_fairly(serve, data, tab):
    padding = "0" * 20
    rows = [
        f"{'OHH'[n % 3]} {n % 40}.{padding} {n // 40 % 40}.{padding} {n // 1600}.{padding}"
        for n in range(60_000)
    ]
    file = write(data / "water.xyz", xyz_frame(rows, "energy=0.0000123"))
    page = tab.open(serve(), "trajectory", name="water")
    expect(page.locator("main")).to_contain_text(f"about {file.stat().st_size / 2**20:.1f} MiB")
    assert not any("/frames/0" in url for url in tab.requests)
    tab.click("Read and draw")
    shown = tab.facts("Frame")
    assert (shown["Formula"], shown["Energy"]) == ("H40000O20000", "1.23e-5")
    expect(page.locator(".viewer .legend")).to_contain_text("20,000 of 60,000 drawn")
    colours = page.evaluate("""async () => {
      const {sceneOf} = await import("/ui/frames/scene.js");
      const frame = await (await fetch("/v1/trajectories/water/frames/0")).json();
      return sceneOf(frame).balls.map(ball => ball.colour).join();
    }""")
    assert colours.count("#ff0d0d") == pytest.approx(20_000 / 3, rel=0.05)


def test_a_frame_has_its_colours_cell_and_fixed_atoms_and_turns(server, tab):
    page = tab.open(server, "trajectory", name=MARKUP)
    assert tab.facts("Frame")["Cell"] == "5 × 6 × 7"
    expect(page.locator(".viewer .legend > span")).to_have_text(["Cu 1", "O 1", "✕ 1 fixed"])
    canvas = page.locator("canvas")
    count_near = """(c, colour) => {
      const {data} = c.getContext("2d").getImageData(0, 0, c.width, c.height);
      return data.filter((_, i) => i % 4 == 0 && data[i + 3] > 99 &&
        colour.every((value, k) => Math.abs(data[i + k] - value) < 8)).length;
    }"""
    colours = [(255 * jmol_colors[atomic_numbers[symbol]]).tolist() for symbol in ("Cu", "O")]
    for colour in [*colours, [0x8A, 0x92, 0x9C]]:
        wait_until(lambda colour=colour: canvas.evaluate(count_near, colour) > 50, colour, 30)
    before = canvas.evaluate(PICTURE)
    canvas.drag_to(canvas, target_position={"x": 50, "y": 50})
    wait_until(lambda: canvas.evaluate(PICTURE) != before, "the frame to turn", 30)
    page.keyboard.press("0")
    wait_until(lambda: canvas.evaluate(PICTURE) == before, "the frame to turn back", 30)


def test_reference_has_every_route_of_the_spec(server, tab):
    spec = yaml.safe_load((ROOT / "openapi.yaml").read_text())
    routes = [
        method.upper() + path
        for path, item in spec["paths"].items()
        for method in item
        if method != "parameters"
    ]
    page = tab.open(server, "api")
    expect(page.locator(".route")).to_have_count(len(routes))
    page.locator(".route").evaluate_all("routes => routes.forEach(route => route.open = true)")
    expect(page.locator(".route .body")).to_have_count(len(routes))
    words = page.locator("summary > .method, summary > code").all_text_contents()
    assert sorted(map("".join, zip(words[::2], words[1::2], strict=True))) == sorted(routes)
    names = page.locator(".route", has_text="Compare the values").locator("dt").all_text_contents()
    assert {"model", "with", "limit", "rel_l2", "detail"} <= set(names)


def test_each_view_fits_a_narrow_dark_window_and_stays_on_the_server(server, browser):
    tab = Tab(browser, viewport={"width": 360, "height": 700}, color_scheme="dark")
    for view, query, words in VIEWS:
        page = tab.open(server, view, **query)
        expect(page.locator("main")).to_contain_text(words)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
        assert tab.lines("curl").startswith(f"curl '{server.url}/")
    background = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64
    assert all(url.startswith(server.url) for url in tab.requests)
    tab.close()


def test_an_unknown_name_gets_the_servers_words(server, tab):
    tab.expect_refusals(404)
    page = tab.open(server, "model", name="tuner")
    expect(page.get_by_role("alert")).to_have_text(server.get("/v1/models/tuner").problem(404))


def test_an_empty_server_takes_dropped_files(serve, tab):
    server = serve()
    page = tab.open(server)
    expect(tab.panel("Nothing here yet")).to_be_visible()
    tab.drop("run.xyz", SLAB)
    assert tab.rows("Trajectories")[0][:3] == ["run", "extxyz", "1"]
    expect(tab.panel("Nothing here yet")).to_be_hidden()
    assert server.read("/v1/trajectories/run/file") == SLAB

    tab.expect_refusals(409)
    tab.drop("run.xyz", MOLECULES)
    tab.click("Replace")
    expect(tab.panel("Trajectories").locator("td").nth(2)).to_have_text("60")
    tab.drop("bad.xyz", b"1\n\nH 0 zero 0\n")
    expect(tab.panel("Uploads").locator(".error")).to_contain_text("line 3")
    expect(page.get_by_role("link", name="Job 3")).to_be_visible()


def test_back_returns_to_the_same_page_of_the_overview(serve, data, tab):
    for n in range(30):
        write(data / f"run{n:02}.xyz", SLAB)
    server = serve()
    server.request("PUT", "/v1/caches/samples", {"config": "a"})
    for key in (1, 2):
        server.request("PUT", f"/v1/caches/samples/{key}", b"value")
    for key in (1, 1, 2, 3):
        server.get(f"/v1/caches/samples/{key}")
    tab.page.set_viewport_size({"width": 1000, "height": 400})
    page = tab.open(server)
    assert [row[:4] for row in tab.rows("Sample caches")] == [["samples", "2", "3", "1"]]
    tab.click("Next")
    page.get_by_role("link", name="run29").click()
    expect(page.locator("h1")).to_have_text("run29")
    page.go_back()
    expect(page.get_by_role("link", name="run29")).to_be_in_viewport()


def test_a_job_is_cancelled_though_its_button_is_redrawn(serve, tab):
    server = serve(env={"SLABD_WRITE_TOKEN": (token := "w" * 32)})
    tab.expect_refusals(401)

    def wait_for_redraws():
        for _ in range(2):
            tab.page.wait_for_event("requestfinished")

    with store_locked(server.store):
        headers = {"Authorization": f"Bearer {token}"}
        job = server.request("POST", "/v1/ingest", SLAB, headers, name="run").json()
        page = tab.open(server, "job", id=job["id"])
        page.get_by_role("button", name="Cancel").hover()
        page.mouse.down()
        wait_for_redraws()
        page.mouse.up()
        page.get_by_role("dialog").press("Escape")
        wait_for_redraws()
        detail = server.request("DELETE", job["url"]).problem(401)
        expect(page.get_by_role("alert")).to_have_text(detail)

        page.get_by_role("link", name="Overview").click()
        tab.panel("Jobs").get_by_role("button", name="Cancel").click()
        page.get_by_role("dialog").locator("input").fill(token)
        tab.click("Use token")
        expect(tab.panel("Jobs").locator(".badge")).to_have_text("cancelled")
    assert server.json(job["url"])["state"] == "cancelled"
    assert not server.items("/v1/trajectories")


def test_a_model_that_changes_under_its_view_is_reloaded(serve, data, tab):
    np.save(data / "w.npy", np.arange(4.0))
    server = serve()
    page = tab.open(server, "model", name="w", tensor="array")
    assert_shows_statistics(tab, np.arange(4.0))
    tab.expect_refusals(409)
    np.save(data / "w.npy", np.arange(9.0))
    server.ingest("w.npy")
    page.get_by_label("Slice").fill("2:")
    page.get_by_role("button", name="Reload").first.click()
    assert_shows_statistics(tab, np.arange(9.0)[2:])


def test_it_asks_for_a_token_when_the_server_wants_one(serve, data, tab):
    def give(token):
        page.get_by_role("dialog").locator("input").fill(token)
        page.keyboard.press("Enter")

    reader, writer = "r" * 32, "w" * 32
    write(data / "slab.xyz", SLAB)
    server = serve(env={"SLABD_READ_TOKEN": reader, "SLABD_WRITE_TOKEN": writer})
    tab.expect_refusals(401, 403)
    page = tab.open(server, "trajectory", name="slab")
    tab.click("Cancel")
    expect(page.get_by_role("alert")).to_have_text(server.get("/v1/models").problem(401))
    tab.click("Try again")
    give("wrong")
    expect(page.get_by_role("dialog")).to_contain_text("not one of this server's")
    give(reader)
    page.get_by_label("What to fetch").select_option("The original file")
    assert tab.download() == SLAB
    assert reader not in page.content()
    script = tab.lines("Python") + "\nprint(data.decode(), end='')"
    settings = os.environ | {"SLABD_TOKEN": reader, "PYTHONPATH": str(ROOT / "clients/python")}
    assert subprocess.check_output([sys.executable, "-c", script], env=settings) == SLAB

    # Large enough for the refusal to come while it is still being sent.
    np.save(file := data.parent / "ones.npy", np.ones(4_000_000))
    page.get_by_role("link", name="Overview").click()
    with page.expect_file_chooser() as chooser:
        tab.click("Add files")
    chooser.value.set_files(file)
    expect(page.get_by_role("dialog")).to_contain_text("SLABD_WRITE_TOKEN")
    give(writer)
    assert tab.rows("Models")[0][:2] == ["ones", "1"]
    tab.click("Forget token")
    expect(page.get_by_role("dialog")).to_be_visible()
