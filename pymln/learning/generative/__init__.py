"""Pseudo-likelihood."""
