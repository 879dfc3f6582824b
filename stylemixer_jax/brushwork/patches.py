"""Finds a like patch of a painting for each of a picture, by PatchMatch (Barnes et al., 2009)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from stylemixer_jax.planes import Layers, Plane

# Patches overlap their neighbours by half.
STEP = 4
PATCH = 2 * STEP
# The top left corner of each patch's match, as row and column.
type Corners = Int[np.ndarray, "rows columns 2"]

# A search without a start makes about this many comparisons with random patches of the painting.
COMPARISONS = 2 * 10**8
# How far away the neighbours are whose matches a patch tries to continue, in each round.
JUMPS = (2, 1, 1)
# A difference in broad colour counts this much against the same difference in detail.
COLOR_WEIGHT = 0.25
# A match that continues its neighbour's costs this share, so that whole strokes are copied.
CONTINUING = 0.75
# Patches that are compared at a time, to stay in the cache.
CHUNK = 2048


class Look(NamedTuple):
    """A picture as patches are compared."""

    detail: Plane
    broad: Layers

    def of(self, corners: Int[np.ndarray, "patches 2"]) -> Float[np.ndarray, "patches dims"]:
        rows, columns = corners.T
        detail = sliding_window_view(self.detail, (PATCH, PATCH))[rows, columns]
        color = self.broad[rows + STEP, columns + STEP] * np.float32(
            PATCH * (COLOR_WEIGHT / 3) ** 0.5
        )
        return np.hstack([detail.reshape(len(corners), -1), color])


def grid(shape: tuple[int, ...]) -> Corners:
    """Where the patches of a picture of `shape` start."""
    return STEP * np.moveaxis(np.indices([length // STEP - 1 for length in shape[:2]]), 0, -1)


def doubled(matches: Corners, shape: tuple[int, ...]) -> Corners:
    """The same matches at twice the size, where the picture's rim is still one step wide."""
    own = grid(shape)
    parents = np.minimum(own // (2 * STEP), np.array(matches.shape[:2]) - 1)
    return 2 * matches[parents[..., 0], parents[..., 1]] + own - 2 * STEP * parents + STEP


def search(
    picture: Look,
    painting: Look,
    usable: Bool[np.ndarray, "height width"],
    wanted: Bool[np.ndarray, "rows columns"],
    start: Corners | None,
    rng: np.random.Generator,
) -> Corners:
    """Matches for the `wanted` patches, among those of the painting whose corners are `usable`."""
    places = np.argwhere(wanted)
    chunks = [places[at : at + CHUNK] for at in range(0, len(places), CHUNK)]
    drawn = rng.choice(np.flatnonzero(usable), min(COMPARISONS // wanted.size, 8192))
    seeds = np.stack(np.unravel_index(drawn, usable.shape), 1)
    last = np.array(usable.shape) - 1
    matches = np.zeros((*wanted.shape, 2), int) if start is None else start.clip(0, last)
    if start is None:
        offered = painting.of(seeds)
        for chunk in chunks:
            scores = picture.of(STEP * chunk) @ offered.T
            scores -= (offered**2).sum(1) / 2
            matches[*chunk.T] = seeds[scores.argmax(1)]

    for jump in JUMPS:
        for chunk in chunks:
            ours, own = picture.of(STEP * chunk), matches[*chunk.T]
            tries = [(own, 1.0), (own + rng.integers(-2, 3, own.shape), 1.0)]
            tries.append((rng.choice(seeds, len(own)), 1.0))
            for shift in jump * np.array([(0, 1), (1, 0), (0, -1), (-1, 0)]):
                neighbours = (chunk + shift).clip(0, np.array(wanted.shape) - 1)
                tries.append((matches[*neighbours.T] - STEP * shift, CONTINUING))
            corners = np.array([x for x, _ in tries]).clip(0, last)
            costs = [
                np.where(usable[*at.T], share * _squared_lengths(painting.of(at) - ours), np.inf)
                for at, (_, share) in zip(corners, tries, strict=True)
            ]
            matches[*chunk.T] = corners[np.argmin(costs, 0), np.arange(len(own))]
    return matches


def vote(source: Plane, matches: Corners, shares: Float[np.ndarray, "rows columns"]) -> Plane:
    """Lays down the matched patches at twice their size, from a `source` of twice the size."""
    size, (rows, columns) = 2 * PATCH, shares.shape
    # Steeper than a Hann window, since strokes that overlap for long fade each other.
    ramp = np.clip(2 * (np.arange(PATCH) + 0.5) / PATCH - 0.5, 0, 1).astype(np.float32)
    window = np.outer(*2 * [np.concatenate([ramp, ramp[::-1]])])
    patches = sliding_window_view(source, (size, size))
    laid = np.zeros((rows + 1, PATCH, columns + 1, PATCH), np.float32)
    for row in range(rows):
        found = patches[*2 * matches[row].T] * (shares[row, :, None, None] * window)
        for down, across in np.ndindex(2, 2):
            quarter = found[:, down * PATCH :, across * PATCH :][:, :PATCH, :PATCH]
            laid[row + down, :, across : across + columns] += quarter.swapaxes(0, 1)
    return laid.reshape((rows + 1) * PATCH, -1)


def _squared_lengths(x: Float[np.ndarray, "patches dims"]) -> Float[np.ndarray, " patches"]:
    return np.einsum("pd,pd->p", x, x)
