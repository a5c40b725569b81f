"""Explanations, evaluation, the report and SQL."""
