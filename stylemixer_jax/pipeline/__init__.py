"""Inference: the public API and its four stages, encode → match → assign → render."""
