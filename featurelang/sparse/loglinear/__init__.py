"""Training a log-linear model: its weight table, its loss and its gradient."""
