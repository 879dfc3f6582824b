"""The studio, driven in headless Chromium. A pin takes a square, and refining inverts."""

import base64
import io
import re
import shutil
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import difference
from PIL import Image

from stylemixer_jax import StyleMixerError
from stylemixer_jax.fusion.things import Things
from stylemixer_jax.progress import progress

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]

NAMES = ("星月夜", "<b>ليل")
PATIENCE = 120_000


class Squares(Things):
    """Outlines can be held back, as if they were being downloaded, or made to fail."""

    def __init__(self):
        self.ready, self.fault = threading.Event(), None

    def prepare(self):
        pass

    def at(self, point):
        if self.fault:
            raise StyleMixerError(self.fault)
        with progress(desc="some/model", total=4) as bar:
            bar.update()
            self.ready.wait()
        distance = np.abs((np.indices((256, 256)).T + 0.5) / 256 - point).max(-1)
        return [100 * (0.1 - distance), 100 * (0.2 - distance)]


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update"]
    expect.set_options(timeout=PATIENCE)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def studio(toy, monkeypatch):
    from stylemixer_jax.studio import launch

    state = SimpleNamespace(things=Squares(), refined=threading.Event(), stopped=threading.Event())
    state.things.ready.set()

    def refine(engine, draft, *_):
        try:
            with progress(desc="Refining", total=2) as bar:
                bar.update()
                while not state.refined.wait(0.02):
                    bar.update(0)
        finally:
            state.stopped.set()
        state.picture = 255 - draft
        return state.picture

    monkeypatch.setattr("stylemixer_jax.pipeline.pictures.painting_size", lambda size, _: (96, 64))
    monkeypatch.setattr("stylemixer_jax.pipeline.stages.outline.Outliner.things", state.things)
    monkeypatch.setattr("stylemixer_jax.pipeline.stages.refine.refine", refine)
    state.server = launch(toy, port=0)
    state.start = lambda: setattr(state, "server", launch(toy, state.server.port))
    yield state
    state.things.ready.set()
    state.server.close()


@pytest.fixture
def page(browser, studio, photo, paintings):
    """With a photo and two paintings, and refining off."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 660}), []
    context.set_default_timeout(PATIENCE)
    outside = re.compile(f"^(?!{re.escape(studio.server.local_url)})http")
    context.route(outside, lambda route: (faults.append(route.request.url), route.abort()))
    context.on("weberror", lambda event: faults.append(event.error))
    page = context.new_page()
    page.goto(studio.server.local_url)
    page.wait_for_url("**/#*")
    page.set_input_files("#photo-file", file("horses", photo))
    page.uncheck("#refine")
    page.set_input_files("#painting-files", list(map(file, NAMES, paintings)))
    yield page
    context.close()
    assert not faults


def file(name, picture):
    stored = io.BytesIO()
    picture.save(stored, "PNG")
    return {"name": f"{name}.png", "mimeType": "image/png", "buffer": stored.getvalue()}


def shown(page, layer="picture", quality="Fast"):
    """Once the page has caught up with the work."""
    expect(page.locator("#status")).to_have_text(f"{quality} picture")
    source = page.get_attribute(f"#result .{layer}", "src")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))))


def areas(page):
    return shown(page, "areas").astype(np.int8)


def brush(page, name):
    return page.locator("#swatches").get_by_title(name)


def on_screen(page, x, y, frame="#result .frame"):
    box = page.locator(frame).bounding_box()
    return box["x"] + (x + 0.5) / 96 * box["width"], box["y"] + (y + 0.5) / 64 * box["height"]


def pin(page, name, x, y):
    brush(page, name).click()
    page.mouse.click(*on_screen(page, x, y))


def drag(page, start, end, frame="#result .frame"):
    page.mouse.move(*on_screen(page, *start, frame))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end, frame), steps=3)
    page.mouse.up()


def drop(page, target, *files):
    script = """(target, files) => {
        const dataTransfer = new DataTransfer();
        for (const [name, bytes] of files) {
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        }
        target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.locator(target).evaluate(script, [(x["name"], list(x["buffer"])) for x in files])


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename == "horses_stylized.png"
    return np.asarray(Image.open(download.value.path()))


def test_the_controls_give_what_the_api_gives(page, toy, photo, paintings):
    assert difference(shown(page), toy.stylize(photo, paintings[:2]).image) < 4  # It is a JPEG.
    for part in ("#photo", "#result", "#palette", "#download", "#vary"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(brush(page, NAMES[1])).to_have_text(NAMES[1])

    pin(page, "The photo", 20, 20)
    pin(page, NAMES[1], 70, 40)
    page.click("#choose-part")

    drag(page, (47.5, 7.5), (-9, 90), "#part .frame")
    page.get_by_text("Use this part").click()
    expect(brush(page, NAMES[1]).locator("div")).to_have_attribute("data-note", "part")
    page.check("#colors")
    # The download does not wait for the page to catch up, and still has the last change.
    page.fill("#strength", "0.4")
    saved = downloaded(page)

    left = np.zeros((64, 96))
    left[8:, :48] = 1
    options = {"alpha": [1, 0.4], "preserve_color": True, "style_mask": [None, left]}
    expected = toy.stylize(photo, paintings[:2], pins=[(20, 20, -1), (70, 40, 1)], **options)
    assert difference(saved, expected.image) < 1 and difference(saved, shown(page)) < 4

    page.get_by_label("Before and after").first.check()
    expect(page.locator("#result .before")).to_be_visible()


def test_marks_outlast_every_other_change(page, paintings):
    automatic = areas(page)
    pin(page, "The photo", 20, 20)
    page.click("#reread")
    assert areas(page)[20, 35] == -1
    pin(page, NAMES[1], 20, 20)
    page.get_by_label("Brush", exact=True).check()
    page.fill("#brush-size", "0.1")
    brush(page, "The photo").click()
    drag(page, (50, 55), (90, 55))

    def marked():
        return areas(page)[[20, 20, 55], [35, 20, 70]].tolist()

    assert marked() == [-1, 1, -1]
    page.fill("#regions", "3")
    drop(page, "#palette", file("third", paintings[2]))
    expect(brush(page, "third")).to_be_visible()
    assert marked() == [-1, 1, -1]

    brush(page, NAMES[1]).click()
    page.click("#remove")
    expect(page.locator("#notices")).to_contain_text("come back if you add it again")
    assert marked() == [-1, -1, -1]
    drop(page, "#result", file(NAMES[1], paintings[1]))
    expect(brush(page, NAMES[1])).to_be_visible()
    assert marked() == [-1, 2, -1]

    page.click("#reset")
    assert (areas(page) >= 0).all()
    page.keyboard.press("Control+z")
    assert marked() == [-1, 2, -1]
    for _ in range(8):
        page.click("#undo")
    assert (areas(page) == automatic).all()
    page.click("#redo")
    assert areas(page)[20, 20] == -1


def test_nothing_is_lost_to_a_slow_repaint_another_tab_a_reload_or_a_restart(page, studio):
    shown(page)
    other = page.context.new_page()
    other.goto(page.url)
    shown(other)
    assert other.url != page.url

    studio.things.ready.clear()
    pin(other, "The photo", 48, 55)
    for name, x in (("The photo", 15), (NAMES[1], 48), (NAMES[0], 80)):
        pin(page, name, x, 20)
    brush(page, "The photo").click()
    expect(page.locator("#status")).to_have_text("Downloading some/model… 25%")
    studio.things.ready.set()
    before = areas(page)
    assert before[20, [15, 48, 80]].tolist() == [-1, 1, 0] and before[55, 48] >= 0
    assert areas(other)[55, 48] == -1 and areas(other)[20, 15] >= 0
    other.close()

    studio.server.close()
    page.mouse.click(*on_screen(page, 80, 50))
    expect(page.locator("#notices")).to_contain_text("does not answer")
    studio.start()
    after = areas(page)
    assert after[50, 80] == -1 and (after[:35] == before[:35]).all()

    page.reload()
    assert (areas(page) == after).all()
    expect(brush(page, "The photo")).to_have_attribute("aria-pressed", "true")
    page.click("#undo")
    assert (areas(page) == before).all()

    page.click("#start-over")
    page.get_by_role("button", name="Erase").click()
    expect(page.locator("#welcome")).to_be_visible()
    stored = "import('./storage.js').then((x) => x.tidy()).then((x) => x.map((y) => y.id))"
    assert page.url.partition("#")[2] not in page.evaluate(stored)


def test_the_fine_picture_follows_the_fast_one_and_a_change_cancels_it(page, studio):
    page.check("#refine")
    expect(page.locator("#status")).to_have_text("Refining… 50%")
    assert not studio.stopped.is_set()
    pin(page, NAMES[1], 48, 32)
    assert studio.stopped.wait(PATIENCE / 1000)
    page.uncheck("#refine")
    fast = shown(page)

    page.check("#refine")
    studio.refined.set()
    fine = shown(page, quality="Fine")
    assert difference(fine, studio.picture) < 4 < difference(fine, fast) / 3
    assert difference(downloaded(page), fine) < 4


def test_a_fault_is_named_and_blocks_nothing(page, studio, paintings):
    text = {"name": "<i>notes.txt", "mimeType": "text/plain", "buffer": b"<html>"}
    page.set_input_files("#painting-files", [text, file("third", paintings[2])])
    expect(page.locator("#notices")).to_contain_text("<i>notes.txt: not a picture")
    expect(brush(page, "third")).to_be_visible()
    page.get_by_text("Dismiss").click()

    studio.things.fault = "cannot download some/model"
    pin(page, "The photo", 20, 50)
    expect(page.locator("#notices")).to_contain_text(studio.things.fault)
    studio.things.fault = None
    page.get_by_text("Try again").click()
    assert areas(page)[50, 20] == -1

    # Pins stay with their own photo.
    drop(page, "#photo", file("another", paintings[0]))
    expect(page.locator("#result .pin")).to_have_count(0)
    assert (areas(page) >= 0).all()
    page.click("#undo")
    assert areas(page)[50, 20] == -1


def test_an_example_starts_the_work_on_a_phone(browser, studio, monkeypatch):
    monkeypatch.setattr("stylemixer_jax.pipeline.pictures.canvas_size", lambda *_: (96, 64))
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        page = context.new_page()
        page.goto(studio.server.local_url)
        page.get_by_title("horses").click()
        expect(page.locator("#status")).to_have_text("Refining… 50%")
        for part in ("#result", "#swatches button:last-child", "#download"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
