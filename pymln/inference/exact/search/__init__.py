"""Exact answers by search, for networks whose hard clauses leave few worlds or few kinds of them."""
