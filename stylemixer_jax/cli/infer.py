"""Repaint photos or a video with paintings. With no arguments: the examples, fast and then fine."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from stylemixer_jax.batch.inputs import expanded, find_paintings, split
from stylemixer_jax.batch.jobs import Request, make_mixes, plan
from stylemixer_jax.batch.running import run_jobs
from stylemixer_jax.cli.option_flags import add_model_flag, add_option_flags, chosen_options
from stylemixer_jax.cli.parser import Parser
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.media.masks import coverage
from stylemixer_jax.pipeline.masks import read_masks
from stylemixer_jax.pipeline.mixer import Style, StyleMixer
from stylemixer_jax.progress import progress
from stylemixer_jax.storage import EXAMPLES

EXAMPLE_PHOTO = EXAMPLES / "photos" / "neuschwanstein.webp"
EXAMPLE_PAINTINGS = [
    EXAMPLES / "paintings" / name for name in ("church_at_auvers.jpg", "the_harvest.jpg")
]
NO_MASK, PHOTO = "none", "photo"


def main(arguments: Sequence[str]) -> int:
    if not arguments:  # The fast picture is there to look at while the fine one is made.
        return main(["--quality", "fast"]) or main(["--quality", "fine"])
    parser = _parser()
    flags = parser.parse_args(arguments)
    if bool(flags.content) != bool(flags.style):
        parser.error("--content and --style go together")
    options = chosen_options(flags)
    paintings = find_paintings(expanded(split(flags.style))) or EXAMPLE_PAINTINGS
    mixes = make_mixes(len(paintings), flags.each, options, [_pin(x, paintings) for x in flags.pin])
    mask_files, style_masks = _mask_files(flags.mask), _mask_files(flags.style_mask)
    masks = read_masks(mask_files, flags.keep, len(mixes[0].styles))
    contents = [Path(name) for name in expanded(flags.content)] or [EXAMPLE_PHOTO]
    others = list(filter(None, [*(mask_files or ()), *(style_masks or ()), flags.keep]))
    outputs = (flags.output, flags.save_ext, flags.assignment, flags.explain)
    jobs = plan(Request(contents, paintings, others, mixes, *outputs))

    mixer = StyleMixer.from_pretrained(flags.model, flags.encoder_weights)
    styles = _styles(mixer, paintings, style_masks, options)
    outcomes = run_jobs(mixer, jobs, styles, masks)
    status = 0
    for outcome in progress(outcomes, total=len(jobs), unit="picture", disable=len(jobs) == 1):
        if isinstance(outcome, Path):
            tqdm.write(f"Saved {outcome}")
        else:
            tqdm.write(f"error: {outcome}", file=sys.stderr)
            status = 1
    return status


def _parser() -> Parser:
    parser = Parser("stylemixer infer", __doc__)

    def several(*names: str, help: str, metavar: str = "PATH") -> None:
        parser.add_argument(
            *names, nargs="+", action="extend", default=[], metavar=metavar, help=help
        )

    several("--content", "--content_dir", help="pictures, folders or videos")
    several("--style", "--style_dir", help="paintings or folders, separated by spaces or commas")
    parser.add_argument("--each", action="store_true", help="one result for each painting")
    several("--mask", help=f"a mask for each painting ({NO_MASK} for none), or one map for all")
    parser.add_argument("--keep", type=Path, metavar="MASK", help="an area to leave untouched")
    several(
        "--pin",
        metavar="X,Y=PAINTING",
        help=f"the thing at that pixel takes that painting, or with ={PHOTO} stays as it is",
    )
    several("--style_mask", help=f"the part of each painting to use ({NO_MASK} for all of it)")
    parser.add_argument("--output", help="a file or a folder (default: outputs/)")
    parser.add_argument("--save_ext", help="format in a folder (default: .jpg, or .png if needed)")
    parser.add_argument("--assignment", type=Path, help="also save each pixel's style, as a PNG")
    parser.add_argument("--explain", type=Path, help="also save a sheet of regions and votes")
    add_model_flag(parser)
    parser.add_argument("--encoder_weights", help="a VGG file, in place of the download")
    add_option_flags(parser)
    return parser


def _mask_files(words: Sequence[str]) -> list[Path | None] | None:
    return [None if name == NO_MASK else Path(name) for name in expanded(split(words))] or None


def _pin(word: str, paintings: Sequence[Path]) -> tuple[float, float, int]:
    """The painting goes by its path or, if that is enough to tell, by its name."""
    place, _, name = word.partition("=")
    try:
        x, y = map(float, place.split(","))
    except ValueError:
        raise StyleMixerError(f"--pin {word}: write it like 410,220=a.jpg") from None
    if name == PHOTO:
        return x, y, UNTOUCHED
    path = os.path.realpath(os.path.expanduser(name))
    exact = [i for i, painting in enumerate(paintings) if os.path.realpath(painting) == path]
    named = [i for i, painting in enumerate(paintings) if name in (painting.name, painting.stem)]
    if not exact and len(named) != 1:
        raise StyleMixerError(f"--pin {word}: after the =, name one of the paintings or {PHOTO}")
    return x, y, (exact or named)[0]


def _styles(
    mixer: StyleMixer, paintings: list[Path], masks: list[Path | None] | None, options: Any
) -> list[Style]:
    masks = masks or [None] * len(paintings)
    if len(masks) != len(paintings):
        raise StyleMixerError(f"--style_mask: {len(masks)} given for {len(paintings)} paintings")
    return [
        mixer.encode_style(path, **options).masked(coverage(mask) if mask else None)
        for path, mask in zip(paintings, masks, strict=True)
    ]
