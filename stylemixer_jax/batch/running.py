"""Carries out a list of jobs. A bad file spoils only its own."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from stylemixer_jax.batch.jobs import Job
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.animation import ANIMATED_FORMATS, count_frames, transform_animation
from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.media.writing import check_size, picture_format, write_picture
from stylemixer_jax.pipeline.masks import Masks
from stylemixer_jax.pipeline.mixer import Result, Style, StyleMixer

Outcome = Path | StyleMixerError

log = logging.getLogger(__name__)


def run_jobs(
    mixer: StyleMixer,
    jobs: Sequence[Job],
    styles: Sequence[Style],
    masks: Masks | None,
) -> Iterator[Outcome]:
    """Yields each result's path, or the error that kept a file from being painted."""

    def arguments(job: Job) -> dict[str, Any]:
        paintings = [styles[index] for index in job.mix.styles]
        return {"style": paintings, "mask": masks, "pins": job.mix.pins, **job.mix.options}

    def name_unused(job: Job, unused: Iterable[int]) -> None:
        if names := ", ".join(styles[job.mix.styles[index]].name for index in sorted(unused)):
            log.warning("%s: no part took %s", job.content, names)

    def paint_photo(mixer: StyleMixer, group: list[Job]) -> list[Outcome]:
        done: list[Outcome] = []
        try:
            photo = mixer.encode_photo(group[0].content, **group[0].mix.options)
            for job in group:
                # JPEG would lose transparency, and change an area that is to stay as it was.
                keeps = (masks and masks.untouched) or UNTOUCHED in (x[2] for x in job.mix.pins)
                suffix = ".png" if keeps or photo.picture.mode == "RGBA" else ".jpg"
                check_size(photo.picture.size, job.result.path(suffix))
                result = mixer.stylize(photo, **arguments(job))
                with job.result.reserved(suffix) as path:
                    result.save(path)
                done.append(path)
                name_unused(job, result.unused)
                _save_extras(job, result)
        except (StyleMixerError, OSError) as error:
            done.append(_naming(group[0], error))
        return done

    def paint_frames(job: Job, frames: Iterator[Image.Image]) -> Iterator[Image.Image]:
        results = mixer.stylize_frames(frames, **arguments(job))
        unused = None
        for result in results:
            if unused is None:
                _save_extras(job, result)
                unused = set(result.unused)
            unused &= set(result.unused)
            yield result.image
        name_unused(job, unused or ())

    def paint_clip(job: Job, suffix: str) -> Outcome:
        try:
            with job.result.reserved(suffix) as path:
                _transformer(job)(job.content, path, functools.partial(paint_frames, job))
        except (StyleMixerError, OSError) as error:
            return _naming(job, error)
        return path

    suffixes = [(job, _clip_suffix(job)) for job in jobs]
    photos = itertools.groupby((job for job, x in suffixes if not x), lambda job: job.content)
    for outcomes in mixer.map(paint_photo, (list(group) for _, group in photos)):
        yield from outcomes
    yield from (paint_clip(job, suffix) for job, suffix in suffixes if suffix)


def _clip_suffix(job: Job) -> str | None:
    """The default suffix of a result that moves, or None for a still."""
    if job.is_video:
        return ".mp4"
    try:
        count, suffix = count_frames(job.content)
    except StyleMixerError:
        return None  # It is named when its turn comes.
    if suffix and picture_format(job.result.path(suffix)) in ANIMATED_FORMATS:
        return suffix
    if count > 1:
        log.warning("%s: left out all but the first of its %d pictures", job.content, count)
    return None


def _transformer(job: Job) -> Callable[..., None]:
    if not job.is_video:
        return transform_animation
    from stylemixer_jax.media.video import transform_video  # Needs the video extra.

    return transform_video


def _save_extras(job: Job, result: Result) -> None:
    for target, draw in ((job.assignment, result.assignment_map), (job.explain, result.explain)):
        if target:
            with target.reserved() as path:
                write_picture(draw(), path)


def _naming(job: Job, error: Exception) -> StyleMixerError:
    """Among many files, a message has to say which one it is about."""
    name = str(job.content)
    return StyleMixerError(str(error) if str(error).startswith(name) else f"{name}: {error}")
