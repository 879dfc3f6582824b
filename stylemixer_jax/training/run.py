"""A run's state on its devices: begun or resumed from a work directory, and saved back to it."""

import contextlib
import logging

import jax
import numpy as np
from etils import epath
from jax.sharding import Mesh, PartitionSpec

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.training import hosts
from stylemixer_jax.training.config import TrainConfig
from stylemixer_jax.training.data.batches import Loader
from stylemixer_jax.training.data.sources import fingerprint
from stylemixer_jax.training.start import load_teacher, starting_model
from stylemixer_jax.training.update.distillation import abstract_run
from stylemixer_jax.training.update.optimizer import split_state
from stylemixer_jax.training.workdir.checkpoints import Checkpoint, Checkpoints, Progress
from stylemixer_jax.training.workdir.claim import claimed, is_remote
from stylemixer_jax.training.workdir.record import (
    Record,
    check_continues,
    read_record,
    write_record,
)
from stylemixer_jax.weights.folder import SavedModel, save_model
from stylemixer_jax.weights.tensors import shapes_of

log = logging.getLogger(__name__)


class Run:
    """`stack` holds the claim on the work directory."""

    def __init__(
        self, config: TrainConfig, workdir: epath.Path, stack: contextlib.ExitStack
    ) -> None:
        self.mesh = Mesh(np.array(jax.devices()), ("data",))
        self._replicated = jax.NamedSharding(self.mesh, PartitionSpec())
        local = [i for i, device in enumerate(jax.devices()) if device in jax.local_devices()]
        with hosts.together():
            self.loader = Loader(config, self.mesh.size, local)
            photos, paintings = self.loader.photos, self.loader.paintings
            fingerprints = fingerprint(photos), fingerprint(paintings)
        self._check_claim = stack.enter_context(claimed(workdir))
        self.workdir = workdir = workdir if is_remote(workdir) else workdir.resolve()
        self._checkpoints = Checkpoints(workdir)

        if config.init_from:  # A trained model has no use for the autoencoder's warm-up.
            stages = tuple(x for x in config.stages if x.losses.weights)
            config = config.replace(stages=stages or config.stages)
        asked = Record(config, self.mesh.size, len(photos), len(paintings), *fingerprints)
        start = self._begin if self._checkpoints.latest_step is None else self._resume
        self.record, (self.state, self.frozen, self.progress) = start(asked)
        distills = any(stage.losses.distillation for stage in config.stages)
        if distills and not self.record.teacher:
            raise StyleMixerError("the distillation loss is for a model with the slim encoder")
        with hosts.together():
            if hosts.is_lead():
                write_record(workdir, self.record)

    def model(self) -> SavedModel:
        config, held = self.record.config.model, self.state.params | self.frozen
        tensors = jax.device_get({name: held[name] for name in shapes_of(config)})
        return SavedModel(config, tensors, self.record.encoder_from_hub)

    def save(self) -> None:
        """The checkpoint, then `model/`."""
        self._check_claim()
        if self.progress.step != self._checkpoints.latest_step:
            self._checkpoints.save(Checkpoint(self.state, self.frozen, self.progress))
        with hosts.together():
            if hosts.is_lead():
                save_model(self.model(), self.workdir / "model")

    def _begin(self, asked: Record) -> tuple[Record, Checkpoint]:
        with hosts.together():
            if (self.workdir / "model").exists():
                raise StyleMixerError(
                    f"{self.workdir} has a model but no checkpoint, and a new run would overwrite"
                    " it. Choose another --workdir; --init_from can start from that model"
                )
            model = starting_model(asked.config, self.loader.photos)
            config = asked.config.replace(model=model.config)
            teacher = load_teacher(config, self.loader.photos)
        # The lead's numbers win, as hosts of different make may round differently.
        tensors = hosts.from_lead(model.tensors | (teacher.tensors if teacher else {}))
        state, frozen = jax.jit(split_state, static_argnums=0, out_shardings=self._replicated)(
            config, tensors
        )
        record = asked.replace(
            config=config,
            encoder_from_hub=model.encoder_from_hub,
            teacher=teacher.config if teacher else None,
        )
        return record, Checkpoint(state, frozen, Progress())

    def _resume(self, asked: Record) -> tuple[Record, Checkpoint]:
        with hosts.together():
            stored, config = read_record(self.workdir), asked.config
            layers = stored.config.optimizer.adam_layers
            config = config.replace(optimizer=config.optimizer.replace(adam_layers=layers))
            if config.init_from:
                config = config.replace(model=stored.config.model)
            asked = asked.replace(config=config)
            check_continues(stored, asked, self.workdir)
        tensors = abstract_run(config.model, stored.teacher)
        state, frozen = jax.eval_shape(lambda x: split_state(config, x), tensors)
        checkpoint = self._checkpoints.restore(state, frozen, self._replicated)
        log.info("Resuming from step %d", checkpoint.progress.step)
        kept = {x: getattr(stored, x) for x in ("devices", "encoder_from_hub", "teacher")}
        return asked.replace(**kept), checkpoint
