"""How like the learned rows a new one is. docs/method.md gives the method."""
