"""A vector for each node."""
