"""Brings a record of format 1 up to date."""

import logging
from typing import Any

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.training.config import Optimizer, TrainConfig
from stylemixer_jax.training.data.sources import fingerprint, open_source
from stylemixer_jax.weights.tensors import shapes_of

log = logging.getLogger(__name__)


def drop_retired_losses(record: dict[str, Any]) -> None:
    """The network and its optimiser carry on without the critic, and with every identity pass."""
    stages = [stage["losses"] for stage in record["config"]["stages"]]
    if any(losses.get("adversarial") for losses in stages):
        log.warning("This run has an adversarial loss, which is retired. It goes on without it")
    for losses in stages:
        losses.pop("adversarial", None)
        losses.pop("identity_share", None)


def optimizer_of(config: TrainConfig) -> Optimizer:
    """Muon's state in those checkpoints leaves out every kernel of up to 12 outputs."""
    named = config.optimizer.adam_layers
    narrow = (
        name.removesuffix("kernel")
        for name, shape in shapes_of(config.model).items()
        if len(shape) == 4 and shape[3] <= 12 and not name.startswith(named)
    )
    return config.optimizer.replace(adam_layers=(*named, *narrow))


def fingerprint_at(location: str, count: int) -> str | None:
    """Of the pictures that the run used, if they still seem to be where it found them."""
    try:
        source = open_source(location)
    except StyleMixerError:
        return None
    return fingerprint(source) if len(source) == count else None
