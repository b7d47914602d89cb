"""Readers of raw text whose labels mark stretches of it: entities, and words."""
