"""Collections of encoded pictures that can be read in any order: folders and TFDS data sets."""

import abc
import contextlib
import hashlib
import io
from pathlib import Path

from stylemixer_jax.errors import StyleMixerError, first_line
from stylemixer_jax.media.folders import find_pictures

TFDS_PREFIX = "tfds:"
WHERE_TO_GET_DATA = (
    "The paper trains on COCO's train2014 photos (https://cocodataset.org/#download) and on WikiArt"
    " (https://www.kaggle.com/c/painter-by-numbers/data); name their folders with --content_dir"
    " and --style_dir. To try training without data, use --config smoke"
)
# A fingerprint covers the first megabyte of this many pictures: all of a small collection, and so
# few of a large one that a file can be repaired in the middle of a run.
FINGERPRINTED = 64


class Source(abc.ABC):
    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def file(self, index: int) -> tuple[Path | io.BytesIO, str]:
        """An encoded picture, and what to call it in a message."""


def open_source(location: str) -> Source:
    return TfdsSource(location) if location.startswith(TFDS_PREFIX) else FolderSource(location)


def fingerprint(source: Source) -> str:
    digests = []
    for index in {i * len(source) // FINGERPRINTED for i in range(FINGERPRINTED)}:
        file, _ = source.file(index)
        # A bad file is named when training comes to it.
        with contextlib.suppress(OSError), file.open("rb") if isinstance(file, Path) else file as x:
            digests.append(hashlib.sha256(x.read(2**20)).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


class FolderSource(Source):
    def __init__(self, folder: str) -> None:
        try:
            self._paths = find_pictures(folder)
        except StyleMixerError as error:
            raise StyleMixerError(f"{error}. {WHERE_TO_GET_DATA}") from error

    def __len__(self) -> int:
        return len(self._paths)

    def file(self, index: int) -> tuple[Path, str]:
        return Path(self._paths[index]), self._paths[index]


class TfdsSource(Source):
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

    def file(self, index: int) -> tuple[io.BytesIO, str]:
        return io.BytesIO(self._records[index]["image"]), f"{self._location}, record {index}"
