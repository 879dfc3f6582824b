"""What a run shows of itself: a progress bar, `metrics.jsonl` and TensorBoard."""

import json
import logging
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath
from PIL import Image
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog

from stylemixer_jax.progress import progress as progress_bar
from stylemixer_jax.storage import replacing
from stylemixer_jax.training.workdir.checkpoints import Progress
from stylemixer_jax.training.workdir.claim import is_remote

METRICS = "metrics.jsonl"

log = logging.getLogger(__name__)


class Reports:
    def __init__(self, workdir: epath.Path, progress: Progress, total_steps: int) -> None:
        # Files in a bucket cannot grow, so they are kept here and copied at each checkpoint.
        self._workdir = workdir
        self._staging = tempfile.TemporaryDirectory() if is_remote(workdir) else None
        self._folder = Path(self._staging.name if self._staging else workdir)

        # Steps past the checkpoint will run again. A kill can also leave half a line.
        old = (workdir / METRICS).read_text() if (workdir / METRICS).exists() else ""
        lines = [line for line in old.splitlines(keepends=True) if line.endswith("}\n")]
        with replacing(self._folder / METRICS) as draft:
            draft.write_text("".join(x for x in lines if json.loads(x)["step"] <= progress.step))

        # SummaryWriter writes from a thread, and waits for ever once a full disk has ended that.
        (self._folder / "tensorboard").mkdir(exist_ok=True)
        self._board = EventsWriter(str(self._folder / "tensorboard" / "events"))
        self._post(progress.step + 1, session_log=SessionLog(status=SessionLog.START))
        self._bar = progress_bar(
            total=total_steps, initial=progress.step, unit="step", dynamic_ncols=True
        )
        self._window: dict[str, list[float]] = {}
        self._since = (time.monotonic(), progress.pairs)

    def add(self, measured: dict[str, float]) -> None:
        for name, value in measured.items():
            self._window.setdefault(name, []).extend([value] if np.isfinite(value) else [])
        self._bar.update()

    def log(self, progress: Progress) -> None:
        """Writes each measurement's mean over the steps since the last line."""
        now, (then, pairs) = time.monotonic(), self._since
        means = {name: float(np.mean(x)) if x else None for name, x in self._window.items()}
        speed = (progress.pairs - pairs) / (now - then)
        line = progress._asdict() | means | {"pairs_per_second": speed}
        with (self._folder / METRICS).open("a") as file:
            file.write(json.dumps(line) + "\n")
        for name, value in line.items():
            if name != "step" and value is not None:
                self._post(progress.step, summary=summary.scalar(name, value))
        text = f"loss {means['loss'] or np.nan:.4g}, {speed:.1f} pairs/s"
        if self._bar.disable:
            log.info("Step %d of %d: %s", progress.step, self._bar.total, text)
        else:
            self._bar.set_postfix_str(text)
        self._window, self._since = {}, (now, progress.pairs)

    def publish(self, step: int, sheet: Image.Image) -> None:
        self._post(step, summary=summary.image("samples", np.asarray(sheet), dataformats="HWC"))
        self._board.flush()
        if self._staging:
            for path in filter(Path.is_file, self._folder.rglob("*")):
                with replacing(self._workdir / path.relative_to(self._folder)) as draft:
                    draft.write_bytes(path.read_bytes())

    def close(self) -> None:
        self._bar.close()
        self._board.close()
        if self._staging:
            self._staging.cleanup()

    def _post(self, step: int, **content: Any) -> None:
        self._board.write_event(Event(wall_time=time.time(), step=step, **content))
