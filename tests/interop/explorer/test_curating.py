"""Narrows a selection by clicks in Chromium and freezes it, and compares with the file."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import Tab, chromium
from tests.support.models import write
from tests.support.server import BIN
from tests.support.xyz import xyz_frame

pytestmark = pytest.mark.skipif(
    BIN.parent.name == "sanitize", reason="it tests the page, which the sanitizers do not see"
)

KINDS = ["bulk", "<b>a|b, c", "slab"]
ENERGIES = np.random.default_rng(0).normal(-10, 2, 300)
FRAMES = [(["H", "O", "Cu", "H"][n % 4], KINDS[n % 3], ENERGIES[n]) for n in range(300)]


@pytest.fixture
def tab():
    with chromium() as browser:
        opened = Tab(browser)
        yield opened
        opened.close()


def test_clicks_narrow_a_selection_that_is_then_frozen_and_browsed(serve, data, tab):
    def expect_matches(indexes):
        expect(page.locator("output")).to_have_text(f"{len(indexes)} frames")
        expect(tab.panel("Elements")).to_contain_text(f" {len(indexes)} atoms")

    lines = [xyz_frame([f"{s} 0 0 0"], f'"run type"="{k}" energy={e}') for s, k, e in FRAMES]
    write(data / "set.xyz", b"".join(lines))
    server = serve()
    page = tab.open(server, "frames", where="H|O")
    expect(tab.panel("Elements").get_by_role("button")).to_have_text(["H 150", "O 75"])

    tab.click(f"{KINDS[1]} 75")
    kept = [n for n, (symbol, kind, _) in enumerate(FRAMES) if symbol != "Cu" and kind == KINDS[1]]
    expect_matches(kept)
    counts, edges = np.histogram(ENERGIES[kept], 32)
    energy = page.get_by_role("group", name="energy", exact=True)
    bars = energy.locator("title").all_text_contents()
    assert [int(bar.split(": ")[1]) for bar in bars] == counts.tolist()
    energy.locator("rect").nth(tallest := int(counts.argmax())).click()
    expect_matches([n for n in kept if edges[tallest] <= ENERGIES[n] < edges[tallest + 1]])
    page.go_back()
    expect_matches(kept)
    tab.click("H 50")
    expect_matches(kept := [n for n in kept if FRAMES[n][0] == "H"])

    page.get_by_label("Name").fill("paper/v1")
    page.get_by_label("Description").fill("<i>round 3")
    tab.click("Make dataset")
    expect(tab.panel("Dataset")).to_contain_text("<i>round 3")
    assert [item["frame"] for item in server.items("/v1/datasets/paper/v1/frames")] == kept

    assert server.request("DELETE", "/v1/trajectories/set").status == 204
    page.get_by_role("link", name="Overview").click()
    assert tab.rows("Datasets") == [["paper/v1", "<i>round 3", "50"]]
    page.get_by_role("link", name="paper/v1").click()
    expect_matches(kept)
    tab.panel("Matches").get_by_role("link").nth(3).click()
    shown = tab.facts("Frame")
    assert shown["Origin"] == f"frame {kept[3]} of set"
    assert shown["Energy"] == f"{ENERGIES[kept[3]]:.4f}"

    tab.expect_refusals(409)
    tab.open(server, "frames", dataset="paper/v1", sort="energy")
    page.get_by_label("Name").fill("paper/v1")
    tab.click("Make dataset")
    expect(page.get_by_role("alert")).to_contain_text("never changes")
