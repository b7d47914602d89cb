"""Naive Bayes and the hidden Markov model."""
