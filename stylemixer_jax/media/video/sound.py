"""Carries a video's sound tracks over to another container."""

from collections.abc import Iterator
from typing import Any

from stylemixer_jax.media.video.timing import Clock

# The arrangement of speakers that both AAC and Opus have, for each number of channels.
LAYOUTS = dict(enumerate(("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1"), start=1))
SAMPLE_RATE = 48000


class Sound:
    """Each track is copied if browsers play it in this container, and else encoded anew."""

    def __init__(self, source: Any, output: Any) -> None:
        self._output = output
        self._codec = "opus" if output.format.name == "webm" else "aac"
        tracks = [x for x in source.streams.audio if self._is_usable(x.codec_context)]
        # The new tracks, by the indices of the old.
        self.kept = {track.index: self._stream_for(track) for track in tracks}
        self._packets = self._converted(source, tracks) if tracks else iter(())

    def copy_until(self, seconds: float) -> None:
        for packet in self._packets:
            time = (packet.pts or 0) * packet.time_base
            self._output.mux(packet)
            if time > seconds:
                return

    def _is_usable(self, decoder: Any) -> bool:
        return decoder and (decoder.name == self._codec or decoder.layout.nb_channels in LAYOUTS)

    def _stream_for(self, track: Any) -> Any:
        if track.codec_context.name == self._codec:
            stream = self._output.add_stream_from_template(track)
        else:
            encoder = "libopus" if self._codec == "opus" else self._codec
            layout = LAYOUTS[track.codec_context.layout.nb_channels]
            stream = self._output.add_stream(encoder, SAMPLE_RATE, layout=layout)
        stream.disposition = track.disposition
        if track.language:
            stream.metadata["language"] = track.language
        return stream

    def _converted(self, source: Any, tracks: list[Any]) -> Iterator[Any]:
        clocks = {track.index: Clock(source, track) for track in tracks}
        # Each track ends with an empty packet, which flushes its decoder.
        for packet in source.demux(tracks):
            track = packet.stream
            stream = self.kept[track.index]
            if packet.size:
                packet.pts = packet.dts = clocks[track.index].place(
                    packet.pts, packet.duration or 0
                )
            if track.codec_context.name != self._codec:
                for frame in packet.decode():
                    yield from stream.encode(frame)
            elif packet.size:
                packet.stream = stream
                yield packet
        for track in tracks:
            if track.codec_context.name != self._codec:
                yield from self.kept[track.index].encode(None)
