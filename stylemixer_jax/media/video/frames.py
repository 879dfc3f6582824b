"""A video's frames as pictures, and pictures as frames."""

import collections
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation
from PIL import Image

from stylemixer_jax.media.colors import SRGB_CURVE, SRGB_TRANSFER, VIDEO_CURVE, to_standard
from stylemixer_jax.media.video.timing import Clock
from stylemixer_jax.media.writing import on_white

BT709, UNSPECIFIED = 1, 2
# Players take an untagged video that is larger than this for BT.709, and others for BT.601.
STANDARD_WIDTH, STANDARD_HEIGHT = 1279, 576
# FFmpeg's own decoders skip the transparency in WebM.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
ENCODER_OPTIONS = {
    "libx264": {"crf": "18"},
    "libvpx-vp9": {"crf": "24", "b": "0", "cpu-used": "4"},
}
# Without these, colour is not interpolated and greys come out a level or two dark.
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class Decoder:
    """Yields frames as players show them, and appends each one's time and duration to `times`."""

    def __init__(self, container: Any) -> None:
        self._container, self.stream = container, container.streams.best("video")
        self.times: collections.deque[tuple[int, int]] = collections.deque()
        self.has_alpha = False

    def __iter__(self) -> Iterator[Image.Image]:
        decoder, clock = self.stream, Clock(self._container, self.stream)
        if {key.lower(): x for key, x in self.stream.metadata.items()}.get("alpha_mode") == "1":
            name = self.stream.codec_context.name
            decoder = av.CodecContext.create(ALPHA_DECODERS.get(name, name), "r")
        usual = round(1 / ((self.stream.guessed_rate or 30) * self.stream.time_base))
        for packet in self._container.demux(self.stream):
            for frame in decoder.decode(packet):
                duration = frame.duration or usual
                time = clock.place(frame.best_effort_timestamp, duration, frame.pts is None)
                self.times.append((time, duration))
                yield self._upright(self._colored(frame), frame)

    def _colored(self, frame: Any) -> Image.Image:
        is_large = frame.width > STANDARD_WIDTH or frame.height > STANDARD_HEIGHT
        if frame.colorspace == UNSPECIFIED and is_large and not frame.format.is_rgb:
            frame.colorspace = BT709
        is_deep = frame.format.components[0].bits > 8
        levels = frame.to_ndarray(format="gbrap16le" if is_deep else "rgba", interpolation=EXACT)
        curve = SRGB_CURVE if frame.color_trc == SRGB_TRANSFER else VIDEO_CURVE
        picture = to_standard(levels[..., :3], frame.color_primaries, frame.color_trc, curve)
        if frame.format.has_palette or any(x.is_alpha for x in frame.format.components):
            self.has_alpha, alpha = True, (levels[..., 3] >> 8 * is_deep).astype(np.uint8)
            if alpha.min() < 255:
                picture.putalpha(Image.fromarray(alpha))
        return picture

    def _upright(self, picture: Image.Image, frame: Any) -> Image.Image:
        """With square pixels too, as the network needs them to be."""
        width = round(picture.width * (self.stream.sample_aspect_ratio or 1))
        picture = picture.resize((width, picture.height))
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix and np.linalg.det(np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]) < 0:
            picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        return picture.rotate(frame.rotation, expand=True)


class Encoder:
    """Writes pictures of one size as BT.709, at the times of the `source`'s frames."""

    def __init__(self, output: Any, source: Decoder, size: tuple[int, int]) -> None:
        self._output, self._time_base = output, source.stream.time_base
        self.lost_transparency = False
        is_webm = output.format.name == "webm"
        # The H.264 that browsers play has no odd sizes.
        codec = "libvpx-vp9" if is_webm or size[0] % 2 or size[1] % 2 else "libx264"
        rate = Fraction(source.stream.guessed_rate or 30).limit_denominator(65535)
        self._stream = output.add_stream(codec, rate, ENCODER_OPTIONS[codec])
        self._format = "yuva420p" if is_webm and source.has_alpha else "yuv420p"
        context = self._stream.codec_context
        context.width, context.height, context.pix_fmt = *size, self._format
        self._stream.time_base = context.time_base = self._time_base
        context.colorspace = context.color_primaries = context.color_trc = BT709

    def write(self, picture: Image.Image, time: int, duration: int) -> float:
        """Returns the time in seconds."""
        if picture.mode == "RGBA" and self._format == "yuv420p":
            picture, self.lost_transparency = on_white(picture), True
        frame = av.VideoFrame.from_ndarray(np.asarray(picture.convert("RGBA")), "rgba").reformat(
            format=self._format, dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        frame.pts, frame.duration, frame.time_base = time, duration, self._time_base
        self._output.mux(self._stream.encode(frame))
        return float(time * self._time_base)

    def flush(self) -> None:
        self._output.mux(self._stream.encode(None))
