"""Counting and scoring on Dask."""
