"""Count tables, and the back-off model that smoothing makes of them."""
