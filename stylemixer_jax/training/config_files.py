"""Reads a config file and applies `--config.some.field=value` overrides to it."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from etils import epath

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.training.config import TrainConfig
from stylemixer_jax.training.workdir.record import RECORD, read_record

# `configs/` is inside the package in a wheel, and beside it in a checkout.
PACKAGE = Path(__file__).parents[1]
BUNDLED = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"


def load_config(name: str, overrides: Mapping[str, str] | None = None) -> TrainConfig:
    """`name` is a Python file that defines `config`, a bundled one's name, or a run's record."""
    config = read_record(epath.Path(name).parent).config if is_record(name) else _defined(name)
    fields = msgspec.json.decode(msgspec.json.encode(config))
    for field, value in (overrides or {}).items():
        _override(fields, field, value)
    try:
        return msgspec.convert(fields, TrainConfig, strict=False)
    except msgspec.ValidationError as error:
        raise StyleMixerError(str(error).replace("`$", "`config")) from error


def default_workdir(name: str) -> str:
    return str(epath.Path(name).parent) if is_record(name) else f"runs/{Path(name).stem}"


def is_record(name: str) -> bool:
    return Path(name).name == RECORD


def _defined(name: str) -> TrainConfig:
    path = Path(name) if Path(name).is_file() else BUNDLED / f"{name}.py"
    if not path.is_file():
        bundled = ", ".join(sorted(file.stem for file in BUNDLED.glob("*.py")))
        raise StyleMixerError(f"--config {name}: neither a file nor a bundled config ({bundled})")
    try:
        config = runpy.run_path(str(path)).get("config")
    except Exception as error:  # The file is the user's own code.
        raise StyleMixerError(f"{path}: {type(error).__name__}: {error}") from error
    if not isinstance(config, TrainConfig):
        raise StyleMixerError(f"{path}: the file must define `config`, a TrainConfig")
    return config


def _override(fields: dict[str, Any], field: str, text: str) -> None:
    value: Any = fields
    try:
        for part in field.split("."):
            parent, key = value, int(part) if isinstance(value, list) else part
            value = parent[key]
    except (LookupError, TypeError, ValueError):
        known = f" (there are {', '.join(parent)})" if isinstance(parent, dict) else ""
        raise StyleMixerError(f"--config.{field}: no such field{known}") from None
    if isinstance(value, list):
        parent[key] = [item.strip(" '\"") for item in text.strip("[](),").split(",")]
    else:
        parent[key] = None if text in ("None", "null") else text
