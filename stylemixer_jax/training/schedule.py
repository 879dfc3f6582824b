"""Which stage, learning rate and pictures belong to a step. Steps count from 0 here."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from stylemixer_jax.training.config import Stage


class Span(NamedTuple):
    """A stage's place in the run."""

    stage: Stage
    steps: range
    first_pair: int

    def pairs(self, step: int) -> range:
        """Positions of a step's pairs in the streams of crops."""
        start = self.first_pair + (step - self.steps.start) * self.stage.batch_size
        return range(start, start + self.stage.batch_size)

    def learning_rate(self, step: int) -> float:
        stage, done = self.stage, step - self.steps.start
        warmup = min((done + 1) / (stage.warmup_steps + 1), 1)
        decay = 1 - (1 - stage.final_rate_share) * done / stage.steps
        return stage.learning_rate * warmup * decay


def spans(stages: tuple[Stage, ...], total_steps: int | None = None) -> Iterator[Span]:
    """`total_steps` stretches or shortens the last stage, or ends the run in an earlier one."""
    total = total_steps or sum(stage.steps for stage in stages)
    step = pair = 0
    for index, stage in enumerate(stages, start=1):
        if step >= total:
            return
        if index == len(stages):
            stage = stage.replace(steps=total - step)
        yield Span(stage, range(step, min(step + stage.steps, total)), pair)
        step, pair = step + stage.steps, pair + stage.steps * stage.batch_size


def fit_to_devices(stage: Stage, devices: int) -> Stage:
    """Rounds the batch up to whole groups for all `devices`, keeping the number of pairs seen.

    The rate grows with the root of the batch, which keeps the noise of Adam's updates the same.
    """
    unit = devices * stage.losses.crossed
    batch_size = math.ceil(stage.batch_size / unit) * unit
    growth = batch_size / stage.batch_size
    return stage.replace(
        batch_size=batch_size,
        steps=math.ceil(stage.steps * stage.batch_size / batch_size),
        learning_rate=stage.learning_rate * math.sqrt(growth),
    )
