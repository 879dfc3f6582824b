"""The studio, driven in headless Chromium."""

import io
import re
import shutil

import numpy as np
import pytest
from helpers import difference
from PIL import Image, ImageFilter
from scipy import ndimage

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


@pytest.fixture
def page(toy, monkeypatch):
    from stylemixer_jax.studio import launch

    monkeypatch.setattr("stylemixer_jax.pipeline.pictures.painting_size", lambda size, _: size)
    server = launch(toy)
    assert server.local_url.startswith("http://127.0.0.1:") and not server.share_url
    quiet = ["--disable-background-networking", "--disable-component-update"]
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet).new_page()
        page.set_default_timeout(120_000)
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
        page.goto(server.local_url)
        yield page
    server.close()


def fetch(page, url):
    return np.asarray(Image.open(io.BytesIO(page.request.get(url).body())))


def test_a_click_changes_its_region_and_nothing_else(page, toy, photo, paintings, styles, tmp_path):
    for name, picture in zip(("photo", "a", "b"), (photo, *paintings), strict=False):
        picture.save(tmp_path / f"{name}.png")
    page.set_input_files("#photo input[type=file]", tmp_path / "photo.png")
    page.set_input_files("#paintings input[type=file]", [tmp_path / "a.png", tmp_path / "b.png"])
    shown = page.locator("#result img")

    def click(choice, x, y):
        before = shown.get_attribute("src")
        page.get_by_label(choice, exact=True).check()
        box = shown.bounding_box()
        scale = min(box["width"] / 96, box["height"] / 64)
        position = {
            "x": box["width"] / 2 + (x - 48) * scale,
            "y": box["height"] / 2 + (y - 32) * scale,
        }
        shown.click(position=position)
        sync_api.expect(shown).not_to_have_attribute("src", before, timeout=60_000)
        return fetch(page, shown.get_attribute("src"))

    first, automatic = fetch(page, shown.get_attribute("src")), toy.stylize(photo, styles[:2])
    assert difference(first, automatic.image) < 0.1
    # At a border a pixel is shared, so this clicks where it is furthest from any.
    whole = np.pad(
        np.logical_or(
            *((first == np.asarray(toy.stylize(photo, x).image)).all(-1) for x in styles[:2])
        ),
        1,
    )
    y, x = map(int, ndimage.maximum_position(ndimage.distance_transform_edt(whole)[1:-1, 1:-1]))
    other = 1 - automatic.assignment[y, x]
    second = click(("1. a", "2. b")[other], x, y)
    assert difference(second[y, x], np.asarray(toy.stylize(photo, styles[other]).image)[y, x]) <= 1

    third = click("The photo", x, y)
    region = Image.fromarray(np.uint8(255 * (third == photo).all(-1)))
    elsewhere = np.asarray(region.filter(ImageFilter.MaxFilter(9))) == 0
    assert region.getpixel((x, y)) and elsewhere.mean() > 0.4
    assert difference(second[elsewhere], first[elsewhere]) < 0.1

    page.get_by_text("Save at full size").click()
    saved = fetch(page, page.locator("#download a[download]").get_attribute("href"))
    assert difference(saved, third) == 0


def test_a_bad_upload_is_named_as_text(page, paintings, tmp_path):
    (tmp_path / "page.jpg").write_text("<html>")
    paintings[0].save(tmp_path / "a.png")
    page.set_input_files("#photo input[type=file]", tmp_path / "page.jpg")
    page.set_input_files("#paintings input[type=file]", tmp_path / "a.png")
    assert page.get_by_text("not a picture").first.inner_text().startswith("page.jpg: ")
