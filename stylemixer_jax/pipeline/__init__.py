"""Inference: the public API, and the easel that takes a photo through the stages."""
