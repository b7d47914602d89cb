"""Python's own values, records, sequences and data frames as tables."""
