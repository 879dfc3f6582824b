"""Turns the files and folders that a user names into a list of results to make."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stylemixer_jax.batch.inputs import VIDEO_INPUTS, find_contents
from stylemixer_jax.batch.outputs import Outputs, Target, default_stem
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.media.reading import SUFFIXES
from stylemixer_jax.pipeline.marks import Pins
from stylemixer_jax.pipeline.options import check_style_count, parse_options

DEFAULT_FOLDER = Path("outputs")
VIDEO_OUTPUTS = frozenset({".mp4", ".webm"})


class Mix(NamedTuple):
    """The indices of the paintings in one result, and what `stylize` is to do with them."""

    styles: Sequence[int]
    options: dict[str, Any]
    pins: Pins


class Job(NamedTuple):
    content: Path
    mix: Mix
    result: Target
    assignment: Target | None
    explain: Target | None

    @property
    def is_video(self) -> bool:
        return self.content.suffix.lower() in VIDEO_INPUTS


class Request(NamedTuple):
    contents: Sequence[Path]
    styles: Sequence[Path]
    masks: Sequence[Path]
    mixes: Sequence[Mix]
    output: str | None
    save_ext: str | None
    assignment: Path | None
    explain: Path | None


def make_mixes(count: int, each: bool, options: dict[str, Any], pins: Pins) -> list[Mix]:
    """All the paintings together, or `each` alone with its own strength and pins."""
    mixes = [Mix(range(count), options, pins)]
    if each:
        if len(alphas := parse_options(options).alphas(count)) != count:
            raise StyleMixerError(f"alpha: {len(alphas)} given for {count} paintings")
        mixes = [
            Mix([index], options | {"alpha": alpha}, _pins_for(index, pins))
            for index, alpha in enumerate(alphas)
        ]
    check_style_count(len(mixes[0].styles), parse_options(mixes[0].options))
    return mixes


def plan(request: Request) -> list[Job]:
    """Checks every output path too, so that no work is lost to one."""
    output = Path(request.output or DEFAULT_FOLDER)
    contents = find_contents(request.contents, output)
    files = [path for path, _ in contents if path.exists() or len(contents) == 1]
    outputs = Outputs([*files, *request.styles, *request.masks])

    single = len(contents) * len(request.mixes) == 1
    is_folder = output.is_dir() or (request.output or "/").endswith(("/", "\\"))
    is_file = not is_folder and (
        output.suffix.lower() in SUFFIXES | VIDEO_INPUTS or (single and output.suffix)
    )
    if is_file and not single:
        raise StyleMixerError(f"--output {output}: there are several results, so name a folder")
    save_ext = "." + request.save_ext.lstrip(".") if request.save_ext else ""
    suffix = output.suffix if is_file else save_ext

    def extra(path: Path | None, result: Target) -> Target | None:
        if path is None or single:
            return outputs.claim(path) if path else None
        return outputs.fresh(path.parent, f"{path.stem}_{result.stem.name}", path.suffix)

    jobs = []
    for content, subfolder in contents:
        _check_kinds(content, suffix, request)
        for mix in request.mixes:
            name = default_stem(content, [request.styles[index] for index in mix.styles])
            result = (
                outputs.claim(output)
                if is_file
                else outputs.fresh(output / subfolder, name, suffix)
            )
            extras = extra(request.assignment, result), extra(request.explain, result)
            jobs.append(Job(content, mix, result, *extras))
    return jobs


def _pins_for(painting: int, pins: Pins) -> Pins:
    indices = {painting: 0, UNTOUCHED: UNTOUCHED}
    return [(x, y, indices[index]) for x, y, index in pins if index in indices]


def _check_kinds(content: Path, suffix: str, request: Request) -> None:
    is_video = content.suffix.lower() in VIDEO_INPUTS
    allowed = VIDEO_OUTPUTS if is_video else SUFFIXES
    if suffix and suffix.lower() not in allowed:
        raise StyleMixerError(
            f"--output or --save_ext: the result of {content} cannot be a {suffix} file;"
            f" choose from {' '.join(sorted(allowed))}"
        )
    if is_video and (request.assignment or request.explain):
        raise StyleMixerError("--assignment and --explain are for pictures, not for video")
    if request.assignment and request.assignment.suffix.lower() != ".png":
        raise StyleMixerError(f"--assignment {request.assignment}: the map must be a .png file")
    if request.explain and request.explain.suffix.lower() not in SUFFIXES:
        raise StyleMixerError(f"--explain {request.explain}: the sheet must be a picture file")
