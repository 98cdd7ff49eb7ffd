"""Exact inference without grounding, by counting the individuals that the model cannot tell apart."""
