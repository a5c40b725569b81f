"""Files to batches of rows or messages, and tables back to files."""
