"""A work directory's lock, and its record of the run that it belongs to."""

import contextlib
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import filelock
import msgspec
from etils import epath

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.model.arrays import LEVELS
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.schema import Count, Settings
from stylemixer_jax.storage import replacing
from stylemixer_jax.training.config import TrainConfig

FORMAT_VERSION = 1
RECORD = "run.json"
# These say where and how fast a run goes, not what it learns.
MAY_CHANGE = ("runtime", "content_dir", "style_dir", "encoder_weights")


class Record(Settings, frozen=True):
    config: TrainConfig
    # Batches were fitted to this many devices, and keep that size on any other number.
    devices: Count
    # The order of the data depends on these.
    photos: Count
    paintings: Count
    encoder_from_hub: bool = False
    teacher: ModelConfig | None = None
    format_version: int = FORMAT_VERSION


@contextlib.contextmanager
def claimed(workdir: epath.Path) -> Iterator[Callable[[], None]]:
    """Keeps runs from sharing `workdir`. Yields a check to make before writing to it.

    On a disk the second run is refused, by a lock that the system releases however the first
    ends. Buckets have no such lock, so there the newest run takes over and the older one stops.
    """
    workdir.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if not is_remote(workdir):
            try:
                stack.enter_context(filelock.FileLock(workdir / ".lock").acquire(blocking=False))
            except filelock.Timeout:
                raise StyleMixerError(f"{workdir}: another run is using this directory") from None
        owner, token = workdir / ".owner", uuid.uuid4().hex
        owner.write_text(token)

        def check() -> None:
            if owner.read_text() != token:
                raise StyleMixerError(f"{workdir}: another run has taken over this directory")

        yield check


def is_remote(workdir: epath.Path) -> bool:
    return "://" in str(workdir)


def read_record(workdir: epath.Path) -> Record:
    try:
        return msgspec.json.decode((workdir / RECORD).read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError) as error:
        raise StyleMixerError(
            f"{workdir / RECORD}: damaged, or from a newer release ({error})"
        ) from error


def write_record(workdir: epath.Path, record: Record) -> None:
    with replacing(workdir / RECORD) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def check_continues(stored: Record, asked: Record, workdir: epath.Path) -> None:
    """Refuses to resume `stored` as a different run. Stages may be added at the end."""
    count = len(stored.config.stages)
    old, new = (dict(_fields(_essence(record, count))) for record in (stored, asked))
    differences = [
        f"{name} was {old.get(name)}, now {new.get(name)}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    if differences:
        raise StyleMixerError(
            f"{workdir} holds a different run: {'; '.join(differences)}. Choose another --workdir"
        )


def _essence(record: Record, stages: int) -> dict[str, Any]:
    """What decides the first `stages` stages of a run."""
    fields, model = msgspec.to_builtins(record.config), record.config.model
    fields["stages"] = dict(enumerate(fields["stages"][:stages]))
    widths = dict(zip(LEVELS, model.level_channels, strict=True))
    fields["model"]["level_channels"] = {level: widths[level] for level in model.fusion_levels}
    return {name: x for name, x in fields.items() if name not in MAY_CHANGE} | {
        "number of photos": record.photos,
        "number of paintings": record.paintings,
        # The checkpoint has a critic from the start or not at all.
        "use of a critic": record.config.needs_critic,
    }


def _fields(tree: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, x in tree.items():
        yield from _fields(x, f"{path}{key}.") if isinstance(x, dict) else [(f"{path}{key}", x)]
