"""Text, sparse matrices and count columns as bags of tokens."""
