"""The size of table that a model accepts. docs/limits.md states these."""

MOST_CLASSES = 50_000
MOST_COLUMNS = 100_000
