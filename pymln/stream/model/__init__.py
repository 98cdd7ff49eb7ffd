"""The formulas and evidence that stand for a table."""
