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
    level_channels=LevelChannels(relu3_1=256, relu4_1=128),
    downsampling="learned",
    channels=256,
    attention_channels=128,
    align_content=True,
    match_covariance=True,
    decoder="residual",
    decoder_channels=(256, 128, 48),
    initialization="orthogonal",
)

AUTOENCODER = Losses(
    content=0,
    style=0,
    contextual=0,
    identity_pixels=10,
    identity_features=0.5,
    identity_levels=("relu1_1", "relu2_1", "relu3_1"),
    identity_attention=False,
)
TRANSFER = AUTOENCODER.replace(
    content=3,
    style=12,
    contextual=1,
    identity_pixels=50,
    identity_features=1,
    identity_share=0.25,
    identity_attention=True,
)

RECONSTRUCT = Stage(
    steps=600,
    batch_size=6,
    crop_size=64,
    short_side=(192, 384),
    learning_rate=0.008,
    warmup_steps=20,
    final_rate_share=0.2,
    losses=AUTOENCODER,
)
STYLIZE = RECONSTRUCT.replace(
    steps=1030,
    batch_size=4,
    crop_size=128,
    learning_rate=0.005,
    final_rate_share=0.6957,
    losses=TRANSFER,
)
STRENGTHEN = STYLIZE.replace(
    steps=1200,
    learning_rate=0.0035,
    warmup_steps=0,
    final_rate_share=0.45,
    losses=TRANSFER.replace(style=24),
)
WIDEN = STRENGTHEN.replace(
    steps=70,
    batch_size=2,
    crop_size=192,
    short_side=(288, 448),
    learning_rate=0.0014,
    final_rate_share=0.89,
    losses=TRANSFER.replace(style=26),
)
REFINE = STYLIZE.replace(
    steps=862,
    crop_size=160,
    short_side=(256, 448),
    learning_rate=0.003,
    final_rate_share=0.49,
    losses=TRANSFER.replace(
        style=5.5,
        relative_style=True,
        zoom=0.75,
        content_floor=0.01,
        identity_levels=("relu1_1", "relu2_1"),
    ),
)
EMBOLDEN = REFINE.replace(
    steps=450,
    learning_rate=0.002,
    final_rate_share=0.5,
    losses=REFINE.losses.replace(style=10, variation=40),
)
SETTLE = EMBOLDEN.replace(
    steps=280,
    batch_size=2,
    crop_size=256,
    short_side=(352, 512),
    learning_rate=0.001,
    warmup_steps=0,
    final_rate_share=0.02,
    losses=EMBOLDEN.losses.replace(style=12, variation=70, zoom=0.875, identity_features=0),
)
UNMESH = SETTLE.replace(
    steps=481,
    batch_size=3,
    crop_size=192,
    short_side=(256, 480),
    learning_rate=0.0025,
    warmup_steps=20,
    final_rate_share=0.7755,
    losses=SETTLE.losses.replace(style=10, variation=15, mesh=250, zoom=0.75),
)
# Crops near the scale of real use, while the rate falls away.
POLISH = SETTLE.replace(
    steps=1400,
    short_side=(288, 448),
    learning_rate=0.0018,
    warmup_steps=10,
    losses=UNMESH.losses.replace(style=11, mesh=300, published_channels=True, identity_pixels=0),
)
# Gives up a little style for the photo's shapes and for less grain.
RESTRAIN = POLISH.replace(
    steps=80,
    learning_rate=0.0006,
    losses=POLISH.losses.replace(style=6.5, variation=30, zoom=0.875),
)
# A critic takes over from total variation against grain.
CRITICIZE = POLISH.replace(
    steps=2400,
    crop_size=192,
    short_side=(256, 416),
    learning_rate=0.0025,
    losses=POLISH.losses.replace(style=9, variation=5, adversarial=2),
)
FINISH = CRITICIZE.replace(
    steps=3600, learning_rate=0.002, losses=CRITICIZE.losses.replace(style=8)
)

config = TrainConfig(
    model=MODEL,
    stages=(
        RECONSTRUCT,
        STYLIZE,
        STRENGTHEN,
        WIDEN,
        REFINE,
        EMBOLDEN,
        SETTLE,
        UNMESH,
        POLISH,
        RESTRAIN,
        CRITICIZE,
        FINISH,
    ),
    optimizer=Optimizer(name="muon", weight_decay=0, clip_norm=1.0),
    augment=True,
    runtime=Runtime(log_every=25, checkpoint_every=100),
)
