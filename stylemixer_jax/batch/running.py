"""Carries out a list of jobs. A bad photo spoils only its own."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from stylemixer_jax.batch.jobs import Job
from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.writing import write_picture
from stylemixer_jax.pipeline.masks import Masks
from stylemixer_jax.pipeline.mixer import Style, StyleMixer

Outcome = Path | StyleMixerError


def run_jobs(
    mixer: StyleMixer,
    jobs: Sequence[Job],
    styles: Sequence[Style],
    masks: Masks | None,
    **options: Any,
) -> Iterator[Outcome]:
    """Yields each result's path, or the error that kept a file from being painted."""

    def paint_photo(mixer: StyleMixer, group: list[Job]) -> list[Outcome]:
        done: list[Outcome] = []
        try:
            photo = mixer.encode_photo(group[0].content, **options)
            for job in group:
                result = mixer.stylize(photo, [styles[i] for i in job.styles], masks, **options)
                # JPEG would lose transparency, and change an area that is to stay as it was.
                is_exact = result.image.mode == "RGBA" or (masks and masks.untouched)
                path = Path(f"{job.stem}{job.suffix or ('.png' if is_exact else '.jpg')}")
                result.save(path)
                done.append(path)
                if job.assignment:
                    write_picture(result.assignment_map(), job.assignment)
                if job.explain:
                    write_picture(result.explain(), job.explain)
        except StyleMixerError as error:
            done.append(error)
        return done

    def paint_video(job: Job) -> Outcome:
        def transform(frames: Iterator[Image.Image]) -> Iterator[Image.Image]:
            paintings = [styles[i] for i in job.styles]
            return (x.image for x in mixer.stylize_frames(frames, paintings, masks, **options))

        path = Path(f"{job.stem}{job.suffix or '.mp4'}")
        try:
            from stylemixer_jax.media.video import transform_video  # Needs the video extra.

            transform_video(job.content, path, transform)
        except StyleMixerError as error:
            return error
        return path

    photos = itertools.groupby((job for job in jobs if not job.is_video), lambda job: job.content)
    for outcomes in mixer.map(paint_photo, (list(group) for _, group in photos)):
        yield from outcomes
    yield from (paint_video(job) for job in jobs if job.is_video)
