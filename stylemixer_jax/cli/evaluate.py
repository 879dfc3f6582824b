"""Score a model, or a folder of any tool's results, on every pair of photo and painting."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from stylemixer_jax.cli.option_flags import add_model_flag, add_option_flags, chosen_options
from stylemixer_jax.cli.parser import Parser
from stylemixer_jax.evaluation.report import (
    PAINTINGS_AT_ONCE,
    Measures,
    Painter,
    evaluate,
    every_pair,
)
from stylemixer_jax.evaluation.scores import JudgeName
from stylemixer_jax.evaluation.stored import stored_results
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.pipeline.mixer import StyleMixer

MIN_PATCH_SIDE, MAX_PATCH_SIDE = 64, 2048


def main(arguments: Sequence[str]) -> int:
    parser = Parser("stylemixer evaluate", __doc__)
    parser.add_argument("--content_dir", required=True, help="the photos")
    parser.add_argument("--style_dir", required=True, help="the paintings")
    parser.add_argument("--output", type=Path, default="outputs/evaluation", help="a folder")
    subject = parser.add_mutually_exclusive_group()
    add_model_flag(subject)
    subject.add_argument("--results", type=Path, help="a folder of <photo>_<painting> pictures")
    parser.add_argument(
        "--paired", action="store_true", help="only the nth photo with the nth painting, by name"
    )
    parser.add_argument("--judge", choices=get_args(JudgeName), default="vgg16")
    parser.add_argument(
        "--patches",
        type=int,
        nargs="?",
        const=512,
        metavar="SIDE",
        help="also ResNet-50's distances between patches, at this size (default: 512)",
    )
    add_option_flags(parser)
    flags = parser.parse_args(arguments)

    photos, paintings = (
        [Path(path) for path in find_pictures(x)] for x in (flags.content_dir, flags.style_dir)
    )
    if flags.paired and len(photos) != len(paintings):
        parser.error(f"--paired: there are {len(photos)} photos and {len(paintings)} paintings")
    if flags.patches is not None and not MIN_PATCH_SIDE <= flags.patches <= MAX_PATCH_SIDE:
        parser.error(f"--patches must be from {MIN_PATCH_SIDE} to {MAX_PATCH_SIDE}")
    pairs = (
        list(zip(photos, paintings, strict=True)) if flags.paired else every_pair(photos, paintings)
    )
    if flags.results:
        paint = stored_results(flags.results, pairs)
    else:
        paint = _model_painter(flags.model, **chosen_options(flags))
    measures = Measures(flags.judge, flags.patches, bool(flags.crop))
    print(json.dumps(evaluate(paint, pairs, flags.output, measures, save=not flags.results)))
    return 0


def _model_painter(model: str, **options: Any) -> Painter:
    mixer = StyleMixer.from_pretrained(model)
    photo = functools.lru_cache(1)(functools.partial(mixer.encode_photo, **options))
    style = functools.lru_cache(PAINTINGS_AT_ONCE)(functools.partial(mixer.encode_style, **options))
    return lambda a, b: mixer.stylize(photo(a), style(b), None, **options).image
