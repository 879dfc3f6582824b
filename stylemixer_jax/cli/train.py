"""Train a model, or resume or fine-tune one. Set any config field with --config.FIELD=VALUE."""

import logging
import sys
import time
import warnings
from collections.abc import Sequence

from stylemixer_jax.cli.parser import Parser

# Config fields that have a flag of their own.
SHORTCUTS = {
    "content_dir": "photos: a folder or tfds:NAME:VERSION (default: data/content)",
    "style_dir": "paintings, likewise (default: data/style)",
    "init_from": "a model to fine-tune: lean, tiny or a model folder",
    "encoder_weights": "a VGG safetensors file in timm's layout, in place of the download",
}


def main(arguments: Sequence[str]) -> int:
    began = time.monotonic()
    parser = Parser("stylemixer train", __doc__)
    parser.add_argument(
        "--config",
        required=True,
        help="a file; base, lean, tiny, finetune or smoke; or a run's run.json",
    )
    for name, summary in SHORTCUTS.items():
        parser.add_argument(f"--{name}", dest=f"config.{name}", metavar="PATH", help=summary)
    for flag in {word.partition("=")[0] for word in arguments if word.startswith("--config.")}:
        parser.add_argument(flag, metavar="VALUE")
    parser.add_argument("--workdir", help="a folder or gs:// path (default: runs/<config name>)")
    parser.add_argument("--steps", type=int, help="the step to end at, counted over all stages")
    parser.add_argument("--minutes", type=float, help="save and stop by then")
    several = parser.add_argument_group("several hosts (automatic on TPU pods and under srun)")
    several.add_argument("--coordinator_address", metavar="HOST:PORT")
    several.add_argument("--num_processes", type=int)
    several.add_argument("--process_id", type=int)
    flags = parser.parse_args(arguments)
    for name in ("steps", "minutes"):
        if getattr(flags, name) is not None and not getattr(flags, name) > 0:
            parser.error(f"--{name} must be above 0")

    # Importing these takes seconds, which count towards --minutes.
    from stylemixer_jax.training import cluster, hosts
    from stylemixer_jax.training.config_files import default_workdir, load_config
    from stylemixer_jax.training.loop import train

    overrides = {
        name.removeprefix("config."): value
        for name, value in vars(flags).items()
        if name.startswith("config.") and value is not None
    }
    config = load_config(flags.config, overrides)
    _quiet_failed_saves()
    cluster.connect(flags.coordinator_address, flags.num_processes, flags.process_id)
    if not hosts.is_lead():
        logging.getLogger("stylemixer_jax").setLevel(logging.WARNING)
    minutes = flags.minutes and flags.minutes - (time.monotonic() - began) / 60
    train(config, flags.workdir or default_workdir(flags.config), flags.steps, minutes)
    return 0


def _quiet_failed_saves() -> None:
    """A failed save is reported once, in one line, and not by each abandoned write as well."""
    for name in ("absl", "asyncio", "concurrent.futures"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)
    sys.unraisablehook = _unless_abandoned


def _unless_abandoned(unraisable: "sys.UnraisableHookArgs") -> None:
    """Writes that end after Orbax has given up find their event loop gone."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)
