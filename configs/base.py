"""The paper's model and schedule: 80,000 steps of 6 pairs, on COCO and WikiArt.

    python train.py --config configs/base.py --content_dir coco/ --style_dir wikiart/

Add --config.model.encoder=vgg16 for the smaller encoder. docs/training.md has the ablations.
"""

from stylemixer_jax.model.config import ModelConfig
from stylemixer_jax.training.config import Losses, Optimizer, Stage, TrainConfig

config = TrainConfig(
    model=ModelConfig(encoder="vgg19", encoder_scaling="mean", patch_size=3),
    optimizer=Optimizer(name="adam", weight_decay=1e-4),
    stages=(
        Stage(
            steps=80_000,
            batch_size=6,
            short_side=(512, 512),
            crop_size=256,
            learning_rate=1e-4,
            losses=Losses(
                content=3, style=3, contextual=3, identity_pixels=1, identity_features=50
            ),
        ),
    ),
)
