"""What a run shows of itself: a progress bar, `metrics.jsonl`, TensorBoard and sample sheets."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from etils import epath
from PIL import Image
from tensorboardX import SummaryWriter
from tqdm.auto import tqdm

from stylemixer_jax.storage import replacing
from stylemixer_jax.training.workdir import record as work
from stylemixer_jax.training.workdir.checkpoints import Progress

METRICS = "metrics.jsonl"


class Reports:
    def __init__(self, workdir: epath.Path, progress: Progress, total_steps: int) -> None:
        # Files in a bucket cannot grow, so they are kept here and copied at each checkpoint.
        self._workdir = workdir
        self._staging = tempfile.TemporaryDirectory() if work.is_remote(workdir) else None
        self._folder = Path(self._staging.name if self._staging else workdir)

        # Steps past the checkpoint will run again. A kill can also leave half a line.
        old = (workdir / METRICS).read_text() if (workdir / METRICS).exists() else ""
        lines = [line for line in old.splitlines(keepends=True) if line.endswith("}\n")]
        with replacing(self._folder / METRICS) as draft:
            draft.write_text("".join(x for x in lines if json.loads(x)["step"] <= progress.step))

        self._board = SummaryWriter(self._folder / "tensorboard", purge_step=progress.step + 1)
        self._bar = tqdm(total=total_steps, initial=progress.step, unit="step", dynamic_ncols=True)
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
                self._board.add_scalar(name, value, progress.step)
        self._bar.set_postfix_str(f"loss {means['loss'] or np.nan:.4g}, {speed:.1f} pairs/s")
        self._window, self._since = {}, (now, progress.pairs)

    def publish(self, step: int, sheet: Image.Image) -> None:
        path = self._workdir / "samples" / f"{step:07d}.jpg"
        with replacing(path) as draft, draft.open("wb") as file:
            sheet.save(file, "JPEG", quality=92)
        self._board.add_image("samples", np.asarray(sheet), step, dataformats="HWC")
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
