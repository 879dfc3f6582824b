"""The `stylemixer` command. Each subcommand is a module with `main(arguments)`."""

import importlib
import sys
from collections.abc import Sequence

from stylemixer_jax.cli.parser import Parser
from stylemixer_jax.cli.process import configure_process
from stylemixer_jax.errors import StyleMixerError

COMMANDS = {
    "infer": ("infer", "repaint photos"),
    "studio": ("studio", "choose by eye, on a local web page"),
    "train": ("train", "train or fine-tune a model"),
    "prepare": ("prepare", "turn a folder of pictures into a TFDS data set"),
    "evaluate": ("evaluate", "score a model, or another tool's results"),
    "import": ("import_checkpoint", "turn the authors' checkpoint into a model folder"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = Parser("stylemixer", "Repaint a photo in the styles of several paintings.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    try:
        module, _ = COMMANDS[parser.parse_args(arguments[:1]).command]
        configure_process()
        return importlib.import_module(f"{__name__}.{module}").main(arguments[1:])
    except (StyleMixerError, OSError) as error:
        print("error:", " ".join(str(error).splitlines()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
