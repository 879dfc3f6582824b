"""The sheet that shows why each style went where it did."""

import io
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int
from PIL import Image, ImageOps

from stylemixer_jax.fusion.matcher import Matcher, Regions
from stylemixer_jax.media.maps import PALETTE, map_picture
from stylemixer_jax.media.sheets import contact_sheet, fit
from stylemixer_jax.pipeline.pictures import Photo, Style

CELL = 384
COLUMNS = 4


class Notes:
    """What the sheet needs, kept small."""

    def __init__(
        self,
        photo: Photo,
        styles: Sequence[Style],
        regions: Regions | None,
        matcher: Matcher | None,
    ) -> None:
        self.size = photo.canvas.size
        self._thumbnails = [x.kept(_thumbnail, x.canvas) for x in (photo, *styles)]
        self._regions = regions and regions.shares[:, ::2, ::2].argmax(0).astype(np.uint8)
        self._confidence = matcher.confidence if matcher else None

    def sheet(self, indices: Int[np.ndarray, "height width"], result: Image.Image) -> Image.Image:
        photo, *paintings = (Image.open(io.BytesIO(x)).convert("RGB") for x in self._thumbnails)
        overview = [("photo", photo)]
        if self._regions is not None:
            # Counted from the end of the palette's colours, as regions are not styles.
            overview.append(("regions", _tinted(photo, map_picture(253 - self._regions))))
        overview += [("assignment", _tinted(photo, map_picture(indices))), ("result", result)]

        cells = []
        for index, painting in enumerate(paintings):
            color, share = tuple(PALETTE[index].tolist()), (indices == index).mean()
            framed = ImageOps.expand(painting, painting.width // 30, color)
            cells.append((f"style {index}: {share:.0%} of the picture", framed))
            if (confidence := self._confidence) is not None:
                level = 255 * (confidence[index] - confidence.min()) / max(np.ptp(confidence), 1e-9)
                heat = ImageOps.colorize(
                    Image.fromarray(level).convert("L"), "black", "white", color
                )
                cells.append((f"confidence of style {index}", heat.resize(photo.size)))
        rows = [cells[start : start + COLUMNS] for start in range(0, len(cells), COLUMNS)]
        return contact_sheet([overview, *rows], CELL)


def _tinted(photo: Image.Image, colors: Image.Image) -> Image.Image:
    return Image.blend(
        photo.convert("L").convert("RGB"), colors.resize(photo.size).convert("RGB"), 0.55
    )


def _thumbnail(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    fit(picture, min(CELL, max(picture.size))).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()
