"""Evidence as plain data, the weights, and the one scorer."""
