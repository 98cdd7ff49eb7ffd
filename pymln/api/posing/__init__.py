"""A model, evidence and a query, checked against each other and put together."""
