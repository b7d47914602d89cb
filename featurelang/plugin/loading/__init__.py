"""Finding plugins, and reading their options and annotations."""
