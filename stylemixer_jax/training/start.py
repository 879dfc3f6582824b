"""The model that a new run starts from."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.model.arrays import LEVELS
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.training.config import TrainConfig
from stylemixer_jax.training.data.crops import CropStream
from stylemixer_jax.training.data.sources import Source
from stylemixer_jax.training.update.distillation import as_teacher, principal_directions
from stylemixer_jax.weights.folder import SavedModel, load_model
from stylemixer_jax.weights.tensors import Tensors, initial_tensors, network_from
from stylemixer_jax.weights.vgg import INPUT_SCALING, REPOSITORIES, load_vgg

CALIBRATION_PHOTOS = 200
# Channels that hardly fire are scaled as if they reached this share of their level's average.
CALIBRATION_FLOOR = 0.2


def starting_model(config: TrainConfig, photos: Source) -> SavedModel:
    if config.init_from:
        return load_model(config.init_from, config.encoder_weights)
    encoder, file = config.model.encoder, config.encoder_weights
    pretrained = load_vgg(encoder, file) if file or encoder in REPOSITORIES else {}
    tensors = initial_tensors(config.model, config.seed) | pretrained
    if config.model.is_distilled:
        return SavedModel(config.model, jax.device_get(tensors) | INPUT_SCALING, False)
    tensors |= encoder_scales(config.model, jax.device_put(tensors), _calibration(config, photos))
    return SavedModel(config.model, jax.device_get(tensors), bool(pretrained) and not file)


def load_teacher(config: TrainConfig, photos: Source) -> SavedModel | None:
    """The teacher, with its tensors named as the run keeps them."""
    if not config.model.is_distilled:
        return None
    teacher = load_model(config.teacher, config.encoder_weights)
    if teacher.config.is_distilled:
        raise StyleMixerError(f"teacher {config.teacher}: a teacher needs a pretrained encoder")
    if teacher.config.channels < config.model.channels:
        raise StyleMixerError(f"teacher {config.teacher}: it has fewer channels than the student")
    if config.model.carry_paint and not teacher.config.carry_paint:
        raise StyleMixerError(f"teacher {config.teacher}: it carries no paint, as the student does")
    crops = _calibration(config, photos)
    basis = principal_directions(teacher.config, config.model.channels, teacher.tensors, crops)
    return teacher._replace(tensors=as_teacher(teacher.tensors, np.asarray(basis)))


def encoder_scales(
    config: ModelConfig, tensors: Tensors, crops: UInt8[np.ndarray, "photos size size 3"]
) -> Tensors:
    """Factors that bring each channel's mean, or its root mean square, to 1 on photos."""
    power = 1 if config.encoder_scaling == "mean" else 2
    scales = {}
    for index, mean in enumerate(jax.device_get(_mean_powers(config, power, tensors, crops))):
        size = mean ** (1 / power)
        floor = max(CALIBRATION_FLOOR * size.mean(), 1e-6)
        scales[f"encoder.scales.{index}"] = 1 / np.maximum(size, floor)
    return scales


def _calibration(config: TrainConfig, photos: Source) -> UInt8[np.ndarray, "photos size size 3"]:
    stream = CropStream(photos, config.seed)
    stage = max(config.stages, key=lambda stage: stage.steps)
    return np.stack([stream.crop(i, stage)[0] for i in range(CALIBRATION_PHOTOS)])


@functools.partial(jax.jit, static_argnums=(0, 1))
def _mean_powers(
    config: ModelConfig, power: int, tensors: Tensors, crops: UInt8[Array, "photos size size 3"]
) -> list[Float[Array, " channels"]]:
    def measure(group: UInt8[Array, "4 size size 3"]) -> list[Array]:
        features = network_from(config, tensors).encoder(group / 255)
        return [jnp.mean(features[level] ** power, (0, 1, 2)) for level in LEVELS]

    return [x.mean(0) for x in jax.lax.map(measure, crops.reshape(-1, 4, *crops.shape[1:]))]
