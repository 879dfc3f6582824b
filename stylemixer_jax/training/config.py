"""What a training run does. The defaults are the paper's."""

from typing import Annotated, Literal

import msgspec

from stylemixer_jax.losses.features import Contextual
from stylemixer_jax.model.arrays import LEVELS, Level
from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.schema import Count, Index, Positive, Seed, Settings, Weight

# The weight of the loss that the method of `update.objective.Objective` with that name computes.
Term = Annotated[float, msgspec.Meta(ge=0, title="term")]
Share = Annotated[float, msgspec.Meta(gt=0, le=1)]


class Losses(Settings, frozen=True):
    """The weights of Eq. 6 and 8. A loss of weight 0 is not computed."""

    content: Term = 3.0
    style: Term = 3.0
    contextual: Term = 3.0
    # The distance from each of the result's features to its nearest in the painting, and back.
    nearest: Term = 0.0
    # The glow round a subject on a plain ground.
    halo: Term = 0.0
    # Total variation, which smooths grain.
    variation: Term = 0.0
    # The part of it that repeats every 8 pixels, as upsampling's mesh does.
    mesh: Term = 0.0
    # The errors from the teacher's features and pictures, for a model that has a teacher.
    distillation: Term = 0.0
    identity_pixels: Weight = 1.0
    identity_features: Weight = 50.0
    # Measures the style's distance as a share of the photo's, so that every pair counts alike.
    relative_style: bool = False
    # The style loss weighs channels as the published VGG does, and not all alike.
    published_channels: bool = False
    # VGG sees results at this scale. Below 1, patterns that only fool it earn nothing.
    zoom: Share = 1.0
    # Added to each channel's variance in the content loss, to quiet channels that hardly fire.
    content_floor: Weight = 0.0
    # In groups of this many pairs, every photo is painted with every painting. Each picture is
    # still encoded once, so a result costs less.
    crossed: Count = 1
    identity_levels: tuple[Level, ...] = LEVELS
    # Without attention the identity passes are a plain autoencoder, which learns far sooner.
    identity_attention: bool = True

    def __post_init__(self) -> None:
        if not (self.weights or self.reconstructs):
            raise ValueError("at least one loss needs a weight above 0")

    @property
    def weights(self) -> dict[str, float]:
        """The terms that are in use, apart from the identity loss."""
        names = (field.name for field in msgspec.structs.fields(self) if field.type == Term)
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    @property
    def reconstructs(self) -> bool:
        return bool(self.identity_pixels or self.identity_features)


class Stage(Settings, frozen=True):
    steps: Count = 80_000
    batch_size: Count = 6
    crop_size: Annotated[int, msgspec.Meta(ge=16, multiple_of=8)] = 256
    # Before cropping, a picture's shorter side is resized to a length drawn from this range.
    short_side: tuple[Count, Count] = (512, 512)
    # The share of photos that become a cut-out on a plain ground, where halos show.
    cutouts: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    learning_rate: Positive = 1e-4
    warmup_steps: Index = 0
    # The rate falls linearly to this share of itself over the stage.
    final_rate_share: Weight = 1.0
    losses: Losses = Losses()

    def __post_init__(self) -> None:
        if not self.crop_size <= self.short_side[0] <= self.short_side[1]:
            raise ValueError("short_side must be a rising range that starts at crop_size or above")
        if self.batch_size % self.losses.crossed:
            raise ValueError("batch_size must be a multiple of losses.crossed")


class Optimizer(Settings, frozen=True):
    name: Literal["adam", "muon"] = "adam"
    # Added to the gradient, as PyTorch's Adam does. This is not AdamW.
    weight_decay: Weight = 1e-4
    clip_norm: Positive | None = None
    # Muon leaves these to Adam: the layers that read or write colours. A resumed run keeps its own.
    adam_layers: tuple[str, ...] = (
        "encoder.input.",
        "decoder.stages.2.up.",
        "decoder.stages.2.after.1.",
    )


class Runtime(Settings, frozen=True):
    """How a run uses its machines. These may change when it resumes."""

    # Splits each device's batch into this many parts, to fit in memory. By default an accelerator
    # takes it whole, and a CPU in parts that suit its cache.
    accumulation: Count | None = None
    # "auto" is bfloat16 on accelerators that have it, and otherwise float32.
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    # Threads that decode pictures on each host. The default is one per core, up to 32.
    loader_threads: Count | None = None
    log_every: Count = 50
    checkpoint_every: Count = 1000
    # This many non-finite steps in a row stop the run.
    max_skipped_in_a_row: Count = 20


class TrainConfig(Settings, frozen=True):
    model: ModelConfig = ModelConfig()
    stages: Annotated[tuple[Stage, ...], msgspec.Meta(min_length=1)] = (Stage(),)
    optimizer: Optimizer = Optimizer()
    contextual: Contextual = Contextual()
    seed: Seed = 0

    # Folders, or "tfds:NAME:VERSION".
    content_dir: str = "data/content"
    style_dir: str = "data/style"
    # Mirrors pictures, and varies the colours of paintings.
    augment: bool = False

    # A model to fine-tune: a packaged model's name or a folder. Its architecture replaces `model`.
    init_from: str | None = None
    # The model that a slim encoder's network imitates, and whose encoder measures its losses.
    teacher: str = "lean"
    # A safetensors file in timm's layout, in place of the download.
    encoder_weights: str | None = None

    runtime: Runtime = Runtime()
