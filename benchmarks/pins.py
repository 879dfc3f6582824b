"""Checks that a pin takes its one thing, and times it.

    python benchmarks/pins.py PHOTOS LABELS.json [--sheet sheet.png]

LABELS lists {"name", "photo", "pin": [x, y], "thing": polygon, "other": polygon}. A polygon is a
list of [x, y] in the photo's pixels, and "other" is the nearest like thing. The table gives the
share of each that the pin takes, and the same for the outline that SAM itself rates highest.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from stylemixer_jax import StyleMixer
from stylemixer_jax.media.sheets import contact_sheet
from stylemixer_jax.pipeline.easel import Easel
from stylemixer_jax.pipeline.marks import Pin
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.stages.outline import outliner_of
from stylemixer_jax.planes import Size, resized
from stylemixer_jax.storage import EXAMPLES

COVERED, SPILT = 0.8, 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--sheet", type=Path, help="where to save the results side by side")
    flags = parser.parse_args()
    mixer = StyleMixer.from_pretrained()
    style = mixer.encode_style(EXAMPLES / "paintings" / "the_harvest.jpg")

    passes, pictures = np.zeros(2, int), []
    print("| Thing | Pin | SAM's favourite | Seconds | CPU seconds |\n" + "| --- " * 5 + "|")
    for label in json.loads(flags.labels.read_text()):
        photo = mixer.encode_photo(flags.photos / label["photo"])
        easel, size = Easel(mixer.engine, photo, [style], Options()), photo.picture.size
        easel.paint()
        things = outliner_of(photo, mixer.engine).things
        things.prepare()

        easel.marks = [Pin(*label["pin"], -1)]
        start = np.array([time.perf_counter(), time.process_time()])
        result = easel.paint()
        seconds, cpu = (time.perf_counter(), time.process_time()) - start

        logits, quality = things.ask(np.add([label["pin"]], 0.5) / size)
        areas = result.assignment == -1, resized(logits[1 + quality[1:].argmax()], size) > 0
        shares = [[x[inside(label[key], size)].mean() for key in ("thing", "other")] for x in areas]
        passes += [covered >= COVERED and spilt < SPILT for covered, spilt in shares]
        cells = " | ".join(f"{covered:.0%}, {spilt:.0%}" for covered, spilt in shares)
        print(f"| {label['name']} | {cells} | {seconds:.2f} | {cpu:.2f} |")
        pictures.append((label["name"], result.image))
    print(f"| Cover {COVERED:.0%}, spill under {SPILT:.0%} | {passes[0]} | {passes[1]} | | |")
    if flags.sheet:
        contact_sheet([pictures[i : i + 4] for i in range(0, len(pictures), 4)], 384).save(
            flags.sheet
        )


def inside(polygon: list[list[int]], size: Size) -> np.ndarray:
    mask = Image.new("1", size)
    ImageDraw.Draw(mask).polygon(np.ravel(polygon).tolist(), 1)
    return np.asarray(mask)


if __name__ == "__main__":
    main()
