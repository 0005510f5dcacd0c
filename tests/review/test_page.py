"""The page in Chromium, on the demo's pictures and with the real networks."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import perbite_tui
from perbite_core import query

pytestmark = pytest.mark.optional
DEMO, MARKUP = Path(perbite_tui.__file__).with_name("demo"), "<img src=x onerror=alert(1)>"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("It needs Chromium.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def measured(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    rows = [
        f"{item},{DEMO}/{name}_before.jpg,{DEMO}/{name}_after.jpg,{mm}"
        for item, name, mm in ((MARKUP, "roll", 240), ("fillet", "fillet", 220))
    ]
    (folder / "m.csv").write_text("\n".join(["item,before,after,plate_diameter_mm", *rows]))
    command = "run", folder / "m.csv", "--out", folder / "run"
    subprocess.run([sys.executable, "-m", "perbite_tui", *command], check=True)
    return folder / "run"


@pytest.fixture
def run(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "run")


@pytest.fixture
def page(browser, run, serving):
    with serving(run) as address, browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        faults, requests = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        expect(page.locator("#item")).to_have_text(MARKUP)
        yield page
        assert faults == []
        assert all(one.startswith(address.partition("?")[0]) for one in requests)


def answer(page, key, text):
    page.keyboard.press(key)
    page.locator("#answer").fill(text)
    page.keyboard.press("Enter")


def decisions(page, count):
    expect(page.locator("#decisions li")).to_have_count(count)


def test_keys_and_buttons_decide(page, run):
    answer(page, "p", "62,4 %")
    expect(page.locator("#foods")).to_contain_text("62%")
    page.keyboard.press("1")
    answer(page, "r", MARKUP)
    expect(page.locator("#foods")).to_contain_text(MARKUP)
    answer(page, "p", "lots")
    expect(page.locator("#message")).to_contain_text("0 to 100%")
    page.keyboard.type("0y")
    expect(page.locator("#item")).to_have_text("fillet")
    page.get_by_role("button", name="All eaten").click()
    decisions(page, 1)
    page.keyboard.press("z")
    decisions(page, 0)
    answer(page, "x", "blurred")
    expect(page.locator("#status")).to_have_text("excluded")
    page.keyboard.press("n")
    expect(page.locator("#end")).to_contain_text("Every measured meal has been reviewed")

    rows = query(run, "SELECT food, consumed_share, missing FROM food_intake").rows
    assert rows == [(MARKUP, pytest.approx(0.624), None), ("food 1", None, "excluded")]


def test_a_click_removes_a_food_and_adds_it_back_and_the_brush_adds_more(page, run):
    def left_ml():
        return query(run, "SELECT after_ml FROM pairs").rows[0][0]

    measured_ml, (mask,) = left_ml(), query(run, "SELECT food_mask_path FROM states").rows[1]
    food = np.asarray(Image.open(run / mask)) > 0
    y, x = np.argwhere(food).mean(axis=0) / food.shape
    box = page.locator("canvas").nth(1).bounding_box()
    spot = box["x"] + x * box["width"], box["y"] + y * box["height"]
    for count, (key, expected_ml) in enumerate((("d", 0), ("a", measured_ml)), 1):
        page.keyboard.press(key)
        expect(page.locator(f"[data-key={key}]")).to_have_attribute("aria-pressed", "true")
        page.mouse.click(*spot)
        decisions(page, count)
        assert left_ml() == pytest.approx(expected_ml, abs=measured_ml / 5)

    clicked_ml = left_ml()
    page.get_by_role("button", name="Brush").click()
    expect(page.locator("[data-key=b]")).to_have_attribute("aria-pressed", "true")
    page.mouse.move(*spot)
    page.mouse.down()
    page.mouse.move(spot[0] + box["width"] / 4, spot[1], steps=5)
    page.mouse.up()
    decisions(page, 3)
    assert left_ml() > clicked_ml


@pytest.mark.parametrize("size", [(1366, 768), (768, 1024)])
def test_both_photos_and_the_buttons_fit_a_laptop_and_a_tablet(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    boxes = [one.bounding_box() for one in page.locator("canvas, main button:visible").all()]
    assert all(b["x"] + b["width"] <= size[0] and b["y"] + b["height"] <= size[1] for b in boxes)
    assert boxes[0]["y"] == boxes[1]["y"]
