"""What the page asks for: the whole work each time, so that no request depends on another."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from stylemixer_jax.media.maps import AUTOMATIC
from stylemixer_jax.pipeline.marks import Mark, Pin, Point, Stroke
from stylemixer_jax.pipeline.options import MAX_STYLES

Share = Annotated[float, Meta(ge=0, le=1)]
Task = Literal["draft", "prepare", "refine", "export"]


class Painting(Struct, frozen=True):
    file: str
    # Left, top, right and bottom.
    part: tuple[Share, Share, Share, Share] | None = None


class Gesture(Struct):
    """A pin, or with a radius a brush stroke."""

    points: Annotated[tuple[Point, ...], Meta(min_length=1)]
    style: Annotated[int, Meta(ge=AUTOMATIC)]
    radius: Annotated[float, Meta(ge=0)] = 0
    reading: int = 0

    def mark(self) -> Mark:
        if self.radius:
            return Stroke(self.points, self.radius, self.style)
        return Pin(*self.points[0], self.style, self.reading)


class Order(Struct):
    task: Task
    # Files are named by their digests.
    photo: str
    paintings: Annotated[list[Painting], Meta(min_length=1, max_length=MAX_STYLES)]
    gestures: list[Gesture]
    options: dict[str, Any]
    # The styles that `prepare` paints ahead of their first pin.
    ahead: tuple[Annotated[int, Meta(ge=0)], ...] = ()

    def __post_init__(self) -> None:
        if max([0, *self.ahead, *(x.style for x in self.gestures)]) >= len(self.paintings):
            raise ValueError("the order names a painting that is not there")

    @property
    def files(self) -> set[str]:
        return {self.photo, *(painting.file for painting in self.paintings)}
