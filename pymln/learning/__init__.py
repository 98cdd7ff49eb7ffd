"""Objectives and optimisers over Networks."""
