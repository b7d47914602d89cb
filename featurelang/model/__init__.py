"""Training, the fitted model, its file, metrics and comparison."""
