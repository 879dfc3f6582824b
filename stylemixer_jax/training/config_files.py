"""Reads a config file and applies `--config.some.field=value` overrides to it."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.training.config import TrainConfig

# `configs/` is inside the package in a wheel, and beside it in a checkout.
PACKAGE = Path(__file__).parents[1]
BUNDLED = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"


def load_config(name: str, overrides: Mapping[str, str] | None = None) -> TrainConfig:
    """`name` is a Python file that defines `config`, or the name of a bundled one."""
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

    fields = msgspec.json.decode(msgspec.json.encode(config))
    for field, value in (overrides or {}).items():
        _override(fields, field, value)
    try:
        return msgspec.convert(fields, TrainConfig, strict=False)
    except msgspec.ValidationError as error:
        raise StyleMixerError(str(error).replace("`$", "`config")) from error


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
