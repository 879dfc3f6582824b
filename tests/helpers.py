import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
GOLDEN = ROOT / "tests" / "golden"
PHOTOS = ROOT / "stylemixer_jax" / "assets" / "examples" / "photos"
PAINTINGS = PHOTOS.with_name("paintings")
STRATEGIES = [
    {"fusion": fusion, "matcher": matcher}
    for fusion, matcher in itertools.product(("region", "discrete"), ("semantic", "attention"))
] + [{"fusion": "blend"}]


def small(path, size):
    with Image.open(path) as picture:
        return picture.convert("RGB").resize(size, Image.Resampling.LANCZOS)


def relative_error(ours, expected):
    assert np.shape(ours) == np.shape(expected)
    return np.linalg.norm(np.asarray(ours, float) - expected) / np.linalg.norm(expected)


def difference(a, b):
    """The mean absolute difference of two pictures, out of 255."""
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def authors_tensors():
    """The seeded stand-in for a checkpoint that the golden numbers come from."""
    table = json.loads((GOLDEN / "tensors.json").read_text())
    tensors = {}
    for seed, (name, shape, mean, deviation) in enumerate(table):
        noise = np.random.RandomState(seed).standard_normal(shape)
        tensors[name] = np.float32(mean + deviation * noise)
    return tensors


def start(*arguments, devices=1, env=None, **options):
    """Starts `stylemixer` as a process of its own, on `devices` CPU devices."""
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        # A toy spends its time compiling.
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
        "PYTHONPATH": str(ROOT),
    }
    return subprocess.Popen(
        [sys.executable, "-m", "stylemixer_jax", *map(str, arguments)],
        env=os.environ | settings | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def metrics(workdir):
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]
