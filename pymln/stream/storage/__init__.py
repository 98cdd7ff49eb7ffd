"""Checkpoints and saved learners."""
