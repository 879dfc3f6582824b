"""The packaged default model, from scratch.

    python train.py --config configs/lean.py --content_dir photos/ --style_dir paintings/

docs/models.md has the data, time and scores of the packaged run.
"""

from stylemixer_jax.model.config import LevelChannels, ModelConfig
from stylemixer_jax.training.config import Losses, Optimizer, Runtime, Stage, TrainConfig

MODEL = ModelConfig(
    encoder="vgg16",
    encoder_scaling="rms",
    fusion_levels=("relu3_1", "relu4_1"),
    level_channels=LevelChannels(relu3_1=128, relu4_1=128),
    downsampling="learned",
    channels=192,
    attention_channels=192,
    transport_content=True,
    carry_paint=True,
    decoder="residual",
    decoder_channels=(192, 96, 48),
    initialization="orthogonal",
)

# The decoder learns to draw what the features say, far sooner than it would by stylizing.
RECONSTRUCT = Stage(
    steps=400,
    batch_size=6,
    crop_size=64,
    short_side=(192, 384),
    learning_rate=0.012,
    warmup_steps=20,
    final_rate_share=0.2,
    losses=Losses(
        content=0,
        style=0,
        contextual=0,
        identity_pixels=10,
        identity_features=0.5,
        identity_levels=("relu1_1", "relu2_1", "relu3_1"),
        identity_attention=False,
    ),
)
STYLIZE = Stage(
    steps=1200,
    batch_size=4,
    crop_size=128,
    short_side=(224, 416),
    cutouts=0.1,
    learning_rate=0.004,
    warmup_steps=20,
    losses=Losses(
        content=3,
        style=12,
        contextual=0,
        nearest=8,
        halo=100,
        variation=5,
        mesh=150,
        identity_pixels=0,
        identity_features=0,
        relative_style=True,
        published_channels=True,
        zoom=0.75,
        content_floor=0.01,
        crossed=2,
    ),
)
# Larger crops and bolder strokes, while the rate falls away.
FINISH = STYLIZE.replace(
    steps=1300,
    crop_size=160,
    short_side=(256, 448),
    learning_rate=0.003,
    warmup_steps=0,
    final_rate_share=0.02,
    losses=STYLIZE.losses.replace(style=15),
)

config = TrainConfig(
    model=MODEL,
    stages=(RECONSTRUCT, STYLIZE, FINISH),
    optimizer=Optimizer(name="muon", weight_decay=0, clip_norm=1.0),
    augment=True,
    runtime=Runtime(log_every=50, checkpoint_every=250),
)
