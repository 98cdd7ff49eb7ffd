"""Classifiers on the vectors, balanced by oversampling."""
