"""Each command's report, opened offline in Chromium."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

import dwellgrid
from tests import made

HOSTILE = """</script><img src=x onerror="window.hacked=1">'{{7*7}}<!--"""
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
TILES = "#map .leaflet-tile"
DRAWN = f"""() => [...document.querySelectorAll('{TILES}')]
    .map(tile => tile.toDataURL()).sort().join()"""
COLOUR_AT = f"""([x, y]) => {{
    for (const tile of document.querySelectorAll('{TILES}')) {{
        const box = tile.getBoundingClientRect();
        if (box.left <= x && x < box.right && box.top <= y && y < box.bottom)
            return [...tile.getContext('2d').getImageData(x - box.left, y - box.top, 1, 1).data];
    }}
}}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "there is no chromium on PATH"
        )
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[f"--disable-{each}" for each in QUIET]
        )


@pytest.fixture
def visit(browser):
    """Open a result's report.

    The test fails if the page logs an error, fetches anything or runs a user's text.
    """
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.endswith(".html") or faults.append(request.url))

    def opened(result, width=1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto((result.folder / "report.html").as_uri())
        page.wait_for_selector(TILES)
        return page

    yield opened
    hacked = page.evaluate("window.hacked ?? document.images.length")
    context.close()
    assert not faults and not hacked


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """A town that is dense in the north-east and empty in the south-west.

    It has hostile text wherever that can go.
    """
    folder, random = tmp_path_factory.mktemp("town"), np.random.default_rng(0)
    rows, cols = np.indices((40, 40))
    volume = (random.gamma(9, 100, (40, 40)) * (cols - rows + 10).clip(0)).astype("float32")
    people, names = volume / 200, [f"{HOSTILE}{number}" for number in range(64)]
    census = made.counts(
        folder / "z.parquet",
        made.squares(4, 10),
        made.square_sums(people, 10).round(),
        code=names[:16],
    )
    fine = made.counts(
        folder / "v.parquet",
        made.squares(8, 5),
        made.square_sums(people, 5).round(),
        code=names,
        side=[HOSTILE, "b"] * 32,
    )
    futures = pd.DataFrame(
        {
            "scenario": scenario,
            "year": 2020 + step,
            "people": people.sum() * rate**step,
            "volume_m3": volume.sum() * rate**step,
        }
        for scenario, rate in ((HOSTILE, 1.01), ("fast", 1.03))
        for step in (10, 20)
    )
    dated = {
        2010: made.raster(folder / "a.tif", volume * (cols > rows + 5)),
        2020: made.raster(folder / "b.tif", volume),
    }
    return {
        "grid": {"like": dated[2020]},
        "census": [census],
        "validation": [fine | {"by": "side"}],
        "totals": [{"year": 2010, "count": 9000.0}, {"table": futures, "count": "people"}],
        "layers": {
            "volume": {"raster": dated, "kind": "amount"},
            "urban": {"formula": "volume > 9000"},
        },
        "model": {"method": "proportional", "prior": "volume"},
        "compare": {"models": ["proportional"], "rasters": {HOSTILE: dated[2010]}},
        "growth": {
            "start": 2020,
            "urban": "urban",
            "volume": "volume",
            "demand": futures,
            "runs": 2,
        },
    }


@pytest.fixture(scope="module")
def mapped(recipe, tmp_path_factory):
    return dwellgrid.map_population(
        recipe | {"years": [2010, 2020]}, out=tmp_path_factory.mktemp("map")
    )


@pytest.fixture(scope="module")
def grown(recipe, tmp_path_factory):
    return dwellgrid.grow(recipe, out=tmp_path_factory.mktemp("grow"))


@pytest.fixture(scope="module")
def compared(recipe, tmp_path_factory):
    return dwellgrid.compare(recipe, out=tmp_path_factory.mktemp("compare"))


def place(page, east, south):
    """The screen position of a point of the square town, given as shares of its side."""
    box = page.locator("#map").bounding_box()
    side = 0.96 * min(box["width"], box["height"])
    return [
        box["x"] + box["width"] / 2 + (east - 0.5) * side,
        box["y"] + box["height"] / 2 + (south - 0.5) * side,
    ]


def redraws(page, action):
    before = page.evaluate(DRAWN)
    action()
    page.wait_for_function(f"before => ({DRAWN})() !== before", arg=before, timeout=10_000)


def test_the_map_is_drawn_north_up_with_its_values(visit, mapped):
    page = visit(mapped)
    dense, empty = (
        page.evaluate(COLOUR_AT, place(page, *at)) for at in ((0.91, 0.11), (0.11, 0.91))
    )
    assert dense[3] == 255 and sum(dense[:3]) < 400 and empty == [0xE9, 0xE9, 0xE6, 255]
    page.mouse.move(*place(page, 36.5 / 40, 4.5 / 40))
    shown = float(page.inner_text("#readout").rpartition(" ")[2].replace(",", ""))
    assert shown == pytest.approx(100 * mapped.population.sel(year=2020)[4, 36].item(), rel=0.13)


def test_the_slider_and_the_zoom_change_the_map(visit, mapped):
    page = visit(mapped)
    redraws(page, lambda: page.fill("#years input", "0"))
    assert page.inner_text("#caption") == "2010 9,000 people"
    redraws(page, lambda: page.click(".leaflet-control-zoom-in"))


def test_the_switch_changes_the_scenario(visit, grown):
    page = visit(grown)
    assert sorted(page.locator("#options button").all_text_contents()) == [HOSTILE, "fast"]
    redraws(page, lambda: page.click("#options [aria-pressed=false]"))
    redraws(page, lambda: page.fill("#years input", "0"))


def test_hostile_zone_names_stay_text(visit, mapped):
    page = visit(mapped)
    page.mouse.move(*place(page, 0.9, 0.1))
    assert page.text_content("#readout").startswith(f"{HOSTILE}3\n")
    redraws(page, lambda: page.click("#views >> text=Errors"))
    page.wait_for_timeout(200)  # Leaflet drops a hover that follows another within 32 ms.
    page.mouse.move(*place(page, 0.95, 0.05))
    page.wait_for_selector("#readout >> text=counted")
    assert page.text_content("#readout").startswith(f"{HOSTILE}7\n")
    assert HOSTILE in page.text_content("#accuracy")


@pytest.mark.parametrize(
    ("result", "views"),
    [
        ("mapped", ["Population", "Change", "Errors"]),
        ("grown", ["Population", "Change", "New building", "All building", "Likelihood"]),
        ("compared", ["Population", "Differences"]),
    ],
)
def test_every_view_draws_and_fits_a_phone(visit, request, result, views):
    page = visit(request.getfixturevalue(result), width=360)
    assert page.locator("#views button").all_text_contents() == views
    for view in views[1:]:
        redraws(page, page.get_by_role("button", name=view).click)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_notebook_shows_the_working_report(visit, mapped):
    page, notebook = visit(mapped), mapped.folder / "notebook.html"
    notebook.write_text('<meta charset="utf-8">' + mapped._repr_html_(), "utf-8")
    page.goto(notebook.as_uri())
    assert (
        page.frame_locator("iframe")
        .locator("#caption >> text=people")
        .inner_text()
        .endswith(" people")
    )
