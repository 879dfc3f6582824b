"""Orbax checkpoints of everything that a run needs to continue, on any number of devices."""

from typing import Any, NamedTuple

import jax
import orbax.checkpoint as ocp
from etils import epath

from stylemixer_jax.errors import StyleMixerError, first_line
from stylemixer_jax.training.update.optimizer import TrainState
from stylemixer_jax.weights.tensors import Tensors


class Progress(NamedTuple):
    """Counts since the start of the run."""

    step: int = 0
    pairs: int = 0
    skipped_steps: int = 0
    bad_photos: int = 0
    bad_paintings: int = 0


class Checkpoint(NamedTuple):
    state: TrainState
    # The encoder or the teacher, so that resuming needs neither the hub nor any model folder.
    frozen: Tensors
    progress: Progress


class Checkpoints:
    """Orbax writes to a temporary folder, and deletes an old checkpoint only after a new one."""

    def __init__(self, workdir: epath.Path) -> None:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        self._manager = ocp.CheckpointManager(workdir / "checkpoints", options=options)

    @property
    def latest_step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, checkpoint: Checkpoint) -> None:
        arrays = {"state": checkpoint.state, "frozen": checkpoint.frozen}
        items = ocp.args.Composite(
            arrays=ocp.args.PyTreeSave(arrays),
            progress=ocp.args.JsonSave(checkpoint.progress._asdict()),
        )
        try:
            self._manager.save(checkpoint.progress.step, args=items, force=True)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise StyleMixerError(
                f"cannot save step {checkpoint.progress.step} in {self._manager.directory};"
                f" earlier checkpoints are intact ({first_line(error)})"
            ) from error

    def restore(self, state: Any, frozen: Any, sharding: jax.NamedSharding) -> Checkpoint:
        """The latest checkpoint. `state` and `frozen` give its shapes."""
        shapes = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
            {"state": state, "frozen": frozen},
        )
        # In part, as a checkpoint of format 1 may hold a critic too.
        how = ocp.checkpoint_utils.construct_restore_args(shapes)
        arrays = ocp.args.PyTreeRestore(shapes, restore_args=how, partial_restore=True)
        items = ocp.args.Composite(arrays=arrays, progress=ocp.args.JsonRestore())
        try:
            restored = self._manager.restore(self.latest_step, args=items)
        except Exception as error:  # Orbax wraps some faults in a bare Exception.
            raise StyleMixerError(
                f"{self._manager.directory}/{self.latest_step} is damaged; delete it to resume"
                f" from the checkpoint before ({first_line(error)})"
            ) from error
        return Checkpoint(**restored["arrays"], progress=Progress(**restored["progress"]))
