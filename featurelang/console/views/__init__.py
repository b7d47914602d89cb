"""The library's results as they appear in a terminal."""
