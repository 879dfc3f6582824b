"""When a video's frames and sounds are due, and whether all of them are there."""

import math
from pathlib import Path
from typing import Any

import av

from stylemixer_jax.errors import StyleMixerError

# A whole file can end before the time that it states, by a last frame that is held. It may do so
# by a share of its length, and by no more than these seconds.
SLACK_SHARE, SLACK_SECONDS = 0.1, 1.0
# A smaller step back than this is rounding.
JITTER_SECONDS = 0.1


class Clock:
    """Gives a track's times from the start of its file, and never lets them run back."""

    def __init__(self, container: Any, track: Any) -> None:
        self._shift = -round(max(container.start_time or 0, 0) / av.time_base / track.time_base)
        self._jitter = JITTER_SECONDS / track.time_base
        self._end = (track.start_time or 0) + self._shift
        self._earliest = -math.inf

    def place(self, time: int | None, duration: int, is_relative: bool = False) -> int:
        """Of `is_relative` times, only the differences mean anything."""
        if time is None:
            time = self._end - self._shift
        # Recordings that were joined end to end each start their own count.
        is_joint = time + self._shift < self._earliest - self._jitter
        if is_joint or (is_relative and self._earliest == -math.inf):
            self._shift = self._end - time
        start = int(max(time + self._shift, self._earliest))
        self._earliest, self._end = start + 1, start + duration
        return start


def count_packets(container: Any, source: Path) -> int:
    """Those of the video, of which each is a frame. Refuses a file that has been cut short."""
    video = container.streams.best("video")
    stated = 0.0 if container.duration_estimation_method != "stream" else container.duration or 0
    stated /= av.time_base
    if container.format.name == "avi":  # FFmpeg shortens its duration to what is left.
        stated = float(video.frames * video.time_base)
    count, end = 0, 0.0
    for packet in container.demux():
        count += packet.stream is video and packet.size > 0
        if (time := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
    frame = 1 / float(video.guessed_rate or 1)
    if stated - end > max(min(SLACK_SHARE * stated, SLACK_SECONDS), 1.5 * frame):
        raise StyleMixerError(f"{source}: the file is truncated, at {end:.1f} of {stated:.1f} s")
    return count
