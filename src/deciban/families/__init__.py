"""One file a family: what it counts, its log likelihood and its sampler."""
