"""Finding formulas in data."""
