"""Formats whose examples are records with named fields."""
