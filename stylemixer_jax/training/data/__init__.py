"""From folders and data sets to the batch of each step."""
