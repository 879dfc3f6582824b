"""Times this project beside the PyTorch baseline, interleaved, on whatever device is present.

python -m benchmarks.run [command] [inference] [brushwork] [best] ...
"""

import argparse
import functools
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

# The two frameworks share one accelerator.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baseline import Baseline
from stylemixer_jax import Style, StyleMixer
from stylemixer_jax.cli.process import keep_freed_memory
from stylemixer_jax.model.arrays import fastest_dtype
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.storage import EXAMPLES
from stylemixer_jax.training.config_files import load_config
from stylemixer_jax.training.data.batches import Loader
from stylemixer_jax.training.schedule import spans
from stylemixer_jax.training.update.optimizer import split_state
from stylemixer_jax.training.update.step import make_step
from stylemixer_jax.weights.folder import SavedModel
from stylemixer_jax.weights.tensors import initial_tensors

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PHOTO = Image.open(EXAMPLES / "photos" / "neuschwanstein.webp").convert("RGB")
PAINTINGS = [Image.open(x).resize((512, 512)) for x in sorted((EXAMPLES / "paintings").iterdir())]

# The side of the matrices whose product measures the machine.
MATRIX = 4096
# A GPU's calls are short, so it can afford more of them.
GPU_ROUNDS = 5
FOLDER = 8

Work = dict[str, Callable[[], object]]


def race(title: str, work: Work, rounds: int = 3) -> dict[str, float]:
    """Prints each entry's first time and its median afterwards, against the first entry's."""
    rounds = rounds if DEVICE == "cpu" else GPU_ROUNDS
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(1 + rounds):
        for name, run in work.items():
            began = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - began)
    warm = {name: statistics.median(x[1:]) for name, x in times.items()}
    print(f"\n| {title} | First call, s | Warm, s | Speed |\n| --- | --- | --- | --- |")
    for name, seconds in warm.items():
        speed = next(iter(warm.values())) / seconds
        print(f"| {name} | {times[name][0]:.1f} | {seconds:.3g} | {speed:.1f}× |", flush=True)
    return warm


def torch_inference(
    size: int,
    dtype: torch.dtype = torch.float32,
    layout: torch.memory_format = torch.contiguous_format,
) -> Callable[[], object]:
    network = Baseline().to(DEVICE, dtype).to(memory_format=layout)
    pictures = PHOTO.resize((size, size)), PAINTINGS[0]

    @torch.inference_mode()
    def run() -> Image.Image:
        arrays = (
            torch.tensor(np.asarray(x), device=DEVICE).permute(2, 0, 1)[None] for x in pictures
        )
        result = network(*((x / 255).to(dtype).contiguous(memory_format=layout) for x in arrays))
        return Image.fromarray((255 * result[0].clamp(0, 1)).byte().permute(1, 2, 0).cpu().numpy())

    return run


def papers_network() -> StyleMixer:
    return StyleMixer(SavedModel(ModelConfig(), initial_tensors(ModelConfig(), 0), False))


def inference() -> None:
    lean, tiny = map(StyleMixer.from_pretrained, ("lean", "tiny"))
    photo, encoded = PHOTO.resize((512, 512)), tiny.encode_style(PAINTINGS[0], style_size=0)
    more = [Image.open(x).resize((512, 512)) for x in sorted((EXAMPLES / "large").iterdir())]
    eight = [lean.encode_style(x, style_size=0) for x in PAINTINGS + more]

    def ours(mixer: StyleMixer, styles: int = 1) -> Callable[[], object]:
        return lambda: mixer.stylize(photo, (2 * PAINTINGS)[:styles], style_size=0)

    baseline = torch_inference(512)
    work = {
        "PyTorch, the paper's network": baseline,
        "PyTorch, channels-last": torch_inference(512, layout=torch.channels_last),
        "The paper's network": ours(papers_network()),
        "`lean`": ours(lean),
        "`lean`, 2 styles": ours(lean, 2),
        "`lean`, 8 styles": ours(lean, 8),
        "`lean`, 8 styles already encoded": lambda: lean.stylize(photo, eight),
        "`tiny`": ours(tiny),
        "`tiny`, style already encoded": lambda: tiny.stylize(photo, encoded),
    }
    # Emulated bfloat16 takes minutes.
    if DEVICE == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported():
        work["PyTorch, channels-last bfloat16"] = torch_inference(
            512, torch.bfloat16, torch.channels_last
        )
    seconds = race("512×512, PIL image to PIL image", work)["The paper's network"]

    with FlopCounterMode(display=False) as counter:
        baseline()
    matrix = jax.random.normal(jax.random.key(0), (MATRIX, MATRIX), fastest_dtype(jax.devices()[0]))
    product = min(timeit.repeat(lambda: (matrix @ matrix).block_until_ready(), number=1, repeat=3))
    peak, reached = 2 * MATRIX**3 / product, counter.get_total_flops() / seconds
    print(
        f"\nMatrix product: {peak / 1e9:.0f} GFLOP/s. Counted in the baseline's operations, the"
        f" paper's network reaches {reached / 1e9:.0f} GFLOP/s, or {reached / peak:.0%} of that"
    )


def brushwork() -> None:
    lean = StyleMixer.from_pretrained()

    def ours(styles: int) -> Callable[[], object]:
        photo = PHOTO.resize((512, 512))
        return lambda: lean.stylize(photo, PAINTINGS[:styles], quality="fine", style_size=0)

    large = PHOTO.resize((4032, 3024)), EXAMPLES / "large" / "the_bedroom.jpg"
    work = {
        "PyTorch, the paper's network": torch_inference(512),
        "`fine`": ours(1),
        "`fine`, 2 styles": ours(2),
        "`fine`, 4032×3024": lambda: lean.stylize(*large, quality="fine"),
    }
    race("512×512, PIL image to PIL image", work, rounds=1)


def best() -> None:
    lean, photo = StyleMixer.from_pretrained(), PHOTO.resize((512, 512))
    ours = functools.partial(lean.stylize, photo, PAINTINGS[0], quality="best", style_size=0)
    work: Work = {"PyTorch, the paper's network": torch_inference(512), "`best`": ours}
    race("512×512, PIL image to PIL image", work, rounds=1)


def scaling() -> None:
    paper, lean = papers_network(), StyleMixer.from_pretrained()
    for side in (256, 1024):
        photo, options = PHOTO.resize((side, side)), {"stroke_size": min(512 / side, 1)}
        ours = functools.partial(paper.stylize, photo, PAINTINGS[0], style_size=0, **options)
        work: Work = {"PyTorch": torch_inference(side), "The paper's network": ours}
        race(f"{side}×{side}, pixel for pixel", work, rounds=1)
    sizes = ((512, 512), (256, 256), (1024, 1024), (3840, 2160), (4032, 3024))
    work = {
        f"{x}×{y}": functools.partial(lean.stylize, PHOTO.resize((x, y)), PAINTINGS[0])
        for x, y in sizes
    }
    race("`lean`, one style", work, rounds=1)


def features() -> None:
    lean = StyleMixer.from_pretrained()
    styles = [lean.encode_style(x, style_size=0) for x in PAINTINGS[:2]]
    for size in ((768, 512), (4032, 2688)):
        with tempfile.TemporaryDirectory() as folder:
            work = feature_calls(lean, PHOTO.resize(size), styles, Path(folder))
            race(f"{size[0]}×{size[1]}, styles encoded", work, rounds=1)


def feature_calls(lean: StyleMixer, photo: Image.Image, styles: list[Style], folder: Path) -> Work:
    paint = functools.partial(lean.stylize, photo)
    mask, clear = Image.linear_gradient("L").resize(photo.size), photo.copy()
    clear.putalpha(mask)
    result = paint(styles)
    edited = result.assignment_map()
    result.save(folder / "photo.heic")
    frames = lean.stylize_frames(itertools.repeat(photo), styles)
    return {
        "One style": lambda: paint(styles[0]),
        "`alpha`": lambda: paint(styles[0], alpha=0.5),
        "`preserve_color`": lambda: paint(styles[0], preserve_color=True),
        "`semantic_attention`": lambda: paint(styles[0], semantic_attention=True),
        "Transparency": lambda: lean.stylize(clear, styles[0]),
        "Reading HEIC": lambda: lean.stylize(folder / "photo.heic", styles[0]),
        "Saving JPEG": lambda: paint(styles[0]).save(folder / "result.jpg"),
        "Saving PNG": lambda: paint(styles[0]).save(folder / "result.png"),
        "Two styles": lambda: paint(styles),
        "Blended": lambda: paint(styles, fusion="blend"),
        "Masks": lambda: paint(styles, mask=[mask, None, mask]),
        "An edited map": lambda: paint(styles, mask=edited),
        "`assignment` and `explain`": lambda: (x := paint(styles), x.assignment, x.explain()),
        "A video frame": lambda: next(frames),
    }


def folders() -> None:
    lean = StyleMixer.from_pretrained()
    styles = [lean.encode_style(x, style_size=0) for x in PAINTINGS[:2]]
    with tempfile.TemporaryDirectory() as folder:
        PHOTO.resize((1536, 1024)).save(f"{folder}/photo.jpg")

        def paint(mixer: StyleMixer, index: int, count: int) -> None:
            mixer.stylize(f"{folder}/photo.jpg", styles[:count]).save(f"{folder}/{index}.jpg")

        def ways(count: int) -> Work:
            one = functools.partial(paint, count=count)
            return {
                "One after another": lambda: [one(lean, index) for index in range(FOLDER)],
                "`map`": lambda: list(lean.map(one, range(FOLDER))),
            }

        for count in (1, 2):
            race(f"{FOLDER} JPEGs of 1536×1024, {count} styles", ways(count), rounds=1)


def command() -> None:
    print("\n| Whole process | Seconds | Peak memory, GB |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        PAINTINGS[0].save(f"{folder}/a.jpg")
        PAINTINGS[1].save(f"{folder}/b.jpg")
        for size, styles, quality in (
            ((512, 512), "a.jpg", "fast"),
            ((512, 512), "a.jpg,b.jpg", "fast"),
            ((4032, 3024), "a.jpg", "fast"),
            ((4032, 3024), str(EXAMPLES / "large" / "the_bedroom.jpg"), "fine"),
        ):
            PHOTO.resize(size).save(f"{folder}/photo.jpg")
            flags = ["--content", "photo.jpg", "--style", styles, "--output", "result.jpg"]
            cache = tempfile.mkdtemp(dir=folder)
            env = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache, "PYTHONPATH": os.getcwd()}
            name = f"{size[0]}×{size[1]}, {styles.count(',') + 1} styles, `{quality}`"
            for run in ("first run", "second run"):
                began = time.perf_counter()
                process = subprocess.Popen(
                    [sys.executable, "-m", "stylemixer_jax", "infer", *flags, "--quality", quality],
                    cwd=folder,
                    env=env,
                    stdout=subprocess.DEVNULL,
                )
                _, status, usage = os.wait4(process.pid, 0)
                assert status == 0
                seconds, memory = time.perf_counter() - began, usage.ru_maxrss / 1e6
                print(
                    f"| {name}, {run} | {seconds:.1f} | {memory:.1f} |",
                    flush=True,
                )


def training() -> None:
    data = {"content_dir": str(EXAMPLES / "photos"), "style_dir": str(EXAMPLES / "paintings")}
    config = load_config("base", data)
    batch = Loader(config, 1, [0]).batch(next(spans(config.stages)), 0)
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("data",))
    step = make_step(config, config.stages[0].losses, mesh)
    state, frozen = jax.device_put(
        split_state(config, initial_tensors(config.model, 0)), jax.NamedSharding(mesh, jax.P())
    )
    memory = step.lower(state, frozen, batch, 1e-4).compile().memory_analysis()
    needed = memory.temp_size_in_bytes + memory.argument_size_in_bytes
    print(f"\nThe step needs {needed / 1e9:.1f} GB")
    network = Baseline().to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=1e-4)

    def ours() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, frozen, batch, 1e-4))

    def theirs() -> None:
        images = (
            torch.tensor(x, device=DEVICE).flatten(0, 2).permute(0, 3, 1, 2)
            for x in batch.pairs[:2]
        )
        loss = network.loss(*(x.contiguous() / 255 for x in images))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()

    race("The paper's training step", {"PyTorch": theirs, "This project": ours}, rounds=1)


def input_pipeline() -> None:
    """One thread, on JPEGs of COCO's size and of a typical WikiArt scan's."""
    with tempfile.TemporaryDirectory() as folder:
        rng, folders = np.random.default_rng(0), {}
        for name, size in (("content_dir", (640, 480)), ("style_dir", (2000, 1500))):
            grain = rng.normal(0, 6, (size[1], size[0], 1))  # Enlarged pictures compress too well.
            Path(folder, name).mkdir()
            picture = Image.fromarray(np.uint8((PAINTINGS[0].resize(size) + grain).clip(0, 255)))
            picture.save(Path(folder, name, "0.jpg"), quality=90)
            folders[name] = str(Path(folder, name))
            for index in range(1, 80_000):
                Path(folder, name, f"{index}.jpg").symlink_to("0.jpg")
        config, began = load_config("base", folders), time.perf_counter()
        loader, span = Loader(config, 1, [0]), next(spans(config.stages))
        print(f"\nListing 80,000 files a side: {time.perf_counter() - began:.1f} s")
        began = time.process_time()
        for step in range(20):
            loader.batch(span, step)
        rate = 20 * span.stage.batch_size / (time.process_time() - began)
        print(f"Input: {rate:.0f} pairs a second on one core")


PARTS = {
    # First, because a child's peak memory counts its parent's at the time that it starts.
    "command": command,
    "inference": inference,
    "brushwork": brushwork,
    "best": best,
    "scaling": scaling,
    "features": features,
    "folders": folders,
    "training": training,
    "input": input_pipeline,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help="default: all")
    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}, torch {torch.__version__}")
    keep_freed_memory()  # As the commands do. It serves both sides.
    for part in sorted(parser.parse_args().parts, key=list(PARTS).index):
        PARTS[part]()
