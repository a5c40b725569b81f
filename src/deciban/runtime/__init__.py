"""What every layer stands on: errors, limits, kernels, threads and safe file writes."""
