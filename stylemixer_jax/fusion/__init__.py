"""Multi-style fusion (Section 3.4): which style goes where. Pure functions on arrays."""
