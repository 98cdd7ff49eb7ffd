"""Searching for the implications that predict one predicate."""
