"""Flags made from `Options`, so that their names, defaults and help are the library's."""

import argparse
from typing import Any

import msgspec.inspect as kinds

from stylemixer_jax.pipeline.options import Options

ALIASES = {"clusters": ["--c"]}


def add_model_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--model", default="lean", help="lean (the default), tiny or a folder")


def add_option_flags(parser: argparse.ArgumentParser) -> None:
    described = kinds.type_info(Options)
    assert isinstance(described, kinds.StructType)
    for field in described.fields:
        assert isinstance(field.type, kinds.Metadata) and field.type.extra_json_schema
        summary = field.type.extra_json_schema["description"]
        if field.default or (field.default == 0 and field.default is not False):
            summary += f" (default: {field.default})"
        names = [f"--{field.name}", *ALIASES.get(field.name, [])]
        parser.add_argument(*names, default=None, help=summary, **_parsing(field.type.type))


def chosen_options(flags: argparse.Namespace) -> dict[str, Any]:
    chosen = {name: getattr(flags, name) for name in Options.__struct_fields__}
    return {name: value for name, value in chosen.items() if value is not None}


def numbers(word: str) -> list[float]:
    return [float(part) for part in word.split(",") if part]


class _Flatten(argparse.Action):
    def __call__(self, _: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, [number for word in values for number in word])


def _parsing(kind: kinds.Type) -> dict[str, Any]:
    match kind:
        case kinds.BoolType():
            return {"action": "store_true"}
        case kinds.LiteralType():
            return {"choices": kind.values}
        case kinds.VarTupleType() | kinds.UnionType(types=(_, kinds.VarTupleType())):
            return {"nargs": "+", "type": numbers, "action": _Flatten, "metavar": "X"}
        case kinds.FloatType():
            return {"type": float, "metavar": "X"}
        case _:
            return {"type": int, "metavar": "N"}
