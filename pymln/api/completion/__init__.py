"""Completing a knowledge graph with an MLN."""
