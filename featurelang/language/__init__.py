"""Spec text to a checked spec: syntax, types and diagnostics. No numerics."""
