import itertools
import os

import numpy as np
import pytest
from helpers import PAINTINGS, PHOTOS, difference, small


def pytest_configure(config):
    # Shared with the commands that tests start, which would otherwise each compile the same code.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("compiled")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**30))


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    """The smoke config's network with seeded weights: quick, and sensitive to its inputs."""
    from stylemixer_jax.training.config_files import load_config
    from stylemixer_jax.weights.folder import SavedModel, save_model
    from stylemixer_jax.weights.tensors import shapes_of

    config = load_config("smoke").model.replace(transport_content=True, carry_paint=True)
    rng = np.random.default_rng(0)
    tensors = {
        name: rng.normal(size=shape) * (np.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.01)
        for name, shape in shapes_of(config).items()
    }
    tensors |= {name: x + 30 for name, x in tensors.items() if name.startswith("encoder.scales")}
    tensors["attention.offset_scales"] += 0.3
    folder = tmp_path_factory.mktemp("toy")
    save_model(SavedModel(config, tensors, encoder_from_hub=False), folder)
    return folder


@pytest.fixture(scope="session")
def toy(toy_folder):
    from stylemixer_jax import StyleMixer
    from stylemixer_jax.pipeline.engine import _packed

    mixer = StyleMixer.from_pretrained(toy_folder)
    mixer.engine._dino = _packed(toy_dino(), mixer.engine.device)
    return mixer


@pytest.fixture(scope="session")
def tiny():
    """A packaged model with the real DINOv2 and SAM, for slow tests."""
    from stylemixer_jax import StyleMixer

    return StyleMixer.from_pretrained("tiny")


@pytest.fixture(autouse=True)
def no_download_unless_slow(request, monkeypatch):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("stylemixer_jax.pipeline.engine.load_dino", toy_dino)


def toy_dino():
    """One block with seeded weights, whose tokens tell patches apart by their colours."""
    import jax
    from flax import nnx

    from stylemixer_jax.model.dinov2 import Dino, DinoConfig

    rng = np.random.default_rng(0)
    dino = nnx.eval_shape(lambda: Dino(DinoConfig(depth=1, grid=2), nnx.Rngs(0)))
    return jax.tree.map(lambda x: np.float32(rng.normal(0, 0.1, x.shape)), dino)


@pytest.fixture(scope="session")
def photo():
    return small(PHOTOS / "horses.webp", (96, 64))


@pytest.fixture(scope="session")
def paintings():
    names = ("church_at_auvers", "the_harvest", "cafe_terrace_at_night")
    return [small(PAINTINGS / f"{name}.jpg", (96, 64)) for name in names]


@pytest.fixture(scope="session")
def styles(toy, paintings):
    return [toy.encode_style(painting, style_size=0) for painting in paintings]


@pytest.fixture(scope="session")
def singles(toy, photo, styles):
    results = [np.asarray(toy.stylize(photo, style).image) for style in styles]
    # Tests tell styles apart by their results.
    assert all(difference(a, b) > 8 for a, b in itertools.combinations(results, 2))
    return results


@pytest.fixture(scope="module")
def unoptimized():
    """For modules whose toys take far longer to compile than to run."""
    import jax

    was = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", was)
