"""The terms of a column of vectors, such as embeddings. docs/method.md gives the method."""
