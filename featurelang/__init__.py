"""Statistical language models built from features."""
