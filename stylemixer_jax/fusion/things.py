"""Decides what a pin means. SAM proposes a whole, a detail and a part, and rates each.

Its favourite is usually right. But a pin on a face means the face, not the eye or the person; a
pin on one of two elephants means that one; and a pin on a door handle means the car.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from stylemixer_jax.fusion.faces import face_logits
from stylemixer_jax.model.sam import OUTLINE_SIDE
from stylemixer_jax.model.sam.decoder import Proposals
from stylemixer_jax.planes import resized

# Above 0 inside.
type Logits = Float[np.ndarray, "side side"]
type Area = Bool[np.ndarray, "side side"]
type Tokens = Float[np.ndarray, "rows columns width"]
# As x and y, in shares of the picture's sides: a point, or two corners of a box.
type Prompt = Float[np.ndarray, "points 2"]

# In logits: a face reaches as far as the first, and must pass the second somewhere.
FACE_EDGE, FACE_PEAK = -1, 1
# Twins barely overlap, are of comparable size, and are alike in DINOv2's tokens.
TWINS_OVERLAP, TWINS_RATIO, TWINS_COSINE = 0.15, 6, 0.76
# SAM's ratings: a twin is at least plausible, a detail that stands alone is convincing, and a
# certain whole is not a pair.
PLAUSIBLE, CONVINCING, CERTAIN = 0.3, 0.75, 0.95
# A favourite with less of the whole than this gives way to it.
DETAIL = 1 / 3
# Given an outline's box, SAM confirms it by being this sure of one that overlaps it this much.
SURE, AGREED = 0.9, 0.7
# Outlines that overlap by more are the same.
SAME = 0.9


class Things:
    """In one picture, given DINOv2's tokens of it."""

    def __init__(self, ask: Callable[[Prompt], Proposals], tokens: Tokens) -> None:
        self.ask, self._tokens = ask, tokens
        faces = resized(face_logits(tokens), (OUTLINE_SIDE, OUTLINE_SIDE))
        parts, _ = ndimage.label(ndimage.binary_fill_holes(faces > FACE_EDGE))
        # Each face has a number of its own, and all else is 0.
        self._faces = parts * np.isin(parts, parts[faces > FACE_PEAK])

    def at(self, point: Float[np.ndarray, "2"]) -> list[Logits]:
        """The distinct things that `point` may mean, likeliest first."""
        logits, quality = (np.asarray(x)[1:] for x in self.ask(point[None]))
        (whole, _, part), rated = logits, list(logits[np.argsort(-quality)])
        row, column = np.minimum(point[::-1] * len(whole), len(whole) - 1).astype(int)

        face = (self._faces == self._faces[row, column]) & (self._faces > 0) & (whole > 0)
        if face.any():
            meant = self._face(face)
        elif _is_backdrop(whole > 0):
            meant = rated[0]
        elif (
            quality[0] < CERTAIN and quality[-1] > PLAUSIBLE and self._has_twin(part > 0, whole > 0)
        ):
            meant = self._firm(part)
        elif self._is_detail(rated[0] > 0, whole > 0):
            otherwise = rated[0] if quality.max() > CONVINCING else whole
            meant = self._redrawn(whole > 0, whole > 0, otherwise)
        else:
            meant = self._firm(rated[0])

        distinct = [meant]
        for outline in rated:
            if all(_overlap(outline > 0, other > 0) < SAME for other in distinct):
                distinct.append(outline)
        return [_grown(outline, row, column) for outline in distinct]

    def prepare(self) -> None:
        """Asks each kind of question once, which compiles it."""
        for corners in (1, 2):
            self.ask(np.zeros((corners, 2)))

    def _face(self, rough: Area) -> Logits:
        skin = np.asarray(self.ask(_box(rough)).logits[0])
        # SAM leaves out glasses, teeth and beards.
        return np.where(ndimage.binary_fill_holes(rough | (skin > 0)) & (skin <= 0), 1, skin)

    def _has_twin(self, part: Area, whole: Area) -> bool:
        """Whether the rest of the whole holds another thing like the part."""
        rest = whole & ~part
        if TWINS_RATIO * min(rest.sum(), part.sum()) <= max(rest.sum(), part.sum()):
            return False
        depth = ndimage.distance_transform_edt(np.pad(rest, 1))[1:-1, 1:-1]
        deepest = np.add(ndimage.maximum_position(depth.T), 0.5) / len(rest)
        other = np.asarray(self.ask(deepest[None]).logits[-1]) > 0
        shared, smaller = (part & other).sum(), min(part.sum(), other.sum())
        if shared > TWINS_OVERLAP * smaller or TWINS_RATIO * other.sum() < part.sum():
            return False
        return self._mean_token(part) @ self._mean_token(other) > TWINS_COSINE

    def _mean_token(self, area: Area) -> Float[np.ndarray, " width"]:
        # Squared, as a token on the outline tells mostly of what is outside.
        weights = resized(area.astype(float), self._tokens.shape[1::-1]) ** 2
        mean = np.tensordot(weights, self._tokens, 2)
        return mean / np.linalg.norm(mean)

    def _is_detail(self, area: Area, whole: Area) -> bool:
        # Hair and hats are pinned to go with a face.
        is_on_head = self._faces[ndimage.binary_dilation(area)].any()
        return not is_on_head and area.sum() < DETAIL * whole.sum()

    def _firm(self, outline: Logits) -> Logits:
        """Without its doubtful specks, which the box of its certain core leaves out."""
        if _firmness(outline) > SAME:
            return outline
        redrawn = self._redrawn(outline > 0, ndimage.binary_opening(outline > 1), outline)
        return max(outline, redrawn, key=_firmness)

    def _redrawn(self, area: Area, core: Area, otherwise: Logits) -> Logits:
        if not core.any():
            return otherwise
        boxed, sureness = (np.asarray(x)[0] for x in self.ask(_box(core)))
        return boxed if sureness > SURE and _overlap(boxed > 0, area) > AGREED else otherwise


def _is_backdrop(area: Area) -> bool:
    """A sky or a field runs from side to side, and has neither twins nor a telling box."""
    return min(area[:, 0].mean(), area[:, -1].mean()) > 0.05


def _box(area: Area) -> Prompt:
    places = np.argwhere(area.T)
    return np.array([places.min(0), places.max(0) + 1]) / len(area)


def _overlap(a: Area, b: Area) -> float:
    return (a & b).sum() / max((a | b).sum(), 1)


def _firmness(outline: Logits) -> float:
    return _overlap(outline > 1, outline > -1)


def _grown(outline: Logits, row: int, column: int) -> Logits:
    """By half a cell, which leaves no rim of the last painting. The pin itself is always inside."""
    grown = (outline + ndimage.maximum_filter(outline, 3)) / 2
    near = grown[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
    near[...] = np.maximum(near, 1)
    return grown
