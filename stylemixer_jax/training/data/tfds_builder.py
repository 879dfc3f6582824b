"""A TFDS builder that packs a folder of pictures into array_record shards, without TensorFlow."""

import concurrent.futures
import io
import logging
import os
from collections.abc import Iterator
from typing import Any

from stylemixer_jax.errors import StyleMixerError, missing_extra
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.media.writing import on_white

try:
    import tensorflow_datasets as tfds
except ImportError:
    raise missing_extra("a TFDS data set", "tfds") from None

# Pictures that are decoded side by side, and so the most that wait in memory.
CHUNK = 64

log = logging.getLogger(__name__)


class PictureFolder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Pictures are stored upright, in sRGB and no larger than training needs."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: str, name: str, short_side: int) -> None:
        self.name, self._paths, self._short_side = name, find_pictures(folder), short_side
        super().__init__(file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        features = {"image": tfds.features.Image(encoding_format="jpeg")}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, Any]]]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, Any]]:
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            for start in range(0, len(self._paths), CHUNK):
                encoded = pool.map(self._encode, self._paths[start : start + CHUNK])
                yield from ((i, {"image": x}) for i, x in enumerate(encoded, start) if x)

    def _encode(self, path: str) -> bytes | None:
        try:
            picture = on_white(read_picture(path, self._short_side))
        except StyleMixerError as error:
            log.warning("Bad file, left out: %s", error)
            return None
        longest = round(self._short_side * max(picture.size) / min(picture.size))
        picture.thumbnail((longest, longest))
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=95)
        return encoded.getvalue()


def prepare(folder: str, name: str, short_side: int) -> tuple[str, int]:
    """The data set's name with its version, and its number of pictures."""
    builder = PictureFolder(folder, name, short_side)
    if builder.is_prepared():
        raise StyleMixerError(f"{builder.data_dir} exists; delete it or choose another name")
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    return f"{name}:{builder.version}", builder.info.splits["train"].num_examples
