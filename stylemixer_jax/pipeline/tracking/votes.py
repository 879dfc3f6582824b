"""Keeps paintings on the things that they were given to.

Each frame's own assignment is one vote, which stays with the scenery. A point changes painting only
when the votes have long been for another, and then the change spreads as paint would.
"""

import numpy as np

from stylemixer_jax.pipeline.stages.assign import Weights, used
from stylemixer_jax.pipeline.tracking.motion import Motion, blurred
from stylemixer_jax.planes import Plane

# How much of its weight a vote keeps from one frame to the next.
MEMORY = 0.85
# The share of the votes by which another painting has to lead.
MARGIN = 0.4
# No more than this share of a frame changes painting at once.
MOST_CHANGE = 0.007
# How far, as a share of the shorter side, new scenery is swayed by the votes beside it.
REACH = 0.03
# A point can look quite different, as at a sharp edge, and still be on the same thing.
LEAST_TRUST = 0.01


class Votes:
    """Those of one shot."""

    def __init__(self, first: Weights) -> None:
        self._votes = self._held = first

    def steadied(self, own: Weights, step: Motion, trust: Plane) -> Weights:
        styles = sorted(own | self._votes | self._held)
        nothing, reach = np.zeros_like(trust), REACH * min(trust.shape)
        is_known = trust > LEAST_TRUST
        votes, held = (
            np.stack([step.carry(planes.get(x, nothing)) for x in styles])
            for planes in (self._votes, self._held)
        )
        votes = MEMORY * is_known * votes + np.stack([own.get(x, nothing) for x in styles])
        shares = votes + np.stack([blurred(x, reach) for x in votes])
        shares /= shares.sum(0)
        wanted = shares.argmax(0) == np.arange(len(styles))[:, None, None]

        lead = shares.max(0) - np.take_along_axis(shares, held.argmax(0)[None], 0)[0]
        nearness = (wanted * np.stack([blurred(x, reach) for x in held])).sum(0)
        due = np.flatnonzero(is_known & (lead > MARGIN))
        urge, changes = (blurred(lead, reach) + nearness).flat[due], ~is_known
        changes.flat[due[np.argsort(-urge)[: int(MOST_CHANGE * trust.size)]]] = True
        # The power keeps borders from widening as they are resampled.
        held = np.where(changes, wanted, held**1.2)
        held /= held.sum(0)
        self._votes, self._held = (used(zip(styles, x, strict=True)) for x in (votes, held))
        return {style: blurred(x, 0.7) for style, x in self._held.items()}
