"""Score a model, or a folder of any tool's results, on every pair of photo and painting."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stylemixer_jax.cli.option_flags import add_option_flags, chosen_options
from stylemixer_jax.cli.parser import Parser
from stylemixer_jax.evaluation.report import Painter, evaluate, stored_results
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.pipeline.mixer import StyleMixer


def main(arguments: Sequence[str]) -> int:
    parser = Parser("stylemixer evaluate", __doc__)
    parser.add_argument("--content_dir", required=True, help="the photos")
    parser.add_argument("--style_dir", required=True, help="the paintings")
    parser.add_argument("--output", type=Path, default="outputs/evaluation", help="a folder")
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "--model", default="lean", help="lean (the default), tiny or a model folder"
    )
    subject.add_argument("--results", type=Path, help="a folder of <photo>_<painting> pictures")
    add_option_flags(parser)
    flags = parser.parse_args(arguments)

    photos, paintings = (
        [Path(path) for path in find_pictures(x)] for x in (flags.content_dir, flags.style_dir)
    )
    if flags.results:
        paint = stored_results(flags.results, photos, paintings)
    else:
        paint = _model_painter(flags.model, **chosen_options(flags))
    print(json.dumps(evaluate(paint, photos, paintings, flags.output, bool(flags.crop))))
    return 0


def _model_painter(model: str, **options: Any) -> Painter:
    mixer = StyleMixer.from_pretrained(model)
    photo = functools.lru_cache(1)(functools.partial(mixer.encode_photo, **options))
    style = functools.cache(functools.partial(mixer.encode_style, **options))
    return lambda a, b: mixer.stylize(photo(a), style(b), None, **options).image
