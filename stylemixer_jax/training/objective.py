"""The passes of one training batch, and their total loss (Eq. 6)."""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt8

from stylemixer_jax.model.network import Network
from stylemixer_jax.training.config import Contextual, Losses
from stylemixer_jax.training.losses import content_loss, contextual_loss, identity_loss, style_loss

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
) -> tuple[Float[Array, ""], dict[str, Float[Array, ""]]]:
    """The total loss, and each term before its outer weight."""
    # Photos and paintings alternate, so that one call encodes both and leading pairs are a slice.
    images = jax.lax.collapse(jnp.stack([pairs.content, pairs.style], axis=1), 0, 2) / 255
    features = network.encoder(images.astype(dtype))
    encoded = network.fuse(features)
    photos, paintings = slice(0, None, 2), slice(1, None, 2)

    terms = {}
    if weights.transfers:
        merged, _ = network.merge(_take(encoded, photos), _take(encoded, paintings))
        result = network.encoder(network.decoder(merged))
        content, style = _take(features, photos), _take(features, paintings)
        if weights.content:
            terms["content"] = _sum(pairs.weight, content_loss(result, content))
        if weights.style:
            terms["style"] = _sum(pairs.weight, style_loss(result, style))
        if weights.contextual:
            terms["contextual"] = _sum(pairs.weight, contextual_loss(result, style, contextual))
    total = sum(getattr(weights, name) * term for name, term in terms.items())

    if weights.reconstructs:
        leading = slice(2 * len(pairs.identity_weight))
        copies = network.reconstruct(_take(encoded, leading), weights.identity_attention)
        errors = identity_loss(
            copies, images[leading], network.encoder(copies), _take(features, leading), weights
        )
        terms["identity"] = _sum(pairs.identity_weight.repeat(2), errors)
        total += terms["identity"]
    return jnp.asarray(total), terms


def _take(batched: Tree, part: slice) -> Tree:
    return jax.tree.map(lambda x: x[part], batched)


def _sum(weights: Float[Array, " batch"], losses: Float[Array, " batch"]) -> Float[Array, ""]:
    return (weights * losses).sum()
