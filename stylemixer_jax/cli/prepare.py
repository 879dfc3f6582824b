"""Pack a folder of pictures into a TFDS data set in TFDS_DATA_DIR, for faster training."""

import re
from collections.abc import Sequence

from stylemixer_jax.cli.parser import Parser
from stylemixer_jax.training.data.tfds_builder import prepare


def main(arguments: Sequence[str]) -> int:
    parser = Parser("stylemixer prepare", __doc__)
    parser.add_argument("folder")
    parser.add_argument("--name", required=True, help="the data set's name, such as wikiart")
    parser.add_argument("--short_side", type=int, default=512, help="reduce to this (default: 512)")
    flags = parser.parse_args(arguments)
    if not re.fullmatch(r"[a-z][a-z0-9_]*", flags.name):
        parser.error("--name must be lower-case letters, digits and underscores")
    if flags.short_side < 1:
        parser.error("--short_side must be above 0")
    name, count = prepare(flags.folder, flags.name, flags.short_side)
    print(f"Prepared {count} pictures. Train on them as tfds:{name}")
    return 0
