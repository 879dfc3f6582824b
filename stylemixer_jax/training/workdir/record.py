"""A work directory's record of the run that it belongs to."""

from collections.abc import Iterator
from typing import Any

import msgspec
from etils import epath

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.model.arrays import LEVELS
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.schema import Count, Settings
from stylemixer_jax.storage import replacing
from stylemixer_jax.training.config import TrainConfig
from stylemixer_jax.training.workdir import migration

FORMAT_VERSION = 2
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
    # These tell the same pictures in another place from other pictures.
    photos_fingerprint: str | None = None
    paintings_fingerprint: str | None = None
    encoder_from_hub: bool = False
    teacher: ModelConfig | None = None
    format_version: int = FORMAT_VERSION


def read_record(workdir: epath.Path) -> Record:
    try:
        fields = msgspec.json.decode((workdir / RECORD).read_bytes())
        migration.drop_retired_losses(fields)
        record = msgspec.convert(fields, Record)
    except (OSError, LookupError, TypeError, msgspec.DecodeError) as error:
        raise StyleMixerError(
            f"{workdir / RECORD}: damaged, or from a newer release ({error})"
        ) from error
    if record.format_version > 1:
        return record
    config = record.config
    return record.replace(
        config=config.replace(optimizer=migration.optimizer_of(config)),
        photos_fingerprint=migration.fingerprint_at(config.content_dir, record.photos),
        paintings_fingerprint=migration.fingerprint_at(config.style_dir, record.paintings),
        format_version=FORMAT_VERSION,
    )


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
    for location, then, now in (
        (asked.config.content_dir, stored.photos_fingerprint, asked.photos_fingerprint),
        (asked.config.style_dir, stored.paintings_fingerprint, asked.paintings_fingerprint),
    ):
        if then not in (None, now):
            differences.append(f"it was trained on other pictures than those in {location}")
    if differences:
        raise StyleMixerError(
            f"{workdir} holds a different run: {'; '.join(differences)}. To continue it as it was,"
            f" use --config {workdir}/{RECORD}. Otherwise choose another --workdir;"
            " --init_from can start from this one's model"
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
    }


def _fields(tree: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, x in tree.items():
        yield from _fields(x, f"{path}{key}.") if isinstance(x, dict) else [(f"{path}{key}", x)]
