"""Deals each step's pairs out to devices. A batch depends on the seed and the step alone."""

import math
import os
from collections.abc import Sequence
from typing import Any

import grain
import jax
import numpy as np

from stylemixer_jax.training.config import Stage, TrainConfig
from stylemixer_jax.training.data.crops import CropStream, cut_out, recolored
from stylemixer_jax.training.data.sources import open_source
from stylemixer_jax.training.schedule import Span
from stylemixer_jax.training.update.objective import Pairs
from stylemixer_jax.training.update.step import Batch

# A CPU is fastest on about this many pixels of photos at a time.
CPU_PIXELS = 256 * 256


class Loader:
    """Reads the share of each batch that belongs to `local_devices`, out of `devices` in all."""

    def __init__(self, config: TrainConfig, devices: int, local_devices: Sequence[int]) -> None:
        self.photos, self.paintings = open_source(config.content_dir), open_source(config.style_dir)
        self._streams = {
            "bad_photos": CropStream(self.photos, 2 * config.seed, config.augment, cut_out),
            "bad_paintings": CropStream(
                self.paintings,
                2 * config.seed + 1,
                config.augment,
                recolored if config.augment else None,
            ),
        }
        self._devices, self._local_devices = devices, list(local_devices)
        self._accumulation = config.runtime.accumulation
        self._on_cpu = jax.default_backend() == "cpu"
        self._threads = config.runtime.loader_threads or min(os.cpu_count() or 1, 32)

    def batches(self, span: Span, start: int) -> grain.DatasetIterator[Batch]:
        """Close it, to end its threads."""
        steps = grain.MapDataset.range(start, span.steps.stop)
        options = grain.ReadOptions(self._threads, prefetch_buffer_size=2 * self._threads)
        return steps.map(lambda step: self.batch(span, step)).to_iter_dataset(options).__iter__()

    def batch(self, span: Span, step: int) -> Batch:
        stage, positions = span.stage, span.pairs(step)
        parts, group = self._parts(stage), stage.losses.crossed
        shares = self._devices * parts
        slots = math.ceil(stage.batch_size / group / shares)
        # Dealt like cards, so that the leading groups are in the leading slots on any mesh.
        dealt = np.arange(slots * shares * group).reshape(slots, parts, self._devices, group)
        dealt = dealt.swapaxes(0, 2).reshape(self._devices, parts, -1)[self._local_devices]

        crops: list[Any] = []
        tallies: dict[str, Any] = {}
        for tally, stream in self._streams.items():
            pixels = np.zeros((*dealt.shape, stage.crop_size, stage.crop_size, 3), np.uint8)
            bad = np.zeros(dealt.shape, np.int32)
            for at in map(tuple, np.argwhere(dealt < stage.batch_size)):
                pixels[at], bad[at] = stream.crop(positions[dealt[at]], stage)
            crops.append(pixels)
            tallies[tally] = bad.sum((1, 2), dtype=np.int32)

        # This makes the mean over shares a mean over the batch's pairs.
        weight: Any = np.float32((dealt < stage.batch_size) * shares / stage.batch_size)
        return Batch(Pairs(crops[0], crops[1], weight), tallies)

    def _parts(self, stage: Stage) -> int:
        if self._accumulation or not self._on_cpu:
            return self._accumulation or 1
        at_once = (
            max(CPU_PIXELS // (stage.crop_size * stage.losses.crossed) ** 2, 1)
            * stage.losses.crossed
        )
        return math.ceil(stage.batch_size / self._devices / at_once)
