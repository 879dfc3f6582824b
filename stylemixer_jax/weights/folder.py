"""Model folders: `model.json`, which describes a network, and `weights.safetensors`."""

import os
from typing import NamedTuple

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from etils import epath

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.schema import Settings
from stylemixer_jax.storage import ASSETS, replacing
from stylemixer_jax.weights.hub import digest
from stylemixer_jax.weights.tensors import Tensors, check_tensors, shapes_of
from stylemixer_jax.weights.vgg import REPOSITORIES, load_vgg

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
PACKAGED = ("lean", "tiny")


class HubEncoder(Settings, frozen=True):
    """An encoder that the folder refers to and does not hold."""

    repository: str
    digest: str


class Versioned(msgspec.Struct):
    format_version: int


class Description(Settings, frozen=True):
    format_version: int
    architecture: ModelConfig
    hub_encoder: HubEncoder | None


class SavedModel(NamedTuple):
    config: ModelConfig
    tensors: Tensors
    encoder_from_hub: bool


def save_model(model: SavedModel, folder: str | os.PathLike[str], dtype: str = "float32") -> None:
    """Replaces each file atomically. The description stays the same throughout a training run."""
    tensors = {name: np.asarray(x) for name, x in model.tensors.items()}
    hub_encoder = None
    if model.encoder_from_hub:
        published = [name for name in tensors if is_published(name)]
        checksum = digest({name: tensors.pop(name) for name in published})
        hub_encoder = HubEncoder(REPOSITORIES[model.config.encoder], checksum)
    stored = {name: np.ascontiguousarray(x, dtype) for name, x in tensors.items()}
    description = msgspec.json.encode(Description(FORMAT_VERSION, model.config, hub_encoder))
    with replacing(epath.Path(folder) / WEIGHTS) as draft:
        draft.write_bytes(safetensors.numpy.save(stored))
    with replacing(epath.Path(folder) / DESCRIPTION) as draft:
        draft.write_bytes(msgspec.json.format(description) + b"\n")


def load_model(name: str | os.PathLike[str], encoder_weights: str | None = None) -> SavedModel:
    """A packaged model by its name, or a folder. `encoder_weights` stands in for the download."""
    folder = epath.Path(ASSETS / name if name in PACKAGED else name)
    if not (folder / DESCRIPTION).exists():
        raise StyleMixerError(
            f"{name}: neither a folder with a {DESCRIPTION} nor a packaged model"
            f" ({', '.join(PACKAGED)})"
        )
    try:
        description = _read_description(folder / DESCRIPTION)
        stored = safetensors.numpy.load((folder / WEIGHTS).read_bytes())
    except (OSError, msgspec.DecodeError, safetensors.SafetensorError) as error:
        raise StyleMixerError(f"{folder}: the model is damaged ({error})") from error

    config, hub_encoder = description.architecture, description.hub_encoder
    tensors = {name: x.astype(np.float32) for name, x in stored.items()}
    if hub_encoder is not None:
        encoder = load_vgg(config.encoder, encoder_weights)
        if digest(encoder) != hub_encoder.digest:
            origin = encoder_weights or hub_encoder.repository
            raise StyleMixerError(f"{origin}: not the encoder weights that {name} was trained with")
        tensors |= encoder
    check_tensors(tensors, shapes_of(config), folder / WEIGHTS)
    return SavedModel(config, tensors, encoder_from_hub=hub_encoder is not None)


def is_published(name: str) -> bool:
    """Whether a tensor is one of the pretrained encoder's own."""
    return name.startswith(("encoder.input.", "encoder.blocks."))


def _read_description(path: epath.Path) -> Description:
    text = path.read_bytes()
    version = msgspec.json.decode(text, type=Versioned).format_version
    if version > FORMAT_VERSION:
        raise StyleMixerError(
            f"{path}: format version {version} is newer than this release reads"
            f" ({FORMAT_VERSION}); upgrade stylemixer-jax"
        )
    return msgspec.json.decode(text, type=Description)
