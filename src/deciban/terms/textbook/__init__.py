"""The textbook's distributions for numbers and categories."""
