"""Labelling all nodes together, with Markov logic."""
