"""What `fine` and `best` do. `python -m benchmarks.brushwork ablation` tests each term."""

from typing import NamedTuple

from stylemixer_jax.brushwork.sampling import RELU2_2, RELU3_1, RELU4_1


class Terms(NamedTuple):
    """Weights beside the distance from the picture's features to their nearest in the painting."""

    # The reverse distance, which brings in what the picture has too little of.
    reverse: float = 0.12
    moments: float = 0.2
    # The two distances again, for the pixels' colours.
    color: float = 0.2
    content: float = 0.165
    # What likeness by DINOv2 adds to a cosine in the search for the nearest.
    meaning: float = 0.3
    # The likeness of fine lines to the photo's, in faces.
    faces: float = 1.0
    # The share of a halo that is taken out.
    halos: float = 1.0


class Scale(NamedTuple):
    # Against the canvas.
    zoom: float
    steps: int
    rate: float
    # The last of VGG's layers that counts.
    last: int
    # At each of VGG's levels, one position in a square of this side counts in a step.
    strides: tuple[int, ...]
    # The painting's samples that they choose from in a step.
    offered: int = 384


class Recipe(NamedTuple):
    scales: tuple[Scale, ...]
    terms: Terms = Terms()


RECIPES = {
    "fine": Recipe(
        (
            Scale(1 / 4, 16, 0.25, RELU4_1, (2, 1, 1, 1)),
            Scale(1 / 2, 14, 0.25, RELU4_1, (4, 2, 1, 1)),
            Scale(1, 11, 0.18, RELU3_1, (4, 2, 1)),
        )
    ),
    "best": Recipe(
        (
            Scale(1 / 4, 50, 0.22, RELU4_1, (2, 1, 1, 1), 1024),
            Scale(1 / 2, 50, 0.22, RELU4_1, (2, 1, 1, 1), 1024),
            Scale(1, 40, 0.18, RELU4_1, (4, 2, 1, 1), 1024),
            Scale(2, 8, 0.1, RELU2_2, (4, 2)),
        ),
        Terms(reverse=0.2, content=0.24),
    ),
}
