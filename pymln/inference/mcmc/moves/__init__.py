"""Moves, each of which leaves the true distribution unchanged."""
