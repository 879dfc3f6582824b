"""The training loop."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Iterator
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
from stylemixer_jax.training.stopping import stop_requests
from stylemixer_jax.training.update.step import make_step
from stylemixer_jax.training.workdir.checkpoints import Progress
from stylemixer_jax.training.workdir.reports import Reports
from stylemixer_jax.training.workdir.samples import sample_sheet

log = logging.getLogger(__name__)


def train(
    config: TrainConfig,
    workdir: str | os.PathLike[str],
    steps: int | None = None,
    minutes: float | None = None,
) -> Progress:
    """Trains up to step `steps`, or to the config's end, resuming what `workdir` holds."""
    with contextlib.ExitStack() as stack:
        should_stop = stack.enter_context(stop_requests(minutes))
        run = Run(config, epath.Path(workdir), stack)
        schedule = list(_schedule(run, steps))
        total, runtime = schedule[-1].steps.stop, config.runtime
        reports = Reports(run.workdir, run.progress, total) if hosts.is_lead() else None
        if reports:
            stack.callback(reports.close)

        for span, measured, stopping in _steps(run, schedule, should_stop):
            step = run.progress.step
            saving = stopping or step == span.steps.stop or step % runtime.checkpoint_every == 0
            if reports:
                reports.add(measured)
                if saving or step % runtime.log_every == 0:
                    reports.log(run.progress)
            if saving:
                run.save()
                if reports:
                    size = min(2 * schedule[-1].stage.crop_size, 256)
                    reports.publish(step, sample_sheet(run.model(), size))
        run.save()  # A kill between the last checkpoint and its model is made good here.

    ending = "Finished" if run.progress.step >= total else "Stopped, ready to resume,"
    log.info("%s at step %d. The model is in %s", ending, run.progress.step, run.workdir / "model")
    return run.progress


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
    run: Run, schedule: list[Span], should_stop: Callable[[], bool]
) -> Iterator[tuple[Span, dict[str, float], bool]]:
    """Advances `run`, yielding each step's stage, its measurements and whether it is the last.

    Every decision rests on what the step returns, which is the same on all hosts.
    """
    config, skipped_in_a_row = run.record.config, 0
    for span in (x for x in schedule if run.progress.step < x.steps.stop):
        for measured in _updates(run, span, should_stop):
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
            yield span, measured, stopping
            if stopping:
                return


def _updates(run: Run, span: Span, should_stop: Callable[[], bool]) -> Iterator[dict[str, float]]:
    """The rest of a stage's updates. Each batch is sent while the devices work on the last."""
    update = make_step(run.record.config, span.stage.losses, run.mesh, run.record.teacher)
    with contextlib.closing(run.loader.batches(span, run.progress.step)) as batches:
        sent = (_on_devices(run, batch) for batch in batches)
        batch = next(sent, None)
        for step in range(run.progress.step, span.steps.stop):
            assert batch is not None
            stop = _on_devices(run, np.full(jax.local_device_count(), should_stop(), np.int32))
            batch = batch._replace(tallies=batch.tallies | {"stop": stop})
            rate = span.learning_rate(step)
            run.state, outputs = update(run.state, run.frozen, batch, rate)
            began = time.monotonic()
            batch = next(sent, None)
            timing = {"learning_rate": rate, "input_wait": time.monotonic() - began}
            yield {name: x.item() for name, x in jax.device_get(outputs).items()} | timing


def _on_devices(run: Run, arrays: Any) -> Any:
    sharding = jax.NamedSharding(run.mesh, PartitionSpec("data"))
    return jax.make_array_from_process_local_data(sharding, arrays)


def _check_data(config: TrainConfig, counts: Progress) -> None:
    sources = ((config.content_dir, counts.bad_photos), (config.style_dir, counts.bad_paintings))
    for source, bad in sources:
        if bad >= MAX_ATTEMPTS and bad > counts.pairs:
            raise StyleMixerError(f"{source}: most of the files cannot be read as pictures")
