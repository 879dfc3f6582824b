"""Scores for stylized pictures, whichever tool made them."""
