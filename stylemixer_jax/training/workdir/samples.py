"""A sheet of the same few pairs at every checkpoint, to follow a run by eye."""

import functools

import jax
import numpy as np
from etils import epath
from jaxtyping import Array, UInt8
from PIL import Image

from stylemixer_jax.media.sheets import contact_sheet
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.storage import EXAMPLES, replacing
from stylemixer_jax.training.config import Stage, TrainConfig
from stylemixer_jax.training.data.batches import Loader
from stylemixer_jax.training.data.crops import CropStream
from stylemixer_jax.training.data.sources import FolderSource, Source
from stylemixer_jax.weights.folder import SavedModel
from stylemixer_jax.weights.tensors import Tensors, abstract_tensors, network_from

PAIRS = 3
MAX_SIZE = 256


class Samples:
    """Fine-tuning shows the run's own pictures, before and after. Other runs show the examples."""

    def __init__(self, workdir: epath.Path, config: TrainConfig, loader: Loader) -> None:
        self._folder, self._is_tuning = workdir / "samples", bool(config.init_from)
        self._size = size = min(2 * config.stages[-1].crop_size, MAX_SIZE)
        sources: list[Source] = [loader.photos, loader.paintings]
        if not self._is_tuning:
            sources = [FolderSource(str(EXAMPLES / name)) for name in ("photos", "paintings")]
        whole = Stage(crop_size=size, short_side=(size, size))
        streams = (CropStream(source, seed=0) for source in sources)
        self._pairs = [np.stack([x.crop(i, whole)[0] for i in range(PAIRS)]) for x in streams]
        # Compiled now, so that it does not hold up the last save of a run with a time limit.
        shapes = abstract_tensors(config.model)
        self._stylize = _stylize.lower(config.model, shapes, *self._pairs).compile()

    def write(self, step: int, model: SavedModel) -> Image.Image:
        results = np.asarray(self._stylize(model.tensors, *self._pairs))
        columns = dict(zip(("photo", "painting"), self._pairs, strict=True))
        # Kept in a file, since the first model may be gone by the time that the run resumes.
        before = self._folder / ".before.png"
        if self._is_tuning and step == 0:
            _save(Image.fromarray(np.concatenate(results)), before, "PNG")
        elif self._is_tuning and before.exists():
            with before.open("rb") as file, Image.open(file) as strip:
                pixels = np.asarray(strip.resize((self._size, PAIRS * self._size)))
                columns["before"] = pixels.reshape(results.shape)
        columns[f"step {step}"] = results
        rows = [[(k, Image.fromarray(x[i])) for k, x in columns.items()] for i in range(PAIRS)]
        sheet = contact_sheet(rows, self._size)
        _save(sheet, self._folder / f"{step:07d}.jpg", "JPEG")
        return sheet


def _save(picture: Image.Image, path: epath.Path, kind: str) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        picture.save(file, kind, quality=92)


@functools.partial(jax.jit, static_argnames="config")
def _stylize(
    config: ModelConfig,
    tensors: Tensors,
    photos: UInt8[Array, "pairs size size 3"],
    paintings: UInt8[Array, "pairs size size 3"],
) -> UInt8[Array, "pairs size size 3"]:
    results = network_from(config, tensors)(photos / 255, paintings / 255)
    return (255 * results).round().astype(np.uint8)
