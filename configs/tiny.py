"""The packaged small model, distilled from `lean`.

    python train.py --config configs/tiny.py --content_dir photos/ --style_dir paintings/

docs/models.md has the data, time and scores of the packaged run.
"""

from stylemixer_jax.model.config import LevelChannels
from stylemixer_jax.training.config import Losses, Stage
from stylemixer_jax.training.config_files import load_config

LEAN = load_config("lean")

MODEL = LEAN.model.replace(
    encoder="slim",
    fusion_levels=("relu3_1", "relu4_1", "relu5_1"),
    level_channels=LevelChannels(relu3_1=96, relu4_1=64, relu5_1=32),
    channels=96,
    patch_size=1,
    attention_channels=96,
    style_stride=2,
    decoder_channels=(96, 64, 32),
    decoder_blocks=(2, 1, 0),
)

IMITATE = Stage(
    steps=800,
    batch_size=2,
    crop_size=128,
    short_side=(256, 448),
    learning_rate=0.008,
    warmup_steps=20,
    final_rate_share=0.25,
    losses=Losses(
        distillation=1, content=0, style=0, contextual=0, identity_pixels=0, identity_features=0
    ),
)
# Imitation leaves the strokes soft. The teacher's own losses bring them back.
SHARPEN = LEAN.stages[1].replace(steps=1000, final_rate_share=0.02, losses=LEAN.stages[2].losses)

config = LEAN.replace(model=MODEL, teacher="lean", stages=(IMITATE, SHARPEN))
