"""Fetches part of a safetensors file from Hugging Face, verifies it and caches it."""

import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from stylemixer_jax.errors import StyleMixerError, first_line
from stylemixer_jax.progress import progress
from stylemixer_jax.storage import cache_dir, replacing
from stylemixer_jax.weights.tensors import Shapes, Tensors, check_tensors

FILENAME = "model.safetensors"

log = logging.getLogger(__name__)


class Pretrained(NamedTuple):
    repository: str
    shapes: Shapes
    # `digest` of the tensors in `shapes`, where it is known.
    digest: str | None
    # A commit of the repository, where one is known.
    revision: str = "main"


def load_pretrained(source: Pretrained) -> Tensors:
    """The wanted tensors, from this project's cache, Hugging Face's, or else the hub."""
    cached = cache_dir() / f"{source.repository.replace('/', '--')}.safetensors"
    for path in filter(Path.exists, _copies(source, cached)):
        try:
            return _verified(read_tensors(path, source.shapes), source, path)
        except StyleMixerError as error:
            log.warning("%s. Passing it over.", error)
    try:
        tensors = _download(source)
    except Exception as error:  # The hub's client and its HTTP library share no base class.
        raise StyleMixerError(
            f"cannot download {source.repository} ({first_line(error)}). Get https://huggingface.co"
            f"/{source.repository}/resolve/{source.revision}/{FILENAME} and save it as {cached}"
        ) from error
    _verified(tensors, source, source.repository)
    with replacing(cached) as draft:
        draft.write_bytes(safetensors.numpy.save(tensors))
    return tensors


def read_tensors(path: Path, shapes: Shapes) -> Tensors:
    """The tensors named in `shapes`, as float32. The file may hold others."""
    try:
        with safetensors.safe_open(path, "np") as file:
            names = shapes.keys() & file.keys()
            tensors = {name: np.asarray(file.get_tensor(name), np.float32) for name in names}
    except (OSError, safetensors.SafetensorError) as error:
        raise StyleMixerError(f"{path}: not a readable safetensors file ({error})") from error
    check_tensors(tensors, shapes, path)
    return tensors


def digest(tensors: Tensors) -> str:
    """SHA-256 over the tensors' bytes, in the order of their names."""
    state = hashlib.sha256()
    for name in sorted(tensors):
        state.update(np.ascontiguousarray(tensors[name]).data)
    return state.hexdigest()


def _verified(tensors: Tensors, source: Pretrained, origin: object) -> Tensors:
    check_tensors(tensors, source.shapes, origin)
    if source.digest not in (None, digest(tensors)):
        raise StyleMixerError(f"{origin}: the weights do not match their checksum")
    return tensors


def _copies(source: Pretrained, cached: Path) -> Iterator[Path]:
    yield cached
    import huggingface_hub  # Slow to import, so not before it is needed.

    for revision in dict.fromkeys((source.revision, "main")):
        found = huggingface_hub.try_to_load_from_cache(
            source.repository, FILENAME, revision=revision
        )
        if isinstance(found, str):
            yield Path(found)


def _download(source: Pretrained) -> Tensors:
    import huggingface_hub

    header = huggingface_hub.parse_safetensors_file_metadata(
        source.repository, FILENAME, revision=source.revision
    )
    wanted = {name: entry for name, entry in header.tensors.items() if name in source.shapes}
    size = sum(entry.data_offsets[1] - entry.data_offsets[0] for entry in wanted.values())
    remote = f"{source.repository}@{source.revision}/{FILENAME}"
    tensors = {}
    with (
        huggingface_hub.HfFileSystem().open(remote, "rb", block_size=2**21) as file,
        progress(desc=source.repository, total=size, unit="B", unit_scale=True, leave=False) as bar,
    ):
        data_start = 8 + int.from_bytes(file.read(8), "little")
        for name, entry in sorted(wanted.items(), key=lambda item: item[1].data_offsets):
            start, stop = entry.data_offsets
            file.seek(data_start + start)
            tensors[name] = np.frombuffer(file.read(stop - start), "<f4").reshape(entry.shape)
            bar.update(stop - start)
    return tensors
