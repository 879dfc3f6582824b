"""Refines the network's draft against the paintings, from coarse to fine."""

from collections.abc import Callable, Sequence

import jax
import numpy as np
from jaxtyping import Float
from PIL import Image
from scipy import special

from stylemixer_jax.brushwork.bands import band_shapes
from stylemixer_jax.brushwork.descent import descend, picture_of
from stylemixer_jax.brushwork.halos import find_rings
from stylemixer_jax.brushwork.problem import Subject, pose, take_stock
from stylemixer_jax.brushwork.recipes import Recipe
from stylemixer_jax.model.encoder import Encoder
from stylemixer_jax.planes import Layers, resized_layers
from stylemixer_jax.progress import progress

LANCZOS = Image.Resampling.LANCZOS
# DINOv2's tokens are compared in this many of the directions in which the photo's differ most.
MEANINGS = 16
# Tokens whose cosines differ by less than this are about as like.
LIKE = 0.04
# How much a part of a painting still counts if its like has gone to another painting.
UNSUITED = 0.01
# The share of the draft's detail that each scale starts with, on top of the scale before.
DRAFT_DETAIL = 0.5
# The loop comes back after this many steps, so that it can show progress and be interrupted.
STEPS_A_CALL = 2


def refine(
    vgg: Callable[[], Encoder],
    draft: Layers,
    photo: Subject,
    paintings: Sequence[Subject],
    weights: Float[np.ndarray, "height width paintings"],
    recipe: Recipe,
    seed: int,
) -> Layers:
    """The picture at the last scale's zoom. Subjects come with DINOv2's whole tokens as meaning."""
    suited = _suited(photo, paintings, weights)
    photo, *paintings = _compared(photo, paintings)
    grounds = (photo.at(1 / 4, x, method=Image.Resampling.BOX) for x in (photo.colors, weights))
    rings = find_rings(np.dstack(list(grounds)), photo.at(1 / 4, photo.opacity, "constant")[..., 0])
    picture, costs = draft, [scale.zoom**2 * scale.last for scale in recipe.scales]
    total = sum(cost * scale.steps for cost, scale in zip(costs, recipe.scales, strict=True))

    with progress(
        desc="Refining", total=total, leave=False, bar_format="{l_bar}{bar}| {remaining}"
    ) as bar:
        for index, (scale, cost) in enumerate(zip(recipe.scales, costs, strict=True)):
            size, before = photo.size_at(scale.zoom), picture.shape[1::-1]
            start = resized_layers(
                picture - DRAFT_DETAIL * resized_layers(draft, before, LANCZOS), size, LANCZOS
            )
            start += DRAFT_DETAIL * resized_layers(draft, size, LANCZOS)
            stocks = [
                take_stock(vgg, *x, scale.zoom, scale.last, seed)
                for x in zip(paintings, suited, strict=True)
            ]
            problem = pose(vgg, photo, scale.zoom, scale.last, start, weights, rings, stocks)

            zeros = [
                np.zeros((len(stocks), *x, 3), np.float32) for x in band_shapes(problem.start.shape)
            ]
            state = jax.device_put((zeros,) * 3, problem.content.device)
            key = jax.random.fold_in(jax.random.key(seed), index)
            for first in range(0, scale.steps, STEPS_A_CALL):
                stop = min(first + STEPS_A_CALL, scale.steps)
                state = descend(vgg, problem, scale, recipe.terms, state, key, first, stop)
                jax.block_until_ready(state)
                bar.update(cost * (stop - first))
            picture = np.asarray(picture_of(problem, recipe.terms, state[0]))
            picture = picture[: size[1], : size[0]].clip(0, 1)
    return picture


def _suited(
    photo: Subject,
    paintings: Sequence[Subject],
    weights: Float[np.ndarray, "height width paintings"],
) -> list[Layers]:
    """For each part of each painting, how much of its like in the photo that painting has won.

    A painting that has only the forest would otherwise put its sky there too, as a lake.
    """
    tokens = photo.meaning.reshape(-1, photo.meaning.shape[-1])
    won = resized_layers(weights, photo.meaning.shape[1::-1]).reshape(len(tokens), -1).T
    return [
        special.softmax(x.meaning @ tokens.T / LIKE, -1) @ (own[:, None] + UNSUITED)
        for x, own in zip(paintings, won, strict=True)
    ]


def _compared(photo: Subject, paintings: Sequence[Subject]) -> list[Subject]:
    """With meanings whose product is a token's likeness, less its mean over the photo.

    Without the subtraction, a part of a painting that is a little like everything would take all.
    """
    centred = photo.meaning - photo.meaning.mean((0, 1))
    axes = np.linalg.eigh(np.tensordot(centred, centred, ((0, 1), (0, 1))))[1][:, -MEANINGS:]
    subjects = (photo._replace(meaning=centred), *paintings)
    return [x._replace(meaning=x.meaning @ axes) for x in subjects]
