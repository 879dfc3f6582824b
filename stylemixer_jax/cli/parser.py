"""Argument parsing whose errors are one line, like every other."""

import argparse
import os
import sys
from typing import Any, NoReturn

from stylemixer_jax.errors import StyleMixerError


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = sys.argv[1:] if args is None else args
        return super().parse_known_args([_with_home(word) for word in words], namespace)

    def error(self, message: str) -> NoReturn:
        raise StyleMixerError(f"{message} (see {self.prog} --help)")


def _with_home(word: str) -> str:
    """Shells leave the ~ of --flag=~/x as it is, and those of Windows leave every one."""
    flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    return flag + equals + os.path.expanduser(value)
