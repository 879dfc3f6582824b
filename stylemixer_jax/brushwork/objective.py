"""How far a picture is from passing for its paintings while still showing the photo."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from stylemixer_jax.brushwork.bands import Picture
from stylemixer_jax.brushwork.problem import STOCK, Problem, looked_up
from stylemixer_jax.brushwork.recipes import Scale, Terms
from stylemixer_jax.brushwork.sampling import LEVEL_OF, Positions, sampled
from stylemixer_jax.losses.nearest import BothWays, Samples, color_distances, cosine_distances
from stylemixer_jax.model.conv import Conv
from stylemixer_jax.model.encoder import Encoder

# The price of leaving [0, 1], where clipping would lose what VGG was shown.
OUT_OF_RANGE = 100.0
# Colours are matched by meaning this much less than features are, as they lie closer together.
COLOR_MEANING = 1 / 6
# In a face the photo's features count this much more,
FACE_CONTENT = 4.0
# and its lines are drawn this much bolder. Fainter ones than this hardly count.
BOLDER, FAINT = 1.4, 0.02


def objective(
    vgg: Encoder, problem: Problem, scale: Scale, terms: Terms, picture: Picture, key: Array
) -> Float[Array, ""]:
    """An estimate, from positions and paintings' samples that `key` draws."""
    stocks, count = problem.stocks, problem.weights.shape[-1]
    at, paintings, meanings, starts = _draw(problem, scale, key)
    # The more paintings, the fewer of each one's samples, but not in proportion.
    offered = round(scale.offered / math.sqrt(count))
    owners = jnp.eye(count).repeat(offered, 0)

    def offer(x: Float[Array, "paintings stock _"], start: Array) -> Float[Array, "offered _"]:
        first = (start * (STOCK - offered)).astype(int)
        return jax.lax.collapse(jax.lax.dynamic_slice_in_dim(x, first, offered, 1), 0, 2)

    total = OUT_OF_RANGE * ((picture - picture.clip(0, 1)) ** 2).mean()
    for layer, values in enumerate(sampled(vgg, picture, scale.last, at, Conv.__call__)):
        level, stock = LEVEL_OF[layer], stocks.values[layer]
        bias = terms.meaning * (1 if layer else COLOR_MEANING)
        ours = Samples(values, paintings[level], bias * meanings[level])
        theirs = Samples(
            offer(stock, starts[layer]), owners, offer(stocks.meaning[level], starts[layer])
        )
        if layer == 0:
            total += terms.color * _mean(color_distances(ours, theirs), ours, theirs, 1 / 2)
            continue
        mean, deviation, directions = stock.mean(1), stock.std(1), ours.directions(ours.mean)
        distances = cosine_distances(directions, theirs.directions(mean))
        errors = jnp.hstack([ours.mean - mean, ours.deviation - deviation])
        moments = jnp.sqrt(((errors**2).sum(1) + 1e-6) / ((deviation**2).sum(1) + 1))
        style = _mean(distances, ours, theirs, terms.reverse)
        total += (style + terms.moments * _shares(ours).sum(0) @ moments) / scale.last

    photo = ours._replace(values=problem.content[*at[-1].T])
    unlike = 1 - (directions.values * photo.directions(photo.mean).values).sum(1)
    faces = terms.faces * problem.faces
    weight = _shares(ours).sum(1) * (
        1 + FACE_CONTENT * looked_up(faces, at[-1], problem.content.shape[:2])[:, 0]
    )
    lines = faces[..., 0] * _line_errors(picture, problem.photo)
    return total + terms.content * weight @ unlike + lines.mean()


def _draw(
    problem: Problem, scale: Scale, key: Array
) -> tuple[list[Positions], list[Array], list[Array], Float[Array, " layers"]]:
    """For each level, positions with their paintings and meanings. For each layer, a chance."""
    height, width, count = problem.weights.shape
    shapes = [(height >> level, width >> level) for level in range(len(scale.strides))]
    lattices = [
        stride * np.indices(np.array(shape) // stride).reshape(2, -1).T
        for shape, stride in zip(shapes, scale.strides, strict=True)
    ]
    # In one draw, as each takes long to compile.
    ends = np.cumsum([len(x) for x in lattices])
    *chances, rest = jnp.split(jax.random.uniform(key, (ends[-1] + scale.last + 1, 3)), ends)
    at, paintings, meanings = [], [], []
    for shape, stride, corners, chance in zip(
        shapes, scale.strides, lattices, chances, strict=True
    ):
        at.append((stride * chance[:, :2]).astype(int) + corners)
        # Where paintings are blended, a position takes one or another by their shares.
        shares = looked_up(problem.weights, at[-1], shape) @ np.triu(np.ones((count, count - 1)))
        visible = looked_up(problem.opacity, at[-1], shape) > 0
        paintings.append(visible * jax.nn.one_hot((shares <= chance[:, 2:]).sum(1), count))
        meanings.append(looked_up(problem.meaning, at[-1], shape))
    return at, paintings, meanings, rest[:, 0]


def _shares(samples: Samples) -> Float[Array, "samples paintings"]:
    return samples.painting / jnp.maximum(samples.painting.sum(), 1)


def _mean(distances: BothWays, ours: Samples, theirs: Samples, reverse: float) -> Float[Array, ""]:
    """Each painting counts by its area in the picture."""
    (forth, back), shares = distances, _shares(ours)
    per_painting = back @ theirs.painting / theirs.painting.sum(0)
    return shares.sum(1) @ forth + reverse * shares.sum(0) @ per_painting


def _line_errors(picture: Picture, photo: Picture) -> Float[Array, "height width"]:
    """In the finest detail of brightness, against the photo's own contrast there."""

    def blurred(x: Float[Array, "height width"], by: int) -> Float[Array, "height width"]:
        small = jax.image.resize(x, (len(x) // by, x.shape[1] // by), "linear")
        return jax.image.resize(small, x.shape, "linear")

    ours, wanted = (x - blurred(x, 4) for x in (picture.mean(-1), photo.mean(-1)))
    return (ours - BOLDER * wanted) ** 2 / (blurred(wanted**2, 8) + FAINT**2) / 4
