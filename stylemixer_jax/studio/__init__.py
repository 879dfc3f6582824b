"""A web page for choosing by eye which painting goes where.

The page holds the work and its history. The server paints what it is sent, and all that it keeps
is a cache in memory, so neither a reload nor a restart loses anything.
"""

from stylemixer_jax.errors import missing_extra

try:
    from stylemixer_jax.studio.server import Studio, launch
except ModuleNotFoundError as error:
    raise missing_extra("the studio", "studio") from error

__all__ = ["Studio", "launch"]
