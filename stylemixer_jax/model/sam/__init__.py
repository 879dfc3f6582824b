"""SAM 2 (Ravi et al., 2024), for single pictures: outlines of whatever is at a point."""

from flax import nnx

from stylemixer_jax.model.sam.decoder import OutlineDecoder
from stylemixer_jax.model.sam.encoder import Hiera

# Every picture is stretched to a square of this side.
SIDE = 1024
OUTLINE_SIDE = SIDE // 4


class Sam(nnx.Module):
    """The encoder runs once for a picture, and the far cheaper decoder once for each point."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.encoder = Hiera(rngs)
        self.decoder = OutlineDecoder(rngs)
