"""How good a model is: held-out rows and their measures."""
