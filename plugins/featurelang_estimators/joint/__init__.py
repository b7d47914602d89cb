"""One distribution over every combination of some fields' values."""
