"""A model and its answers, written out for a terminal."""
