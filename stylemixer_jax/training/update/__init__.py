"""One update of the weights: the passes, their losses and the optimiser."""
