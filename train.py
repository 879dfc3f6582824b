"""The same as `stylemixer train`. Run it with --help for the flags."""

import sys

from stylemixer_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
