"""What IPython gains when featurelang is imported: a cell magic, and results as tables and plots."""
