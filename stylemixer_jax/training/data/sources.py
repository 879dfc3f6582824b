"""Collections of encoded pictures that can be read in any order: folders and TFDS data sets."""

import io
from pathlib import Path
from typing import Protocol

from PIL import Image

from stylemixer_jax.errors import StyleMixerError, first_line
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import decode

TFDS_PREFIX = "tfds:"
WHERE_TO_GET_DATA = (
    "The paper trains on COCO's train2014 photos (https://cocodataset.org/#download) and on WikiArt"
    " (https://www.kaggle.com/c/painter-by-numbers/data); name their folders with --content_dir"
    " and --style_dir. To try training without data, use --config smoke"
)


class Source(Protocol):
    def __len__(self) -> int: ...

    def read(self, index: int, short_side: int) -> Image.Image:
        """The picture, perhaps reduced towards `short_side`. Raises `StyleMixerError` if bad."""


def open_source(location: str) -> Source:
    return TfdsSource(location) if location.startswith(TFDS_PREFIX) else FolderSource(location)


class FolderSource:
    def __init__(self, folder: str) -> None:
        try:
            self._paths = find_pictures(folder)
        except StyleMixerError as error:
            raise StyleMixerError(f"{error}. {WHERE_TO_GET_DATA}") from error

    def __len__(self) -> int:
        return len(self._paths)

    def read(self, index: int, short_side: int) -> Image.Image:
        return decode(Path(self._paths[index]), self._paths[index], short_side)


class TfdsSource:
    """The `image` feature of the `train` split, prepared as array_record in TFDS_DATA_DIR."""

    def __init__(self, location: str) -> None:
        from stylemixer_jax.training.data.tfds_builder import tfds  # An extra, and slow to import.

        self._location = location
        try:
            self._records = tfds.data_source(
                location.removeprefix(TFDS_PREFIX),
                split="train",
                decoders={"image": tfds.decode.SkipDecoding()},
                download=False,
                try_gcs=False,
            )
        except Exception as error:  # TFDS reports missing data with assertions, among others.
            raise StyleMixerError(
                f"{location}: no such data set is prepared as array_record in"
                f" {tfds.core.constants.DATA_DIR}; the name needs its version ({first_line(error)})"
            ) from error

    def __len__(self) -> int:
        return len(self._records)

    def read(self, index: int, short_side: int) -> Image.Image:
        encoded = io.BytesIO(self._records[index]["image"])
        return decode(encoded, f"{self._location}, record {index}", short_side)
