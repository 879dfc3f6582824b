"""Faster ways to the same numbers on a CPU. Accelerators' libraries choose these themselves."""
