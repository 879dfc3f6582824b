"""The packaged small model, distilled from `lean`.

    python train.py --config configs/tiny.py --content_dir photos/ --style_dir paintings/

docs/models.md has the data, time and scores of the packaged run.
"""

from stylemixer_jax.training.config_files import load_config

LEAN = load_config("lean")

MODEL = LEAN.model.replace(
    encoder="slim",
    level_channels=(1, 1, 96, 48, 32),
    channels=112,
    patch_size=1,
    attention_channels=64,
    style_stride=2,
    decoder_channels=(112, 64, 24),
    decoder_blocks=(2, 2, 0),
)

AUTOENCODER = LEAN.stages[0].losses.replace(identity_features=0)

RECONSTRUCT = LEAN.stages[0].replace(steps=500, losses=AUTOENCODER)
IMITATE = RECONSTRUCT.replace(
    steps=450,
    crop_size=96,
    learning_rate=0.006,
    final_rate_share=0.6,
    losses=AUTOENCODER.replace(distillation=30, identity_share=0.3),
)
# Pixel error blurs the strokes. The teacher's own losses bring them back.
SHARPEN = IMITATE.replace(
    steps=1163,
    batch_size=4,
    crop_size=128,
    learning_rate=0.005,
    final_rate_share=0.487,
    losses=LEAN.stages[-1].losses.replace(
        style=9, variation=40, zoom=0.75, identity_attention=False
    ),
)
# A network this small stays close to the photo until it is freed from copying it.
EMBOLDEN = SHARPEN.replace(
    steps=2100,
    learning_rate=0.007,
    final_rate_share=0.02,
    losses=SHARPEN.losses.replace(style=22, contextual=0, variation=15, identity_pixels=0),
)
# That leaves scratches, which the gentler losses soften.
SETTLE = SHARPEN.replace(
    steps=330,
    learning_rate=0.003,
    final_rate_share=0.02,
    losses=SHARPEN.losses.replace(style=11, variation=70, zoom=1, identity_pixels=20),
)

config = LEAN.replace(
    model=MODEL, teacher="lean", stages=(RECONSTRUCT, IMITATE, SHARPEN, EMBOLDEN, SETTLE)
)
