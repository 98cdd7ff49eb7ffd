"""Elimination on wide networks: dense factors, searched orders, and passes over cache-sized tiles."""
