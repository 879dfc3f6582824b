"""Names for the array shapes that the modules pass to one another."""

from typing import Literal, TypeAlias, get_args

from jaxtyping import Array, Float

Level = Literal["relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1"]
LEVELS: tuple[Level, ...] = get_args(Level)

Images: TypeAlias = Float[Array, "batch height width 3"]
Maps: TypeAlias = Float[Array, "batch height width channels"]
Planes: TypeAlias = Float[Array, "batch height width"]
Features: TypeAlias = dict[Level, Maps]
