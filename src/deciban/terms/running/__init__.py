"""Tallies that take a row at a time in place, so that the next row is scored with no new scorecard."""
