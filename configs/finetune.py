"""Fine-tunes the packaged model, or with --init_from any other, on your own pictures.

python train.py --config configs/finetune.py --content_dir photos/ --style_dir my_paintings/

A few dozen photos and a handful of paintings are enough to start with.
"""

from stylemixer_jax.training.config_files import load_config

LEAN = load_config("lean")

config = LEAN.replace(
    init_from="lean",
    # The paintings' own colours are what is to be learned.
    augment=False,
    stages=(LEAN.stages[-1].replace(steps=200, learning_rate=0.002, warmup_steps=10),),
)
