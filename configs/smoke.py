"""A toy on the bundled examples, with a random encoder: no data, no download, under a minute.

    python train.py --config configs/smoke.py

The loss falls and the model stylizes, badly.
"""

from stylemixer_jax.model.config import LevelChannels, ModelConfig
from stylemixer_jax.storage import EXAMPLES
from stylemixer_jax.training.config import Losses, Runtime, Stage, TrainConfig

config = TrainConfig(
    model=ModelConfig(
        encoder="small",
        encoder_scaling="rms",
        level_channels=LevelChannels(relu3_1=8, relu4_1=8, relu5_1=8),
        channels=16,
        attention_channels=8,
        decoder="residual",
        decoder_channels=(16, 8, 8),
    ),
    stages=(
        Stage(
            steps=40,
            batch_size=4,
            crop_size=32,
            short_side=(48, 64),
            learning_rate=3e-3,
            losses=Losses(identity_pixels=50, identity_features=0),
        ),
    ),
    content_dir=str(EXAMPLES / "photos"),
    style_dir=str(EXAMPLES / "paintings"),
    runtime=Runtime(log_every=1, checkpoint_every=5),
)
