"""Predictions and explanations as files."""
