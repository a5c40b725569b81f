"""Families: what each counts, and the evidence that follows from its tally."""
