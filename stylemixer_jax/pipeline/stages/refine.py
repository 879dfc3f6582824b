"""Refine, and enlarge with paint: hands the easel's pictures to `brushwork`."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from stylemixer_jax.brushwork import enlargement, refinement
from stylemixer_jax.brushwork.faces import find_faces
from stylemixer_jax.brushwork.problem import Subject
from stylemixer_jax.brushwork.recipes import RECIPES
from stylemixer_jax.fusion.semantic_matcher import Tokens
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.pictures import Photo, Prepared, Style, flattened
from stylemixer_jax.planes import Pixels, Plane, Size, to_pixels

# A scale is passed over if it would stretch the photo or a painting by more than this.
MOST_STRETCH = 1.4


def refine(
    engine: Engine,
    draft: Pixels,
    photo: Photo,
    styles: Sequence[Style],
    tokens: Sequence[Tokens],
    weights: Sequence[Plane],
    quality: str,
    seed: int,
) -> Pixels:
    """`tokens` are the photo's and then the styles'. The result may be larger than the draft."""
    recipe, subjects = RECIPES[quality], list[Prepared]((photo, *styles))
    zoom, originals = max(x.zoom for x in recipe.scales), [x.canvas for x in subjects]
    if zoom > 1:
        originals = [photo.picture, *(x.original(round(zoom * min(x.canvas.size))) for x in styles)]
    room = min(
        x.width / subject.canvas.width for x, subject in zip(originals, subjects, strict=True)
    )
    scales = tuple(x for x in recipe.scales if x.zoom <= max(MOST_STRETCH * room, 1))

    def subject(picture: Prepared, original: Image.Image, tokens: Tokens) -> Subject:
        width, height = picture.canvas.size
        colors, _ = flattened(
            original, (round(scales[-1].zoom * width), round(scales[-1].zoom * height))
        )
        opacity, faces = picture.opacity[..., None], find_faces(tokens.meaning)[..., None]
        return Subject(
            (width, height), np.asarray(colors, np.float32) / 255, opacity, tokens.meaning, faces
        )

    ours, *theirs = map(subject, subjects, originals, tokens)
    recipe, start = recipe._replace(scales=scales), np.float32(draft) / 255
    return to_pixels(
        255 * refinement.refine(engine.vgg16, start, ours, theirs, np.dstack(weights), recipe, seed)
    )


def enlarge(
    refined: Pixels,
    canvas: Size,
    styles: Sequence[Style],
    weights: Sequence[Plane],
    photo: Tokens,
    size: Size,
    seed: int,
) -> Image.Image:
    zoom = refined.shape[1] // canvas[0]

    def paint(style: Style, weight: Plane) -> enlargement.Paint:
        width, height = style.canvas.size
        original = style.original(min(width, height) * size[0] // canvas[0] * 2)
        picture, _ = flattened(original, original.size)
        return enlargement.Paint(picture, style.opacity, (zoom * width, zoom * height), weight)

    paints = map(paint, styles, weights)
    return enlargement.enlarge(refined, paints, find_faces(photo.meaning), size, seed)
