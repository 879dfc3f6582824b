"""Training: configs, data, losses, the update step, the loop and checkpoints."""
