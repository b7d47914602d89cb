"""Conditional log-linear models: maximum entropy and the CRF."""
