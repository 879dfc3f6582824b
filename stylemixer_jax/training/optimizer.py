"""Update directions. The step multiplies them by the learning rate."""

from typing import Any

import jax
import optax

from stylemixer_jax.training.config import Optimizer

# Under Muon, Adam moves the remaining parameters at this share of the learning rate.
ADAM_SHARE = 0.125


def make_optimizer(config: Optimizer) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity(),
        optax.add_decayed_weights(config.weight_decay),
        _muon() if config.name == "muon" else optax.scale_by_adam(),
    )


def _muon() -> optax.GradientTransformation:
    """Orthogonalised updates for hidden kernels; Adam for the rest and for the RGB layer."""
    kernel_axes = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)

    def labels(params: Any) -> Any:
        # The RGB layer has 3 outputs, or 12 before sub-pixel upsampling.
        return jax.tree.map(lambda x: "muon" if x.ndim == 4 and x.shape[3] > 12 else "adam", params)

    muon = optax.contrib.scale_by_muon(
        beta=0.9,
        weight_dimension_numbers=lambda params: jax.tree.map(lambda _: kernel_axes, params),
    )
    adam = optax.chain(optax.scale_by_adam(b2=0.99), optax.scale(ADAM_SHARE))
    return optax.partition({"muon": muon, "adam": adam}, labels)
