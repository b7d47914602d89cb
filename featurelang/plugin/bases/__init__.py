"""Ready-made parts for other plugins to build on."""
