"""Statistics that add and subtract, whatever the order or batching of the rows."""
