"""Streams a video through a function of its frames, keeping its timing and its sound."""

import collections
import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm.auto import tqdm

from stylemixer_jax.errors import StyleMixerError, missing_extra
from stylemixer_jax.storage import replacing

try:
    import av
except ImportError:
    raise missing_extra("video", "video") from None

BT709 = 1
VIDEO_OPTIONS = {
    "libx264": {"crf": "18"},
    "libvpx-vp9": {"crf": "24", "b": "0", "cpu-used": "4"},
}


def transform_video(
    source: Path, target: Path, transform: Callable[[Iterator[Image.Image]], Iterator[Image.Image]]
) -> None:
    """`transform` takes upright frames and yields one for each. Browsers play what is written."""
    try:
        with contextlib.ExitStack() as stack:
            # FFmpeg gets this one open file, and may not follow a name or a playlist elsewhere.
            confined = {"protocol_whitelist": "none"}
            pictures, sound = (
                stack.enter_context(
                    av.open(stack.enter_context(source.open("rb")), "r", options=confined)
                )
                for _ in range(2)
            )
            if not pictures.streams.video:
                raise StyleMixerError(f"{source}: there is no video in this file")
            stream = pictures.streams.video[0]
            times: collections.deque[tuple[int, int]] = collections.deque()
            frames = transform(_upright_frames(pictures, times))
            if (first := next(frames, None)) is None:
                raise StyleMixerError(f"{source}: there are no frames in this file")

            draft = stack.enter_context(replacing(target))
            options = {"movflags": "faststart"} if target.suffix.lower() != ".webm" else {}
            output = stack.enter_context(av.open(str(draft.resolve()), "w", options=options))
            video = _video_stream(output, stream, first.size)
            audio = _Audio(sound, output)
            total = stream.frames or None
            for picture in tqdm(itertools.chain([first], frames), total=total, unit="frame"):
                frame = av.VideoFrame.from_image(picture).reformat(
                    format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
                )
                (frame.pts, frame.duration), frame.time_base = times.popleft(), stream.time_base
                output.mux(video.encode(frame))
                audio.copy_until(frame.time or 0)
            output.mux(video.encode(None))
            audio.copy_until(math.inf)
    except av.FFmpegError as error:
        raise StyleMixerError(
            f"{source}: cannot be converted as a video ({error.strerror})"
        ) from error


def _upright_frames(container: Any, times: collections.deque) -> Iterator[Image.Image]:
    """Appends each frame's time and duration to `times` as it yields it."""
    stream = container.streams.video[0]
    stretch, end = stream.sample_aspect_ratio or 1, 0
    for frame in container.decode(stream):
        start = end if frame.pts is None else frame.pts
        end = start + (frame.duration or 1)
        times.append((start, end - start))
        picture = frame.to_image()
        # Pixels that are not square, and rotation, are applied, as the network needs them to be.
        picture = picture.resize((round(picture.width * stretch), picture.height))
        yield picture.rotate(frame.rotation, expand=True)


def _video_stream(output: Any, source: Any, size: tuple[int, int]) -> Any:
    # The H.264 that browsers play has no odd sizes.
    is_vp9 = output.format.name == "webm" or size[0] % 2 or size[1] % 2
    codec = "libvpx-vp9" if is_vp9 else "libx264"
    rate = Fraction(source.guessed_rate or 30).limit_denominator(65535)
    stream = output.add_stream(codec, rate, VIDEO_OPTIONS[codec])
    context = stream.codec_context
    context.width, context.height, context.pix_fmt = *size, "yuv420p"
    stream.time_base = context.time_base = source.time_base
    context.colorspace = context.color_primaries = context.color_trc = BT709
    return stream


class _Audio:
    """The first sound track: copied if browsers play it in this container, else encoded anew."""

    def __init__(self, source: Any, output: Any) -> None:
        self._output = output
        self._packets: Iterator[Any] = iter(())
        if source.streams.audio:
            track = source.streams.audio[0]
            codec = "opus" if output.format.name == "webm" else "aac"
            if track.codec_context.name == codec:
                self._stream = output.add_stream_from_template(track)
                self._packets = (packet for packet in source.demux(track) if packet.size)
            else:
                self._stream = output.add_stream("libopus" if codec == "opus" else codec, 48000)
                frames = itertools.chain(source.decode(track), [None])
                self._packets = (packet for x in frames for packet in self._stream.encode(x))

    def copy_until(self, seconds: float) -> None:
        for packet in self._packets:
            time = (packet.pts or 0) * packet.time_base
            packet.stream = self._stream
            self._output.mux(packet)
            if time > seconds:
                return
