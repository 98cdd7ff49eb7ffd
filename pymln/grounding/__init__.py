"""Model, evidence and query to a flat Network."""
