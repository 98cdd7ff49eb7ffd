"""Sampling: chains, 64 to a machine word, and the control of how long they run."""
