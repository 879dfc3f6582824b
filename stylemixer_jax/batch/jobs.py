"""Turns the files and folders that a user names into a list of results to make."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stylemixer_jax.batch.outputs import Outputs, default_stem
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import SUFFIXES

DEFAULT_FOLDER = Path("outputs")
VIDEO_INPUTS = frozenset({
    ".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".3gp", ".ogv"
})  # fmt: skip
VIDEO_OUTPUTS = frozenset({".mp4", ".webm"})


class Job(NamedTuple):
    content: Path
    # Indices into the paintings.
    styles: Sequence[int]
    # The result's path is the two together. An empty suffix is left to suit the result.
    stem: Path
    suffix: str
    assignment: Path | None
    explain: Path | None

    @property
    def is_video(self) -> bool:
        return self.content.suffix.lower() in VIDEO_INPUTS


class Request(NamedTuple):
    contents: Sequence[Path]
    styles: Sequence[Path]
    masks: Sequence[Path]
    each: bool
    output: str | None
    save_ext: str | None
    assignment: Path | None
    explain: Path | None


def plan(request: Request) -> list[Job]:
    """Checks every output path too, so that no work is lost to one."""
    output = Path(request.output or DEFAULT_FOLDER)
    contents = _contents(request.contents, output)
    everything = range(len(request.styles))
    mixes = [[index] for index in everything] if request.each else [list(everything)]
    files = [path for path, _ in contents if path.exists() or len(contents) == 1]
    outputs = Outputs([*files, *request.styles, *request.masks])

    single = len(contents) * len(mixes) == 1
    is_folder = output.is_dir() or (request.output or "/").endswith(("/", "\\"))
    is_file = not is_folder and (
        output.suffix.lower() in SUFFIXES | VIDEO_INPUTS or (single and output.suffix)
    )
    if is_file and not single:
        raise StyleMixerError(f"--output {output}: there are several results, so name a folder")
    save_ext = "." + request.save_ext.lstrip(".") if request.save_ext else ""

    def extra(path: Path | None, stem: Path) -> Path | None:
        if path is None or single:
            return path and outputs.claim(path)
        return Path(f"{outputs.fresh(path.parent, f'{path.stem}_{stem.name}')}{path.suffix}")

    jobs = []
    for content, subfolder in contents:
        for mix in mixes:
            job = Job(content, mix, output, output.suffix if is_file else save_ext, None, None)
            _check_kinds(job, request)
            if is_file:
                stem = outputs.claim(output).with_suffix("")
            else:
                name = default_stem(content, [request.styles[index] for index in mix])
                stem = outputs.fresh(output / subfolder, name)
            assignment, explain = extra(request.assignment, stem), extra(request.explain, stem)
            jobs.append(job._replace(stem=stem, assignment=assignment, explain=explain))
    return jobs


def _contents(paths: Sequence[Path], output: Path) -> list[tuple[Path, Path]]:
    """Each file, with the subfolder that its result goes in."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append((path, Path()))
            continue
        # Earlier results in a subfolder are not photos to repaint.
        holds_output = path.resolve() in output.resolve().parents
        found += [
            (file, file.parent.relative_to(path))
            for file in map(Path, find_pictures(path))
            if not (holds_output and file.resolve().is_relative_to(output.resolve()))
        ]
    if not found:
        raise StyleMixerError(f"{paths[0]}: no pictures in this folder but earlier results")
    return found


def _check_kinds(job: Job, request: Request) -> None:
    allowed = VIDEO_OUTPUTS if job.is_video else SUFFIXES
    if job.suffix and job.suffix.lower() not in allowed:
        raise StyleMixerError(
            f"--output or --save_ext: the result of {job.content} cannot be a {job.suffix} file;"
            f" choose from {' '.join(sorted(allowed))}"
        )
    if job.is_video and (request.assignment or request.explain):
        raise StyleMixerError("--assignment and --explain are for pictures, not for video")
    if request.assignment and request.assignment.suffix.lower() != ".png":
        raise StyleMixerError(f"--assignment {request.assignment}: the map must be a .png file")
    if request.explain and request.explain.suffix.lower() not in SUFFIXES:
        raise StyleMixerError(f"--explain {request.explain}: the sheet must be a picture file")
