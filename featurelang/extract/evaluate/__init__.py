"""The values of expressions on a table, and what sets and functions learn from it."""
