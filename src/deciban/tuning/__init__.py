"""Choosing a recipe: weights and joint groups."""
