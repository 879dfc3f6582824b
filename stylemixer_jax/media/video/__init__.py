"""Streams a video through a function of its frames, keeping its timing and its sound."""

import contextlib
import itertools
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stylemixer_jax.errors import StyleMixerError, missing_extra
from stylemixer_jax.media.animation import Transform
from stylemixer_jax.progress import progress
from stylemixer_jax.storage import replacing

try:
    import av
except ImportError:
    raise missing_extra("video", "video") from None

from stylemixer_jax.media.video.frames import Decoder, Encoder
from stylemixer_jax.media.video.sound import Sound
from stylemixer_jax.media.video.timing import count_packets

log = logging.getLogger(__name__)


def transform_video(source: Path, target: Path, transform: Transform) -> None:
    """Browsers play what is written."""
    try:
        with _opened(source) as container:
            count = count_packets(container, source)
        # Without the flag, FFmpeg makes up times for AVI's frames, and gets them out of order.
        with _opened(source, fflags="igndts") as pictures, _opened(source) as sound:
            decoder = Decoder(pictures)
            painted = transform(iter(decoder))
            if (first := next(painted, None)) is None:
                raise StyleMixerError(f"{source}: there are no frames in this file")
            with _created(target) as output:
                encoder, tracks = Encoder(output, decoder, first.size), Sound(sound, output)
                _name_the_rest(source, sound, {decoder.stream.index, *tracks.kept})
                for frame in progress(itertools.chain([first], painted), total=count, unit="frame"):
                    tracks.copy_until(encoder.write(frame, *decoder.times.popleft()))
                encoder.flush()
                tracks.copy_until(math.inf)
    except (av.FFmpegError, OSError) as error:
        raise StyleMixerError(
            f"{source}: cannot be converted as a video ({error.strerror})"
        ) from error
    if encoder.lost_transparency:
        log.warning("%s: saved on white, as MP4 has no transparency; WebM keeps it", target)


@contextlib.contextmanager
def _opened(source: Path, **options: str) -> Iterator[Any]:
    # FFmpeg gets this one open file, and may not follow a name or a playlist elsewhere.
    options |= {"protocol_whitelist": "none"}
    with source.open("rb") as file, av.open(file, "r", options=options) as container:
        if not container.streams.video:
            raise StyleMixerError(f"{source}: there is no video in this file")
        yield container


@contextlib.contextmanager
def _created(target: Path) -> Iterator[Any]:
    options = {"movflags": "faststart"} if target.suffix.lower() != ".webm" else {}
    with replacing(target) as draft, av.open(str(draft.resolve()), "w", options=options) as output:
        yield output


def _name_the_rest(source: Path, container: Any, kept: set[int]) -> None:
    """Data tracks hold the camera's notes and position, which no result carries."""
    rest = [x for x in container.streams if x.index not in kept and x.type != "data"]
    if rest:
        log.warning("%s: left out %s", source, ", ".join(f"{x.type} track {x.index}" for x in rest))
