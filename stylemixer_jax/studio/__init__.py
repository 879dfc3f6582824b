"""A web page for choosing by eye which painting goes where."""

from stylemixer_jax.studio.page import launch

__all__ = ["launch"]
