"""The sheet that shows why each style went where it did."""

import numpy as np
from PIL import Image, ImageOps

from stylemixer_jax.media.maps import PALETTE, map_picture
from stylemixer_jax.media.sheets import contact_sheet
from stylemixer_jax.pipeline.assigning import Assignment
from stylemixer_jax.pipeline.encoding import Style
from stylemixer_jax.pipeline.finishing import style_indices
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.options import Options

CELL = 384
COLUMNS = 4


def explanation(
    matches: Matches, assignment: Assignment, options: Options, result: Image.Image
) -> Image.Image:
    photo = matches.photo.canvas
    indices = style_indices(assignment, photo.size)
    overview = [("photo", photo)]
    if assignment.regions is not None:
        # Counted from the end of the palette's colours, as regions are not styles.
        regions = 253 - assignment.regions.shares.argmax(0)
        overview.append(("regions", tinted(photo, map_picture(regions))))
    overview += [("assignment", tinted(photo, map_picture(indices))), ("result", result)]

    cells = []
    for index, style in enumerate(matches.styles):
        label = f"style {index}: {(indices == index).mean():.0%} of the picture"
        cells.append([(label, framed_style(style, index))])
    if len(cells) > 1:
        confidence = matches.confidence(options.matcher)
        levels = 255 * (confidence - confidence.min()) / max(np.ptp(confidence), 1e-9)
        for index, level in enumerate(levels.astype(np.uint8)):
            heat = ImageOps.colorize(
                Image.fromarray(level), "black", "white", tuple(PALETTE[index].tolist())
            )
            cells[index].append((f"confidence of style {index}", heat.resize(photo.size)))
    flat = [cell for pair in cells for cell in pair]
    rows = [flat[start : start + COLUMNS] for start in range(0, len(flat), COLUMNS)]
    return contact_sheet([overview, *rows], CELL)


def framed_style(style: Style, index: int) -> Image.Image:
    """The painting, in a frame of the colour that stands for it in maps."""
    return ImageOps.expand(style.canvas, style.canvas.width // 30, tuple(PALETTE[index].tolist()))


def tinted(photo: Image.Image, colors: Image.Image) -> Image.Image:
    return Image.blend(photo.convert("L").convert("RGB"), colors.convert("RGB"), 0.55)
