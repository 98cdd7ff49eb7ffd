"""Minimising the discriminative objective."""
