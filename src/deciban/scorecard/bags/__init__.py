"""The evidence of a bag of tokens."""
