"""The network's Flax modules. Pictures are RGB in [0, 1], and maps are channels-last."""
