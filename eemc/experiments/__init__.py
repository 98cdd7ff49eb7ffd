"""Accuracy over a range of settings, and its plots."""
