"""The passes of one training batch, and their total loss (Eq. 6)."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt8

from stylemixer_jax.model.arrays import Features, Images
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.model.network import Network
from stylemixer_jax.training.config import Contextual, Losses
from stylemixer_jax.training.critic import critic_losses
from stylemixer_jax.training.distillation import decoder_error, encoder_error
from stylemixer_jax.training.judges import Judges
from stylemixer_jax.training.losses import (
    PerPicture,
    content_loss,
    contextual_loss,
    identity_loss,
    mesh_loss,
    relative_style_loss,
    style_loss,
    variation_loss,
)

Tree = TypeVar("Tree")


class Pairs(NamedTuple):
    """Crops, and how much each pair counts. Pairs that only fill a device count for 0."""

    content: UInt8[Array, "pairs size size 3"]
    style: UInt8[Array, "pairs size size 3"]
    weight: Float[Array, " pairs"]
    # Only the leading pairs take the identity passes.
    identity_weight: Float[Array, " identity_pairs"]


def objective(
    network: Network,
    pairs: Pairs,
    weights: Losses,
    contextual: Contextual,
    dtype: DTypeLike = jnp.float32,
    judges: Judges | None = None,
) -> tuple[Float[Array, ""], dict[str, Float[Array, ""]]]:
    """The total loss, and each term before its outer weight."""
    teacher, critic = judges or Judges()
    # Photos and paintings alternate, so that one call encodes both and leading pairs are a slice.
    images = jax.lax.collapse(jnp.stack([pairs.content, pairs.style], axis=1), 0, 2) / 255
    inputs, judge = images.astype(dtype), (teacher.network if teacher else network).encoder
    features = judge(inputs)
    encoded = network.encode(inputs) if teacher else network.encode_features(features)
    photos, paintings = slice(0, None, 2), slice(1, None, 2)

    found: dict[str, PerPicture] = {}
    if teacher and weights.distillation:
        taught = teacher.network.encode_features(features)
        errors = encoder_error(teacher, taught, encoded).reshape(-1, 2).mean(1)
        errors += decoder_error(teacher, _take(taught, photos), _take(taught, paintings), network)
        found["distillation"] = errors
    if weights.transfers:
        merged, _ = network.merge(_take(encoded, photos), _take(encoded, paintings))
        results = network.decode(merged)
        if weights.variation:
            found["variation"] = variation_loss(results)
        if weights.mesh:
            found["mesh"] = mesh_loss(results)
        results = results.astype(dtype)
        judged = features if weights.zoom == 1 else judge(_zoomed(inputs, weights.zoom))
        content, style = _take(judged, photos), _take(judged, paintings)
        result = judge(_zoomed(results, weights.zoom))
        found.update(_transfer_losses(judge, result, content, style, weights, contextual))
        if critic and weights.adversarial:
            found["adversarial"], found["critic"] = critic_losses(
                critic, results, inputs[paintings]
            )
    terms = {name: _sum(pairs.weight, x) for name, x in found.items()}
    total = sum(x if name == "critic" else getattr(weights, name) * x for name, x in terms.items())

    if weights.reconstructs:
        leading = slice(2 * len(pairs.identity_weight))
        copies = network.reconstruct(_take(encoded, leading), weights.identity_attention)
        errors = identity_loss(
            copies, images[leading], judge(copies.astype(dtype)), _take(features, leading), weights
        )
        terms["identity"] = _sum(pairs.identity_weight.repeat(2), errors)
        total += terms["identity"]
    return jnp.asarray(total), terms


def _transfer_losses(
    judge: Encoder,
    result: Features,
    content: Features,
    style: Features,
    weights: Losses,
    contextual: Contextual,
) -> Iterator[tuple[str, PerPicture]]:
    if weights.content:
        yield "content", content_loss(result, content, weights.content_floor)
    if weights.contextual:
        yield "contextual", contextual_loss(result, style, contextual)
    if weights.published_channels:
        result, content, style = map(judge.as_published, (result, content, style))
    if weights.style and weights.relative_style:
        yield "style", relative_style_loss(result, style, content)
    elif weights.style:
        yield "style", style_loss(result, style)


def _zoomed(images: Images, zoom: float) -> Images:
    side = round(zoom * images.shape[1])
    return jax.image.resize(images, (len(images), side, side, 3), "lanczos3")


def _take(batched: Tree, part: slice) -> Tree:
    return jax.tree.map(lambda x: x[part], batched)


def _sum(weights: Float[Array, " batch"], losses: Float[Array, " batch"]) -> Float[Array, ""]:
    return (weights * losses).sum()
