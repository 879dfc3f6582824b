"""Fills in what a record of format 1 leaves unsaid."""

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.training.config import Optimizer, TrainConfig
from stylemixer_jax.training.data.sources import fingerprint, open_source
from stylemixer_jax.training.update.tutors import abstract_run


def optimizer_of(config: TrainConfig) -> Optimizer:
    """Muon's state in those checkpoints leaves out every kernel of up to 12 outputs."""
    named = config.optimizer.adam_layers
    narrow = (
        name.removesuffix("kernel")
        for name, x in abstract_run(config).items()
        if x.ndim == 4 and x.shape[3] <= 12 and not name.startswith(named)
    )
    return config.optimizer.replace(adam_layers=(*named, *narrow))


def fingerprint_at(location: str, count: int) -> str | None:
    """Of the pictures that the run used, if they still seem to be where it found them."""
    try:
        source = open_source(location)
    except StyleMixerError:
        return None
    return fingerprint(source) if len(source) == count else None
