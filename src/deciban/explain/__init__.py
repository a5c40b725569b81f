"""The reasons for an answer, and what a model has learned."""
