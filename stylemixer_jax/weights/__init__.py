"""Weights at rest: model folders, pretrained networks and the authors' checkpoints."""
