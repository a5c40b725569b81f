"""Classes, terms and weights: learning, forgetting, merging, scoring, and the model file."""
