"""One tab's pictures and easels, which make the next order quick."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image

from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.pipeline.easel import Easel
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.marks import Stroke
from stylemixer_jax.pipeline.options import Options, parse_options
from stylemixer_jax.pipeline.pictures import Photo, Style
from stylemixer_jax.pipeline.result import Result
from stylemixer_jax.pipeline.stages.outline import outliner_of
from stylemixer_jax.studio.files import Upload, data_url, encoded
from stylemixer_jax.studio.job import Job
from stylemixer_jax.studio.order import Order, Painting

# The shorter side of the picture on the page.
SHOWN_SIDE = 768

Uploads = Mapping[str, Upload]


class Bench:
    """Each of `order.Task` is the method of that name."""

    def __init__(self, engine: Engine) -> None:
        self.jobs: list[Job] = []
        self._engine = engine
        self._photos: dict[tuple[str, float], Photo] = {}
        self._styles: dict[Painting, Style] = {}
        self._reading = threading.Lock()
        # Slow work has an easel of its own, so that a pin never waits for it.
        self._easels: dict[str, Easel] = {}
        self._locks = {"quick": threading.Lock(), "slow": threading.Lock()}

    def draft(self, order: Order, uploads: Uploads, job: Job) -> dict[str, Any]:
        with self._easel("quick", order, uploads, job) as easel:
            job.step("Painting")
            return _shown(easel.paint(side=SHOWN_SIDE))

    def prepare(self, order: Order, uploads: Uploads, job: Job) -> dict[str, Any]:
        """Does ahead what a pin would wait for."""
        photo, _ = self._read(order, uploads, parse_options(order.options), job)
        job.step("Getting ready for pins")
        outliner_of(photo, self._engine).things.prepare()
        for style in order.ahead:
            with self._easel("quick", order, uploads, job) as easel:
                job.step("Getting ready for pins")
                easel.marks = [Stroke(((0, 0),), min(photo.upright.size) / 8, style)]
                easel.paint(side=SHOWN_SIDE)
        return {}

    def refine(self, order: Order, uploads: Uploads, job: Job) -> dict[str, Any]:
        with self._easel("slow", order, uploads, job) as easel:
            job.step("Refining")
            return _shown(easel.paint(side=SHOWN_SIDE))

    def export(self, order: Order, uploads: Uploads, job: Job) -> bytes:
        with self._easel("slow", order, uploads, job) as easel:
            job.step("Painting at full size")
            picture = easel.paint().image
        job.step("Saving")
        return encoded(picture, "PNG")

    @contextlib.contextmanager
    def _easel(self, name: str, order: Order, uploads: Uploads, job: Job) -> Iterator[Easel]:
        with self._locks[name]:
            options = parse_options(order.options)
            photo, styles = self._read(order, uploads, options, job)
            easel = self._easels.setdefault(name, Easel(self._engine, photo, styles, options))
            easel.photo, easel.styles, easel.options = photo, styles, options
            easel.marks = [gesture.mark() for gesture in order.gestures]
            yield easel

    def _read(
        self, order: Order, uploads: Uploads, options: Options, job: Job
    ) -> tuple[Photo, list[Style]]:
        """Keeps the last order's pictures, with all that the networks made of them."""
        with self._reading:
            job.step("Reading the pictures")
            if (key := (order.photo, options.stroke_size)) not in self._photos:
                same = [x for (file, _), x in self._photos.items() if file == order.photo]
                read = uploads[order.photo].read
                self._photos = {key: same[0].redrawn(options) if same else Photo(read(), options)}
            self._styles = {
                x: self._styles.get(x) or _style(x, uploads[x.file], options)
                for x in order.paintings
            }
            return self._photos[key], [self._styles[x] for x in order.paintings]


def _style(painting: Painting, upload: Upload, options: Options) -> Style:
    style = Style(upload.name, upload.read, options)
    if painting.part is None:
        return style
    mask = Image.new("L", style.canvas.size)
    mask.paste(255, tuple(np.rint(np.multiply(painting.part, mask.size * 2)).astype(int)))
    return style.masked(mask)


def _shown(result: Result) -> dict[str, Any]:
    areas = result.assignment_map()
    areas.info["transparency"] = UNTOUCHED % 256
    return {"picture": data_url(result.image), "areas": data_url(areas), "unused": result.unused}
