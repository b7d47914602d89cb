"""Dynamic programming over a linear chain of label scores."""
