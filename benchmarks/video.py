"""Compares a painted clip with its frames painted one by one. The clip should have no cut.

python -m benchmarks.video [--clip clip.mp4] [--style a.jpg b.jpg] [--model tiny] [--style_size N]

Without a clip, it pans across two of the bundled photos at 1.3 pixels a frame.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from stylemixer_jax import StyleMixer
from stylemixer_jax.cli.process import keep_freed_memory
from stylemixer_jax.media.reading import read_picture
from stylemixer_jax.media.video.frames import Decoder
from stylemixer_jax.progress import progress
from stylemixer_jax.storage import EXAMPLES

PAINTINGS = ("church_at_auvers", "the_harvest", "cafe_terrace_at_night")
SIZE, SPEED = (192, 128), 1.3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clip", type=Path)
    parser.add_argument(
        "--style", nargs="+", default=[EXAMPLES / "paintings" / f"{x}.jpg" for x in PAINTINGS]
    )
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--style_size", type=int, default=128)
    flags = parser.parse_args()
    keep_freed_memory()

    mixer = StyleMixer.from_pretrained(flags.model)
    styles = [mixer.encode_style(x, style_size=flags.style_size) for x in flags.style]
    frames = read(flags.clip) if flags.clip else pan()
    # Both ways of painting a frame then share its encodings.
    photos, again = itertools.tee(map(mixer.encode_photo, frames))
    painted = (
        (photo.picture, steady, mixer.stylize(photo, styles))
        for photo, steady in zip(photos, mixer.stylize_frames(again, styles), strict=True)
    )
    rows = []
    for (before, *old), (now, *new) in progress(itertools.pairwise(painted), unit="frame"):
        steady, still = new
        origins, seen = motion(before, now)
        changes, flickers = [], []
        for a, b in zip(old, new, strict=True):
            moved = cv2.remap(np.float32(a.assignment), origins, None, cv2.INTER_NEAREST)
            changes.append((moved != b.assignment)[seen].mean())
            moved = cv2.remap(np.float32(a.image), origins, None, cv2.INTER_CUBIC)
            flickers.append(np.abs(moved - b.image)[seen].mean())
        agreement = (steady.assignment == still.assignment).mean()
        crispness = gradient(steady.image) / gradient(still.image)
        rows.append([agreement, 1 - changes[1], changes[0], crispness, *flickers])

    *shares, flicker, still_flicker = np.transpose(rows)
    names = (
        "Pixels with the painting that they have in the still",
        "The same of a still and the still before it",
        "Scene points that change painting between frames",
        "Mean gradient, as a share of the still's",
    )
    print(f"| Over {len(rows) + 1} frames | Mean | Least | Most |\n| --- | --- | --- | --- |")
    for name, x in zip(names, shares, strict=True):
        print(f"| {name} | {x.mean():.1%} | {x.min():.1%} | {x.max():.1%} |")
    print(
        f"| Flicker, as a share of the stills' | {flicker.mean() / still_flicker.mean():.1%} | | |"
    )


def read(clip: Path) -> Iterator[Image.Image]:
    with av.open(clip) as container:
        yield from Decoder(container)


def pan() -> Iterator[Image.Image]:
    photos = (read_picture(EXAMPLES / "photos" / f"{x}.webp") for x in ("chenonceau", "horses"))
    scene = Image.fromarray(
        np.hstack([ImageOps.fit(x, (4 * SIZE[0], 4 * SIZE[1])) for x in photos])
    )
    for left in np.arange(0, SIZE[0], SPEED):
        yield scene.resize(SIZE, box=(4 * left, 0, 4 * (left + SIZE[0]), scene.height))


def motion(before: Image.Image, now: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """Where each pixel was, and whether in the frame: by another estimator than the tracker's."""
    first, second = (np.asarray(x.convert("L")) for x in (now, before))
    flow = cv2.calcOpticalFlowFarneback(first, second, None, 0.5, 3, 31, 3, 5, 1.1, 0)
    origins = flow + np.indices(now.size, np.float32).T
    return origins, ((origins >= 1) & (origins < np.subtract(now.size, 2))).all(-1)


def gradient(picture: Image.Image) -> float:
    return sum(np.abs(np.diff(np.float32(picture), axis=axis)).mean() for axis in (0, 1))


if __name__ == "__main__":
    main()
