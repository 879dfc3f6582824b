"""Turn a checkpoint of the authors' PyTorch implementation into a model folder."""

from collections.abc import Sequence
from pathlib import Path

from stylemixer_jax.cli.parser import Parser
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.weights.authors import import_tensors, read_checkpoint
from stylemixer_jax.weights.folder import WEIGHTS, save_model


def main(arguments: Sequence[str]) -> int:
    parser = Parser("stylemixer import", __doc__)
    parser.add_argument("checkpoint", help="a .pth.tar file")
    parser.add_argument("--output", type=Path, required=True, help="the model folder to make")
    flags = parser.parse_args(arguments)
    if (flags.output / WEIGHTS).exists():
        raise StyleMixerError(f"--output {flags.output}: this folder already holds a model")
    save_model(import_tensors(read_checkpoint(flags.checkpoint), flags.checkpoint), flags.output)
    print(f"Imported. Use it with: stylemixer infer --model {flags.output}")
    return 0
