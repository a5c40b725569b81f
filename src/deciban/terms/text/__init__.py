"""Families for text, sparse matrices and columns of counts."""
