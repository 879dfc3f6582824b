"""Argument parsing whose errors are one line, like every other."""

import argparse
from typing import Any, NoReturn

from stylemixer_jax.errors import StyleMixerError


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise StyleMixerError(f"{message} (see {self.prog} --help)")
