"""Applying a fitted log-linear model: scores, best paths and marginals."""
