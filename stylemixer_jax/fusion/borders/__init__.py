"""Moves the borders of coarse regions onto the photo's own edges, by minimum cuts."""
