"""Which features training finds."""
