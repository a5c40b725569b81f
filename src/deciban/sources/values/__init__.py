"""Cells of text, read as the numbers, dates, truths and words that they spell."""
