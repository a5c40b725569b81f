"""The scorecard outside Python: as SQL, and as a web page."""
