"""Puts an animated GIF, PNG, WebP or AVIF through a function of its frames, keeping its timing."""

from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image

from stylemixer_jax.media.reading import opened, standardize
from stylemixer_jax.media.writing import check_size, picture_format, write_picture
from stylemixer_jax.progress import progress

# Takes upright frames, and yields one for each.
type Transform = Callable[[Iterator[Image.Image]], Iterator[Image.Image]]

ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
GIF_RESTORE_BACKGROUND = 2


def count_frames(source: Path) -> tuple[int, str | None]:
    """The number of frames or pages, and the format's suffix if they are an animation."""
    with opened(source) as image:
        # A JPEG's further pictures are previews and gain maps.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        is_animated = count > 1 and image.format in ANIMATED_FORMATS
        return count, f".{image.format}".lower() if is_animated else None


def transform_animation(source: Path, target: Path, transform: Transform) -> None:
    with opened(source) as image:
        # An animated PNG can start with a still for viewers that do not play it.
        indices = range(image.info.get("default_image", 0), getattr(image, "n_frames", 1))
        loop = image.info.get("loop", 1 if image.format == "GIF" else 0)
    durations = []

    def frames() -> Iterator[Image.Image]:
        with opened(source) as image:
            for index in indices:
                image.seek(index)
                frame = standardize(image)
                durations.append(round(image.info.get("duration", 0)))
                yield frame

    painted = []
    for frame in progress(transform(frames()), total=len(indices), unit="frame"):
        check_size(frame.size, target)
        painted.append(frame)
    options = {"duration": durations, "loop": loop}
    if is_clear := any(frame.mode == "RGBA" for frame in painted):
        painted = [frame.convert("RGBA") for frame in painted]
    if picture_format(target) == "GIF":
        if loop == 1:  # A GIF plays once only if it gives no count.
            del options["loop"]
        if is_clear:
            options["disposal"] = GIF_RESTORE_BACKGROUND
    elif is_clear:
        # Whole frames: if libwebp can crop them to opaque parts, it marks the file as opaque.
        options["kmax"] = 1
    write_picture(painted[0], target, save_all=True, append_images=painted[1:], **options)
