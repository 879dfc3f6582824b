"""The training loop."""

import contextlib
import logging
import os
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from etils import epath
from jax.sharding import PartitionSpec

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.training import hosts
from stylemixer_jax.training.config import TrainConfig
from stylemixer_jax.training.data.crops import MAX_ATTEMPTS
from stylemixer_jax.training.run import Run
from stylemixer_jax.training.schedule import Span, fit_to_devices, spans
from stylemixer_jax.training.stopping import Deadline, Task
from stylemixer_jax.training.update.step import make_step
from stylemixer_jax.training.workdir.checkpoints import Progress
from stylemixer_jax.training.workdir.reports import Reports
from stylemixer_jax.training.workdir.samples import Samples

SAVING: tuple[Task, ...] = ("save", "sheet")

log = logging.getLogger(__name__)


def train(
    config: TrainConfig,
    workdir: str | os.PathLike[str],
    steps: int | None = None,
    minutes: float | None = None,
) -> Progress:
    """Trains up to step `steps`, or to the config's end, resuming what `workdir` holds."""
    deadline = Deadline(minutes)
    with deadline.hearing_signals(), contextlib.ExitStack() as stack:
        run = Run(config, epath.Path(workdir), stack)
        schedule = list(_schedule(run, steps))
        if run.progress.step >= (total := schedule[-1].steps.stop):
            run.save()  # A kill between the last checkpoint and its model is made good here.
            ending = "Nothing to train without more --steps: already"
        else:
            _train(run, schedule, deadline, stack)
            ending = "Finished" if run.progress.step == total else "Stopped, ready to resume,"
    log.info("%s at step %d. The model is in %s", ending, run.progress.step, run.workdir / "model")
    return run.progress


def _train(run: Run, schedule: list[Span], deadline: Deadline, stack: contextlib.ExitStack) -> None:
    config, first = run.record.config, run.progress.step
    reports = None
    with hosts.together():
        if hosts.is_lead():
            samples = Samples(run.workdir, config, run.loader)
            with deadline.timing("sheet"):
                samples.write(first, run.model())
            reports = Reports(run.workdir, run.progress, schedule[-1].steps.stop)
            stack.callback(reports.close)

    for measured, saving in _steps(run, schedule, deadline):
        step, every = run.progress.step, config.runtime.log_every
        if reports:
            reports.add(measured)
            is_early = step - first < every and (step - first).bit_count() == 1
            if saving or is_early or step % every == 0:
                reports.log(run.progress)
        if saving:
            with deadline.timing("save"):
                run.save()
            if reports:
                with deadline.timing("sheet"):
                    reports.publish(step, samples.write(step, run.model()))


def _schedule(run: Run, steps: int | None) -> Iterator[Span]:
    asked = run.record.config.stages
    fitted = tuple(fit_to_devices(stage, run.record.devices) for stage in asked)
    log.info("Devices: %d %s", run.mesh.size, jax.devices()[0].device_kind)
    for original, span in zip(asked, spans(fitted, steps), strict=False):
        stage = span.stage
        note = ""
        if stage.batch_size != original.batch_size:
            note = (
                f" (for {run.record.devices} devices, in place of {original.steps} steps of"
                f" {original.batch_size} pairs at {original.learning_rate:.3g})"
            )
        log.info(
            "Steps %d to %d: batches of %d pairs at %d px, learning rate %.3g%s",
            *(span.steps.start + 1, span.steps.stop, stage.batch_size, stage.crop_size),
            *(stage.learning_rate, note),
        )
        yield span


def _steps(
    run: Run, schedule: list[Span], deadline: Deadline
) -> Iterator[tuple[dict[str, float], bool]]:
    """Advances `run`, yielding each step's measurements and whether to save after it.

    Every decision rests on what the step returns, which is the same on all hosts.
    """
    config, skipped_in_a_row = run.record.config, 0
    for span in (x for x in schedule if run.progress.step < x.steps.stop):
        for measured in _updates(run, span, deadline):
            finite, stopping = measured.pop("finite"), bool(measured.pop("stop"))
            bad = int(measured.pop("bad_photos")), int(measured.pop("bad_paintings"))
            this_step = Progress(1, span.stage.batch_size, int(not finite), *bad)
            run.progress = Progress(*map(sum, zip(run.progress, this_step, strict=True)))
            _check_data(config, this_step)
            _check_data(config, run.progress)
            skipped_in_a_row = 0 if finite else skipped_in_a_row + 1
            if skipped_in_a_row >= config.runtime.max_skipped_in_a_row:
                raise StyleMixerError(
                    f"the {skipped_in_a_row} steps up to step {run.progress.step} were all"
                    " non-finite, and were not applied. Try a lower learning rate, or float32"
                    " precision"
                )
            yield measured, stopping or _saves_at(run, span, run.progress.step)
            if stopping:
                return


def _updates(run: Run, span: Span, deadline: Deadline) -> Iterator[dict[str, float]]:
    """The rest of a stage's updates. Each batch is sent while the devices work on the last."""
    update = make_step(run.record.config, span.stage.losses, run.mesh, run.record.teacher)
    first = run.progress.step
    with contextlib.closing(run.loader.batches(span, first)) as batches:
        sent = (_on_devices(run, batch) for batch in batches)
        batch = next(sent, None)
        for step in range(first, span.steps.stop):
            assert batch is not None
            # Not to stop after this step is to take the next one too, which may have to compile.
            ahead: list[Task] = ["step", "first step" if step + 1 == span.steps.stop else "step"]
            saves = 2 if _saves_at(run, span, step + 1) else 1
            stop = not deadline.allows(*ahead, *saves * SAVING)
            stops = _on_devices(run, np.full(jax.local_device_count(), stop, np.int32))
            batch = batch._replace(tallies=batch.tallies | {"stop": stops})
            with deadline.timing("first step" if step == first else "step"):
                rate = span.learning_rate(step)
                run.state, outputs = update(run.state, run.frozen, batch, rate)
                began = time.monotonic()
                batch = next(sent, None)
                timing = {"learning_rate": rate, "input_wait": time.monotonic() - began}
                measured = {name: x.item() for name, x in jax.device_get(outputs).items()}
            yield measured | timing


def _saves_at(run: Run, span: Span, step: int) -> bool:
    return step == span.steps.stop or step % run.record.config.runtime.checkpoint_every == 0


def _on_devices(run: Run, arrays: Any) -> Any:
    sharding = jax.NamedSharding(run.mesh, PartitionSpec("data"))
    return jax.make_array_from_process_local_data(sharding, arrays)


def _check_data(config: TrainConfig, counts: Progress) -> None:
    sources = ((config.content_dir, counts.bad_photos), (config.style_dir, counts.bad_paintings))
    for source, bad in sources:
        if bad >= MAX_ATTEMPTS and bad > counts.pairs:
            raise StyleMixerError(f"{source}: most of the files cannot be read as pictures")
