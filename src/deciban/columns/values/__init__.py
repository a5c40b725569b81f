"""The one place where a cell of text becomes a number, a date, a boolean or a level."""
