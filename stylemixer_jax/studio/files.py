"""Pictures on their way from and to the page. None touches the disk."""

import base64
import hashlib
import io
from typing import Any, NamedTuple

from PIL import Image

from stylemixer_jax.media.colors import SRGB
from stylemixer_jax.media.reading import decode
from stylemixer_jax.media.writing import QUALITY

PREVIEW_SIDE = 1280


class Upload(NamedTuple):
    name: str
    stored: bytes

    def read(self, short_side: int | None = None) -> Image.Image:
        return decode(io.BytesIO(self.stored), self.name, short_side)

    def describe(self) -> dict[str, Any]:
        """A browser cannot show every format, nor always as the pipeline reads it."""
        picture = self.read()
        width, height = picture.size
        picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
        digest = hashlib.sha256(self.stored).hexdigest()
        return {"id": digest, "width": width, "height": height, "preview": data_url(picture)}


def encoded(picture: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, icc_profile=SRGB.tobytes(), **QUALITY[kind])
    return file.getvalue()


def data_url(picture: Image.Image) -> str:
    kind = "JPEG" if picture.mode == "RGB" else "PNG"
    return f"data:image/{kind.lower()};base64,{base64.b64encode(encoded(picture, kind)).decode()}"
