"""The spam filter."""
